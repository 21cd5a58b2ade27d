"""`rerank`: scores records by their words and by their meaning, with a small local model.

It uses only `sieveline.extend`, as a stage in another package would.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sieveline.extend import (
    STEM_SCORES_VERSION,
    Account,
    Apply,
    Definition,
    PolicyError,
    Records,
    Role,
    call_stage,
    check_query,
    missing_extra,
    params,
    record_texts,
    stem_scores,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # the first that exists
_TOKENIZER = "tokenizer.json"
_DIGEST_MARK = "@sha256:"
_TRUNCATION = {"max_length": 256, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
_MOST_CHARACTERS = 8_000
_REMEMBERED_TEXTS = 4096

_MEANING_WEIGHT = 1.5  # against the words' weight of 1
# Scores are standardised by at least this spread, so that a trifling difference stays one.
_LEAST_SPREAD = 0.05
# With enough candidates, the query's vector moves towards the best few.
_FEEDBACK_BATCH = 20
_FEEDBACK_RECORDS = 3
_FEEDBACK_SHARE = 0.5


def rerank(
    records: Iterable[Any],
    query: str | Iterable[str],
    fields: params.Fields = "snippet",
    model: str | Path = DEFAULT_MODEL,
    top: int = 50,
    into: str = "score",
) -> Records:
    """Writes each record's relevance to `query` into a copy of it. A synonym is a match.

    The `top` best records by their words are read by `model`, a Hugging Face name or a folder.
    They score 1 or more, and the others less.
    """
    return call_stage(RERANK, records, query, fields, model, top, into)


def _build(query: str, fields: tuple[str, ...], model: str, top: int, into: str) -> Apply:
    embedder = _embedders[model]

    def apply(records: Records, account: Account | None) -> Records:
        scores = _scores(record_texts(records, fields), query, embedder, top)
        if account:
            account.expect(records, fields)
            account.rewritten = True
        return [{**record, into: score} for record, score in zip(records, scores, strict=True)]

    return apply


def _scores(texts: Sequence[str], query: str, embedder: _Embedder, top: int) -> list[float]:
    import numpy as np

    if not texts or not query.strip():
        return [0.0] * len(texts)
    by_words = np.array(stem_scores(texts, query))
    by_words /= by_words.max() or 1
    candidates = np.argsort(-by_words, kind="stable")[:top]
    vectors = np.array([embedder.embed(texts[index]) for index in candidates], float)
    words_part = _standardised(by_words[candidates])

    def blended(wanted: NDArray[Any]) -> NDArray[Any]:
        by_meaning = (vectors * _unit(wanted)).sum(axis=1)
        blend: NDArray[Any] = words_part + _MEANING_WEIGHT * _standardised(by_meaning)
        return blend

    wanted = embedder.embed(query)
    blend = blended(wanted)
    if len(candidates) >= _FEEDBACK_BATCH:
        best = np.argsort(-blend, kind="stable")[:_FEEDBACK_RECORDS]
        blend = blended(wanted + _FEEDBACK_SHARE * vectors[best].mean(axis=0))
    scores = by_words / 2
    scores[candidates] = 1 + blend - blend.min()
    rounded: list[float] = scores.round(6).tolist()
    return rounded


def _standardised(scores: NDArray[Any]) -> NDArray[Any]:
    standard: NDArray[Any] = (scores - scores.mean()) / max(scores.std(), _LEAST_SPREAD)
    return standard


def _unit(vector: NDArray[Any]) -> NDArray[Any]:
    unit: NDArray[Any] = vector / ((vector * vector).sum() ** 0.5 or 1)
    return unit


class _Embedder:
    """A sentence-embedding model in ONNX form, whose token vectors are averaged."""

    def __init__(self, weights: bytes, tokenizer: bytes) -> None:
        # Or onnxruntime reports its use to its makers. It reads this when it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        self.digest = hashlib.sha256(weights + tokenizer).hexdigest()[:16]
        settings = {**json.loads(tokenizer), "padding": None, "truncation": _TRUNCATION}
        self._tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
        if hasattr(self._tokenizer, "compile"):  # from tokenizers 1.0
            self._tokenizer = self._tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are the application's
        self._session = onnxruntime.InferenceSession(
            weights, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._vector = lru_cache(_REMEMBERED_TEXTS)(self._run)
        if self.embed("a trial").ndim != 1:
            raise ValueError("its first output is not a vector for each token")

    def embed(self, text: str) -> NDArray[Any]:
        start = text.lstrip()[:_MOST_CHARACTERS]
        valid = start.encode("utf-8", "replace").decode()  # half an emoji cannot be tokenized
        return self._vector(tuple(self._tokenizer.encode(valid).ids))

    def _run(self, tokens: tuple[int, ...]) -> NDArray[Any]:
        """One text at a time: in a batch, a quantized model's vectors depend on each other."""
        import numpy as np

        ids = np.array([tokens], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        outputs = self._session.run(None, {name: known[name] for name in self._inputs})
        return _unit(outputs[0][0].mean(axis=0))


_embedders: dict[str, _Embedder] = {}  # by checked `model` parameter


def _check_model(value: Any) -> str:
    """Loads the model, and returns its name with its digest, which the fingerprint then covers."""
    given = str(value) if isinstance(value, Path) else params.text(value)
    name, _, expected = given.partition(_DIGEST_MARK)
    try:
        files = _model_files(name)
        embedder = _load(*files, tuple(file.stat().st_mtime_ns for file in files))
    except ImportError as error:
        raise missing_extra("rerank", "rerank") from error
    except PolicyError:
        raise
    except Exception as error:  # onnxruntime's errors have no base class of their own
        raise PolicyError(f"{name!r} cannot be loaded as an embedding model: {error}") from error
    if expected and expected != embedder.digest:
        raise PolicyError(f"{name!r} has the digest {embedder.digest}, not {expected}")
    pinned = f"{name}{_DIGEST_MARK}{embedder.digest}"
    _embedders[pinned] = embedder
    return pinned


@cache
def _load(weights: Path, tokenizer: Path, _modified: tuple[int, ...]) -> _Embedder:
    return _Embedder(weights.read_bytes(), tokenizer.read_bytes())


def _model_files(name: str) -> tuple[Path, Path]:
    folder = Path(name).expanduser()
    if not name or not folder.is_dir():
        return _hub_file(name, _WEIGHTS), _hub_file(name, (_TOKENIZER,))
    weights = [folder / file for file in _WEIGHTS if (folder / file).is_file()]
    if not weights or not (folder / _TOKENIZER).is_file():
        raise PolicyError(f"folder {name!r} needs {_TOKENIZER} and one of {', '.join(_WEIGHTS)}")
    return weights[0].resolve(), (folder / _TOKENIZER).resolve()


def _hub_file(name: str, choices: Sequence[str]) -> Path:
    """The first of `choices` that the model has. A cached file is used without asking the hub."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        for file in choices:
            cached = try_to_load_from_cache(name, file)
            if isinstance(cached, str):
                return Path(cached)
            if cached is None:  # otherwise the cache knows that there is no such file
                with suppress(errors.RemoteEntryNotFoundError):
                    return Path(hf_hub_download(name, file))  # shows its progress on stderr
    except errors.HFValidationError as error:
        raise PolicyError(f"{name!r} is neither a folder nor a Hugging Face name") from error
    except Exception as error:  # the hub's own errors, and those of its HTTP client
        raise PolicyError(
            f"{name!r} is not a folder, is not in the Hugging Face cache, and could not be "
            f"downloaded ({type(error).__name__}). Check the name and the connection. To work "
            "offline, give a folder that holds the model, or set HF_HOME to a cache that does"
        ) from error
    raise PolicyError(f"{name!r} has no {' or '.join(choices)}")


def _check_top(value: Any) -> int:
    top = params.amount(value)
    if top < 1:
        raise PolicyError("must be 1 or more")
    return top


RERANK = Definition(
    rerank,
    _build,
    {
        "query": check_query,
        "fields": params.fields,
        "model": _check_model,
        "top": _check_top,
        "into": params.field,
    },
    role=Role.SCORE,
    per_call=("query",),
    version=lambda _: STEM_SCORES_VERSION,
    fixed=("model",),
)
