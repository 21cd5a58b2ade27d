"""Finds a query's terms in an array of symbols: first by their heads, and then exactly."""

from collections.abc import Mapping

import numpy as np

from sieveline.stages.text.formula import Query
from sieveline.stages.text.symbols import IN_WORD, Array, symbols_of
from sieveline.stages.text.terms import is_spaceless

_MOST_TERMS = 64  # in one group, since each is compared with every candidate
_MOST_SYMBOLS = 12  # of each candidate, compared at once
_MOST_PASSES = 20  # with more heads than this, a table finds them faster than a pass for each
_LONGEST_HEAD = 3
_HEAD_FACTOR = 1009
_WORD_HEAD_FACTOR = 27


class TermFinder:
    def __init__(self, query: Query) -> None:
        by_kind: dict[tuple[bool, int], list[dict[int, str]]] = {}
        for number, term in enumerate(query.terms):
            whole_word = query.whole_words and not is_spaceless(term)
            head_size = 2 if whole_word else min(len(term), _LONGEST_HEAD)
            groups = by_kind.setdefault((whole_word, head_size), [{}])
            if len(groups[-1]) == _MOST_TERMS:
                groups.append({})
            groups[-1][number] = term
        self._groups = [_TermGroup(terms, *kind) for kind in by_kind for terms in by_kind[kind]]

    def find(self, symbols: Array) -> tuple[Array, Array]:
        """The term and offset of each match, by term and then by offset.

        `symbols` must start and end with a space.
        """
        found = [group.find(symbols) for group in self._groups]
        if len(found) == 1:
            return found[0]
        terms, offsets = map(np.concatenate, zip(*found, strict=True))
        order = terms.argsort(kind="stable")
        return terms.take(order), offsets.take(order)


class _TermGroup:
    """Terms of one kind, by number. A term's head is a hash of its first few symbols."""

    def __init__(self, terms: Mapping[int, str], whole_words: bool, head_size: int) -> None:
        self._numbers = np.array(list(terms))
        self._lengths = np.array([len(term) for term in terms.values()])
        self._whole_words = whole_words
        self._head_size = head_size
        width = max(map(len, terms.values())) + 1
        padded = symbols_of("".join([term.ljust(width) for term in terms.values()]))
        self._spellings = padded.reshape(-1, width).T[:-1]  # a column for each term
        self._depths = np.arange(width - 1)[:, None]
        self._heads = self._heads_at_each_place(padded)[::width]

    def find(self, symbols: Array) -> tuple[Array, Array]:
        terms, offsets = self._candidates(symbols)
        if self._whole_words:
            following = symbols.take(offsets + self._lengths.take(terms), mode="clip")
            ended = (~_in_word(following)).nonzero()[0]
            terms, offsets = terms.take(ended), offsets.take(ended)
        for depth in range(0, len(self._depths), _MOST_SYMBOLS):
            rows = slice(depth, depth + _MOST_SYMBOLS)
            depths = self._depths[rows]
            found = symbols.take(offsets + depths, mode="clip")
            agree = found == self._spellings[rows].take(terms, axis=1)
            agree |= depths >= self._lengths.take(terms)
            matching = agree.all(axis=0).nonzero()[0]
            terms, offsets = terms.take(matching), offsets.take(matching)
            if not len(terms):
                break
        return self._numbers.take(terms), offsets

    def _candidates(self, symbols: Array) -> tuple[Array, Array]:
        """Each term and offset that have the same head, by term."""
        heads = self._heads_at_each_place(symbols)
        offsets = _is_among(heads, self._heads).nonzero()[0]
        cells = np.flatnonzero(heads.take(offsets) == self._heads[:, None])
        terms = cells // max(len(offsets), 1)
        return terms, offsets.take(cells - terms * len(offsets))

    def _heads_at_each_place(self, symbols: Array) -> Array:
        if self._whole_words:
            return _word_heads(symbols)
        narrow = symbols.astype(np.uint16)
        heads = narrow.copy()
        for depth in range(1, self._head_size):
            heads *= _HEAD_FACTOR
            heads[:-depth] += narrow[depth:]
        return heads


def _word_heads(symbols: Array) -> Array:
    """At the start of each word a byte from its first two letters, never 0, and elsewhere 0."""
    in_word = _in_word(symbols).view(np.uint8)
    letters = symbols.astype(np.uint8) * in_word  # what follows a word of one letter is 0
    heads = letters * _WORD_HEAD_FACTOR
    heads[:-1] += letters[1:]
    heads += heads == 0
    heads *= in_word
    heads[1:] *= in_word[:-1] ^ 1
    return heads


def _in_word(symbols: Array) -> Array:
    return (symbols & IN_WORD).astype(bool)


def _is_among(heads: Array, wanted: Array) -> Array:
    distinct = set(wanted.tolist())
    if len(distinct) > _MOST_PASSES:
        table = np.zeros(1 << 16, bool)
        table[wanted] = True
        return table.take(heads, mode="wrap")
    is_wanted = np.zeros(len(heads), bool)
    for head in distinct:
        is_wanted |= heads == head
    return is_wanted
