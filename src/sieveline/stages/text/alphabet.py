"""Reads text as an array of small numbers, folding case on the way."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.text.terms import is_letter, is_spaceless

Array = NDArray[Any]

# The symbols of characters outside an alphabet. Its own follow them.
_UNSEEN, _EXPANDS, BREAK, _LETTER = range(4)

BLOCK = 1 << 15  # `take` widens its indexes to 64 bits, and so many stay in the cache
_COMMON_CODES = 0x20000

# Learnt as characters are met, because classifying all of Unicode takes a second.
_kinds = np.zeros(0x110000, np.uint8)
_other_cases: dict[str, set[int]] = {}


class CaseExpands(Exception):
    """A character folds to several, as "ß" does, so the text must be folded beforehand."""


class Alphabet:
    """A symbol for each of some folded characters, and for their other cases."""

    def __init__(self, characters: Iterable[str]) -> None:
        distinct = dict.fromkeys(characters)
        self.symbols = {character: n for n, character in enumerate(distinct, _LETTER + 1)}
        self.size = len(distinct) + _LETTER + 1
        self._fill(_COMMON_CODES)

    def read(self, text: str) -> Array:
        symbols = np.empty(len(text), self._table.dtype)
        for start in range(0, len(text), BLOCK):
            codes, block = _codes(text[start : start + BLOCK]), symbols[start : start + BLOCK]
            while (lowest := self._table.take(codes, out=block, mode="clip").min()) == _UNSEEN:
                unseen = set(codes[block == _UNSEEN].tolist())
                _learn(unseen)
                self._fill(max(len(self._table), max(unseen) + 1))
            if lowest == _EXPANDS:
                raise CaseExpands
        return symbols

    def _fill(self, codes: int) -> None:
        """Makes the table of the first `codes` code points. Any beyond it read as unseen."""
        table = np.zeros(codes + 1, np.min_scalar_type(self.size))
        table[: min(codes, len(_kinds))] = _kinds[:codes]
        for character, symbol in self.symbols.items():
            for code in (ord(character), *_other_cases.get(character, ())):
                if code < codes:
                    table[code] = symbol
        self._table = table


def _codes(text: str) -> Array:
    narrow = text.encode("utf-16-le", "surrogatepass")
    if len(narrow) == 2 * len(text):
        return np.frombuffer(narrow, "<u2")
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _learn(codes: Iterable[int]) -> None:
    for code in codes:
        folded = chr(code).casefold()
        if len(folded) > 1:
            _kinds[code] = _EXPANDS
            continue
        if folded != chr(code):  # noted before its kind, which tells other threads it is known
            _other_cases.setdefault(folded, set()).add(code)
        _kinds[code] = _LETTER if is_letter(folded) and not is_spaceless(folded) else BREAK
