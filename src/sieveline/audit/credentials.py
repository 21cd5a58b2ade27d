"""Takes credentials out of a run's ids and bound values, whatever its policy redacts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from sieveline.engine.ids import KEYED_DIGEST_MARK, id_digest, without_url_secrets
from sieveline.engine.run import Run, as_text
from sieveline.engine.secret import audit_secret
from sieveline.records.fields import all_are
from sieveline.records.strings import Place, replace_strings
from sieveline.stages import marks
from sieveline.stages.redact import CREDENTIALS
from sieveline.stages.redaction.redactor import Redactor
from sieveline.tokens.json_text import class_mark, printable, to_json

_NAMES_A_CREDENTIAL = re.compile(
    r"(?:password|passwd|secret|token|credentials?|authorization|cookie"
    r"|(?:api|access|private|secret)[-_]?key)$",
    re.IGNORECASE,
)
_ENDING = re.compile(rf"{KEYED_DIGEST_MARK}[0-9a-f]{{24}}$")
_LONGEST_CACHED = 256


def without_credentials(run: Run) -> Run:
    """What loses anything ends with a digest of the original, by which queries find it."""
    ids, bindings = _safe_ids(run.ids), _safe_bindings(run.bindings)
    if ids is run.ids and bindings is run.bindings:
        return run
    return run._replace(ids=ids, bindings=bindings)


def spellings(name: str, secrets: Iterable[bytes]) -> list[str]:
    """Each way in which a log can hold this bound value."""
    cleaned = _cleaned(name)
    if cleaned == name:
        return [name]
    return [printable(name), *(cleaned + id_digest(name, secret) for secret in secrets)]


def _safe_ids(ids: Sequence[Any]) -> Sequence[Any]:
    if not ids or all_are(int, ids):
        return ids
    texts = list(ids) if all_are(str, ids) else list(map(as_text, ids))
    together = "\n".join(texts)  # one search is far quicker than many, and mostly finds nothing
    if "%" not in together and not _redactor().redact([together]):
        return ids
    cleaned = _redactor().scrub(texts)
    if cleaned == texts:
        return ids
    secret = audit_secret()
    safe = list(ids)
    for index, (text, clean) in enumerate(zip(texts, cleaned, strict=True)):
        if clean != text:
            safe[index] = _with_ending(clean, text, secret)
    return safe


def _with_ending(cleaned: str, original: str, secret: bytes) -> str:
    """An id that lost something earlier keeps the digest of what it was at first."""
    earlier = _ENDING.search(original)
    if earlier:
        return cleaned.removesuffix(earlier[0]) + earlier[0]
    return cleaned + id_digest(original, secret)


def _safe_bindings(bindings: Mapping[str, Any]) -> Mapping[str, Any]:
    safe = {name: _safe_value(name, value) for name, value in bindings.items()}
    return bindings if all(safe[name] is bindings[name] for name in safe) else safe


def _safe_value(name: str, value: Any) -> Any:
    if type(value) is str:
        return _safe_text(name, value, ())
    try:
        if not _may_hold_credential(name, to_json(value)):
            return value
        return replace_strings(value, partial(_safe_text, name))
    except Exception:  # bound values are telemetry, which must not fail the call
        return class_mark(value)


def _may_hold_credential(name: str, json: str) -> bool:
    """One search, since a bound list can be long."""
    has_names = '":' in json
    return has_names or bool(_NAMES_A_CREDENTIAL.search(name)) or _cleaned(json) != json


def _safe_text(name: str, text: str, place: Place) -> str:
    key = next((step[1] for step in reversed(place) if isinstance(step, tuple)), name)
    if isinstance(key, str) and _NAMES_A_CREDENTIAL.search(key):
        cleaned = marks.redaction("credential")
    elif text.isdecimal():  # such as a request's id, which is new at each call
        return text
    elif len(text) <= _LONGEST_CACHED:
        cleaned = _cleaned_lately(text)
    else:
        cleaned = _cleaned(text)
    return text if cleaned == text else cleaned + id_digest(text, audit_secret())


def _cleaned(text: str) -> str:
    return _redactor().scrub(without_url_secrets([text]))[0]


_cleaned_lately = lru_cache(maxsize=1024)(_cleaned)  # most bound values come call after call


@cache
def _redactor() -> Redactor:
    return Redactor(CREDENTIALS, ())
