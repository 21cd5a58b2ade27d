"""Reads texts as one array with a number, its symbol, for each folded character.

A table does the work of NFKC and case folding several times as fast as `fold`, which is left
with the few texts in which a character expands, or combines with its neighbour.
"""

from collections.abc import Iterable, Sequence
from typing import Any
from unicodedata import category, combining, normalize

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.text.folding import fold
from sieveline.stages.text.terms import is_letter, is_spaceless

Array = NDArray[Any]

# A symbol holds a folded letter's code point, or the blank's for any other character. Above that
# is a bit for the letters of scripts without spaces, and then a byte for the combining class.
BLANK = "\U0010ffff"
_SPACELESS = 1 << 21
_CLASS_SHIFT = 24
_IRREGULAR = 255  # in place of a class: the table cannot fold this character
_UNSEEN = 0

# Hebrew, Arabic, Devanagari, Thai and Lao marks, and variation selectors, that NFKC never joins.
_SEPARATE_MARKS = (
    range(0x591, 0x653),
    range(0x900, 0x93C),
    range(0x93E, 0x970),
    range(0xE00, 0xF00),
    range(0xFE00, 0xFE10),
)
_JOINING_LETTERS = range(0x1160, 0x1200), range(0x16D67, 0x16D69)  # Hangul and Kirat Rai vowels
_EVERYDAY_EXPANSIONS = [(character, fold(character)) for character in "…ßำ"]

# Filled in as characters are met, because classifying all of Unicode takes seconds.
_table = np.zeros(0x110000, np.uint32)
_table[0x4E00:0x9FA6] = np.arange(0x4E00, 0x9FA6) | _SPACELESS  # the common Han characters


def read_texts(texts: Sequence[str], padding: str) -> tuple[Array, Array]:
    """The symbols of the texts, each after a blank, and the offset at which each ends."""
    joined = _joined(texts, padding)
    if joined.isascii():
        return symbols_of(joined), _ends(texts)
    expanded = texts
    for character, expansion in _EVERYDAY_EXPANSIONS:
        if character in joined:
            expanded = [t.replace(character, expansion) if character in t else t for t in expanded]
            joined = _joined(expanded, padding)
    symbols, ends = symbols_of(joined), _ends(expanded)
    irregular = _irregular_texts(symbols, ends)
    if not irregular:
        return symbols, ends
    return _replaced(symbols, ends, {index: fold(texts[index]) for index in irregular})


def symbols_of(text: str) -> Array:
    """The symbols of a text that is not empty. An irregular character stands for itself."""
    codes = np.array([text]).view(np.uint32)
    symbols = _table.take(codes, mode="wrap")  # the mode with the quickest check
    if not text.isascii() and symbols.min() == _UNSEEN:
        _learn(set(codes[symbols == _UNSEEN].tolist()))
        return symbols_of(text)
    return symbols


def as_letters(symbols: Array) -> Array:
    """The code points of all letters, with blanks between."""
    return symbols & _SPACELESS - 1


def as_words(symbols: Array) -> Array:
    """`as_letters`, with the scripts without spaces blanked too."""
    letters: Array = symbols & 2 * _SPACELESS - 1
    blanks = np.empty_like(letters)  # a scalar would be several times slower
    blanks.fill(ord(BLANK))
    return np.minimum(letters, blanks, out=letters)


def _joined(texts: Sequence[str], padding: str) -> str:
    return " ".join(["", *texts, padding])


def _ends(texts: Sequence[str]) -> Array:
    return np.add.accumulate(np.fromiter(map(len, texts), np.intp, len(texts)) + 1)


def _replaced(symbols: Array, ends: Array, texts: dict[int, str]) -> tuple[Array, Array]:
    """`symbols` and `ends` with other texts at some indexes, which must ascend."""
    fresh = symbols_of(_joined(list(texts.values()), ""))
    bounds = [0, *ends.tolist()]
    growth = np.zeros_like(ends)
    pieces: list[Array] = []
    copied = taken = 0
    for index, text in texts.items():
        length = len(text) + 1
        pieces += symbols[copied : bounds[index]], fresh[taken : taken + length]
        copied, taken = bounds[index + 1], taken + length
        growth[index] = length - (bounds[index + 1] - bounds[index])
    return np.concatenate([*pieces, symbols[copied:]]), ends + growth.cumsum()


def _irregular_texts(symbols: Array, ends: Array) -> list[int]:
    """The texts with an irregular character, or with marks that are out of order."""
    if symbols.max() >> _CLASS_SHIFT == 0:
        return []
    classes = (symbols >> _CLASS_SHIFT).astype(np.uint8)
    before, after = classes[:-1], classes[1:]
    irregular = (before == _IRREGULAR) | ((before > after) & (after > 0))
    return sorted(set(ends.searchsorted(irregular.nonzero()[0]).tolist()))


def _learn(codes: Iterable[int]) -> None:
    for code in codes:
        _table[code] = _symbol(chr(code))


def _symbol(character: str) -> int:
    normal = normalize("NFKC", character)
    folded = normal.casefold()
    if len(folded) > 1:
        return ord(BLANK) | _IRREGULAR << _CLASS_SHIFT
    symbol = ord(BLANK)
    if is_letter(folded):
        symbol = ord(folded) | _SPACELESS * is_spaceless(folded)
    if _may_join(normal):
        return symbol | _IRREGULAR << _CLASS_SHIFT
    return symbol | combining(normal) << _CLASS_SHIFT


def _may_join(character: str) -> bool:
    """Whether NFKC might join it to the character before."""
    code = ord(character)
    if category(character).startswith("M"):
        return not any(code in marks for marks in _SEPARATE_MARKS)
    return any(code in letters for letters in _JOINING_LETTERS)


_learn(range(128))
