"""Exact counts from tiktoken's vocabularies."""

import re
from functools import cache
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

from sieveline.errors import PolicyError
from sieveline.tokens.counting import Tokenizer, set_tokenizer
from sieveline.tokens.prefixes import bisected

if TYPE_CHECKING:
    from tiktoken import Encoding

# These vocabularies never join a run of punctuation to the letter after it, nor a space to the
# word before it. So text can be cut there and counted piece by piece, with the same total.
_SPLITTABLE = frozenset({"cl100k_base", "o200k_base", "o200k_harmony"})
_BEFORE_KEY = re.compile(r',\{?"(?=[a-zA-Z])')
_LONGEST_WORD = 8  # tokens
# tiktoken panics on a run of about a million spaces, so a long run is encoded in pieces.
_LONGEST_GAP = 1 << 17
_LONG_GAP = re.compile(rf"(?<!\s)\s{{{_LONGEST_GAP},}}")


class Vocabulary:
    """A tokenizer for one tiktoken encoding. Special tokens count as ordinary text."""

    def __init__(self, encoding: "Encoding") -> None:
        self.name: str = encoding.name
        self._encode_piece = encoding.encode_ordinary
        self._decode = encoding.decode_bytes

    def __call__(self, text: str) -> int:
        return len(self._encode(text))

    def _encode(self, text: str) -> list[int]:
        if len(text) <= _LONGEST_GAP:
            return self._encode_piece(text)
        gaps = (range(*gap.span(), _LONGEST_GAP)[1:] for gap in _LONG_GAP.finditer(text))
        pieces = pairwise([0, *chain.from_iterable(gaps), len(text)])
        return list(chain.from_iterable(self._encode_piece(text[a:b]) for a, b in pieces))

    def __repr__(self) -> str:
        return f"tiktoken_tokenizer({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return tiktoken_tokenizer, (self.name,)

    def longest_prefix(self, text: str, cap: int, budget: int) -> int | None:
        """`prefixes.longest_prefix`, counting only the last word again and again."""
        tokens = self._encode(text)
        if len(tokens) <= cap:
            return None
        kept, head = self._before_a_word(text, tokens, budget)
        guess = len(self._decode(tokens[kept:budget]).decode(errors="ignore"))
        tail = text[len(head) :]
        return len(head) + bisected(tail, len(tokens) - kept, budget - kept, self, guess)

    def _before_a_word(self, text: str, tokens: list[int], most: int) -> tuple[int, str]:
        """Nearly `most` of the leading tokens and their text, if they end at a word; else none."""
        if self.name in _SPLITTABLE:
            for kept in range(most, max(most - _LONGEST_WORD, 0), -1):
                if self._decode(tokens[kept : kept + 1]).startswith(b" "):
                    head = self._decode(tokens[:kept]).decode()
                    if text.startswith(head) and not head[-1].isspace():
                        return kept, head
        return 0, ""

    def remembering(self) -> Tokenizer:
        """The same tokenizer for a series of similar JSON texts: it counts each field once."""
        if self.name not in _SPLITTABLE:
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
