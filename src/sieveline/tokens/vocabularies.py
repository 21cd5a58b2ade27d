"""Exact counts from tiktoken's vocabularies."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from sieveline.errors import PolicyError
from sieveline.tokens.counting import Tokenizer, set_tokenizer

if TYPE_CHECKING:
    from tiktoken import Encoding

# These vocabularies never join a run of punctuation to the letter after it, so JSON can be
# cut in front of each key and counted piece by piece, with the same total.
_SPLITS_AT_KEYS = frozenset({"cl100k_base", "o200k_base", "o200k_harmony"})
_BEFORE_KEY = re.compile(r',\{?"(?=[a-zA-Z])')


class Vocabulary:
    """A tokenizer for one tiktoken encoding. Special tokens count as ordinary text."""

    def __init__(self, encoding: "Encoding") -> None:
        self.name: str = encoding.name
        self._encode = encoding.encode_ordinary

    def __call__(self, text: str) -> int:
        return len(self._encode(text))

    def __repr__(self) -> str:
        return f"tiktoken_tokenizer({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return tiktoken_tokenizer, (self.name,)

    def remembering(self) -> Tokenizer:
        """The same tokenizer for a series of similar JSON texts: it counts each field once."""
        if self.name not in _SPLITS_AT_KEYS:
            return self
        count_piece = cache(self.__call__)

        def count(text: str) -> int:
            cuts = [0, *(match.end() for match in _BEFORE_KEY.finditer(text)), len(text)]
            return sum(map(count_piece, map(text.__getitem__, map(slice, cuts, cuts[1:]))))

        return count


def tiktoken_tokenizer(encoding: str = "o200k_base", model: str | None = None) -> Tokenizer:
    """A tokenizer for a tiktoken encoding, or for the encoding of `model` if that is given."""
    import tiktoken

    if model is not None:
        try:
            encoding = tiktoken.encoding_name_for_model(model)
        except KeyError:
            raise PolicyError(f"tiktoken has no model {model!r}; name an encoding") from None
    return _load(encoding)


def use_tiktoken(encoding: str = "o200k_base", model: str | None = None) -> None:
    """Makes a tiktoken encoding the tokenizer of the whole process."""
    set_tokenizer(tiktoken_tokenizer(encoding, model))


@cache
def _load(name: str) -> Vocabulary:
    import tiktoken

    known = tiktoken.list_encoding_names()
    if name not in known:
        raise PolicyError(f"unknown tokenizer {name!r}; tiktoken has {', '.join(sorted(known))}")
    try:
        return Vocabulary(tiktoken.get_encoding(name))
    except (OSError, ValueError) as error:
        raise PolicyError(
            f"the {name} vocabulary could not be loaded ({type(error).__name__}). tiktoken "
            "downloads it on first use; offline, set TIKTOKEN_CACHE_DIR to a folder that holds it"
        ) from error
