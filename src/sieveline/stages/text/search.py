"""Finds a query's terms in an array of symbols: first by a hash of their heads, then exactly."""

from collections.abc import Mapping, Sequence

import numpy as np

from sieveline.stages.text.formula import QueryTerms
from sieveline.stages.text.symbols import BLANK, Array, as_letters, as_words
from sieveline.stages.text.terms import is_spaceless

_MOST_TERMS = 64  # in one group, since each is compared with every candidate
_FEW_TERMS = 10  # with more, a table first rules out most places
_MOST_SYMBOLS = 16  # of each candidate, compared at once
_LONGEST_HEAD = 3
_HASH_FACTOR = np.uint16(1009)
_HASHES = 1 << 16


class TermFinder:
    def __init__(self, query: QueryTerms) -> None:
        by_kind: dict[tuple[bool, int], list[dict[int, str]]] = {}
        for number, term in enumerate(query.terms):
            is_word = query.whole_words and not is_spaceless(term)
            needle = f"{BLANK}{term}{BLANK}" if is_word else term.replace(" ", BLANK)
            groups = by_kind.setdefault((is_word, min(len(needle), _LONGEST_HEAD)), [{}])
            if len(groups[-1]) == _MOST_TERMS:
                groups.append({})
            groups[-1][number] = needle
        self._groups = [_Needles(needles, *kind) for kind in by_kind for needles in by_kind[kind]]
        self.padding = " " * (max(map(len, query.terms)) + 2 * _MOST_SYMBOLS)

    def find(self, symbols: Array) -> tuple[Array, Array]:
        """The term and offset of each match, by term and then by offset.

        `symbols` must start with a blank, and end with those of `padding`.
        """
        found = [group.find(symbols, len(symbols) - len(self.padding)) for group in self._groups]
        if len(found) == 1:
            return found[0]
        terms, offsets = map(np.concatenate, zip(*found, strict=True))
        order = terms.argsort(kind="stable")
        return terms.take(order), offsets.take(order)


class _Needles:
    """Terms of one kind, by number, spelled in symbols. A whole word has a blank on each side."""

    def __init__(self, needles: Mapping[int, str], are_words: bool, head_size: int) -> None:
        self._are_words = are_words
        self._head_size = head_size
        self._numbers = np.array(list(needles))
        spellings = list(needles.values())
        self._parts = [
            np.array([spelling[depth : depth + _MOST_SYMBOLS] for spelling in spellings])
            for depth in range(0, max(map(len, spellings)), _MOST_SYMBOLS)
        ]
        heads = self._parts[0].view(np.uint32).reshape(len(spellings), -1, 1).astype(np.uint16)
        self._hashes = _hashed([heads[:, depth] for depth in range(head_size)])  # a column

    def find(self, symbols: Array, length: int) -> tuple[Array, Array]:
        text = as_words(symbols) if self._are_words else as_letters(symbols)
        needles, offsets = self._candidates(text, length)
        for number, part in enumerate(self._parts):
            skipped = number * _MOST_SYMBOLS * text.itemsize
            from_each_place = np.ndarray(length, part.dtype, text, skipped, text.itemsize)
            agrees = np.strings.startswith(from_each_place[offsets], part.take(needles))
            [agreeing] = agrees.nonzero()
            needles, offsets = needles.take(agreeing), offsets.take(agreeing)
        if self._are_words:
            offsets += len(BLANK)
        return self._numbers.take(needles), offsets

    def _candidates(self, text: Array, length: int) -> tuple[Array, Array]:
        """Each needle and offset whose heads have the same hash, by needle."""
        narrow = text.astype(np.uint16)
        hashes = _hashed([narrow[depth : depth + length] for depth in range(self._head_size)])
        if len(self._hashes) <= _FEW_TERMS:
            return _equal_pairs(self._hashes, hashes)
        is_wanted = np.zeros(_HASHES, bool)
        is_wanted[self._hashes] = True
        [offsets] = is_wanted.take(hashes, mode="wrap").nonzero()
        needles, chosen = _equal_pairs(self._hashes, hashes.take(offsets))
        return needles, offsets.take(chosen)


def _hashed(heads: Sequence[Array]) -> Array:
    """`heads` holds the first symbol of each head, then the second of each, and so on."""
    hashes = heads[0]
    for symbols in heads[1:]:
        hashes = hashes * _HASH_FACTOR
        hashes += symbols
    return hashes


def _equal_pairs(column: Array, row: Array) -> tuple[Array, Array]:
    """`(column == row).nonzero()`, which is many times slower in two dimensions than in one."""
    [cells] = (column == row).ravel().nonzero()
    in_column = cells // max(len(row), 1)
    return in_column, cells - in_column * len(row)
