"""Counts a query's terms and close pairs in texts, and adds up their scores.

Terms and pairs are numbered together, terms first, as the query's features. A cell is one feature
in one text: `feature * texts + text`. Each call of NumPy costs as much as searching a short
record, so a small batch's time goes by the number of calls.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from sieveline.stages.text.folding import fold
from sieveline.stages.text.formula import PLACES, SATURATION, WINDOW, QueryTerms, idf
from sieveline.stages.text.search import TermFinder
from sieveline.stages.text.symbols import Array, read_texts, symbols_of

_CHUNK = 1 << 17  # characters searched at once
_CELL = 1 << 23  # a match is `cell * _CELL + offset`, which leaves room for folding to expand

# Until it has freed a large block, glibc returns each chunk's arrays to the system, and the page
# faults that follow take as long as the search. The block's own pages are never touched.
np.empty(64 * _CHUNK, np.uint8)


def scores(texts: Sequence[str], query: QueryTerms, halves: Sequence[float]) -> list[float]:
    cells, frequencies = _TermCounts(query, len(texts)).of(texts)
    features = cells // len(texts)
    owners = cells - features * len(texts)
    for term in query.recounted:
        for row in np.flatnonzero((features == query.terms.index(term)) & (frequencies > 1)):
            frequencies[row] = fold(texts[owners[row]]).count(term)
    holders = np.bincount(features, minlength=len(query.terms)).tolist()
    weights = [idf(n, len(texts)) * boost for boost, n in zip(query.boosts, holders, strict=False)]
    weights += [(weights[a] + weights[b]) * query.pair_share for a, b in query.pairs]
    half = np.array(halves).take(owners) if halves else SATURATION
    gains = np.array(weights).take(features)
    # A pair counts once, however often it occurs.
    np.divide(gains * frequencies, frequencies + half, gains, where=features < len(query.terms))
    totals = np.bincount(owners, gains, len(texts)).astype(float)  # integers, if nothing matched
    rounded: list[float] = totals.round(PLACES).tolist()
    return rounded


class _TermCounts:
    def __init__(self, query: QueryTerms, text_count: int) -> None:
        self._query = query
        self._finder = TermFinder(query)
        self._text_count = text_count

    def of(self, texts: Sequence[str]) -> tuple[Array, Array]:
        """The cells that have a match, and how many each has."""
        parts = [
            self._of_long_text(texts[start], start)
            if len(texts[start]) > _CHUNK
            else self._of_chunk(texts[start:stop], start)
            for start, stop in _chunks(texts)
        ]
        if len(parts) == 1:
            return parts[0]
        cells, frequencies = map(np.concatenate, zip(*parts, strict=True))
        return cells, frequencies

    def _of_chunk(self, texts: Sequence[str], first: int) -> tuple[Array, Array]:
        symbols, ends = read_texts(texts, self._finder.padding)
        terms, offsets = self._finder.find(symbols)
        cells = terms * self._text_count + ends.searchsorted(offsets)
        cells, frequencies = _runs(self._with_close_pairs(cells, terms, offsets))
        return cells + first, frequencies

    def _of_long_text(self, text: str, index: int) -> tuple[Array, Array]:
        """A part at a time, since each match takes about 100 bytes."""
        text = f" {fold(text)}"
        padding = self._finder.padding
        counts = np.zeros(len(self._query.terms) + len(self._query.pairs), np.intp)
        for start in range(1, len(text), _CHUNK):
            part = text[start - 1 : start + _CHUNK + WINDOW + len(padding)]
            terms, offsets = self._finder.find(symbols_of(f" {part}{padding}"))
            offsets -= 2  # they now count from `start`
            certain = (offsets >= 0) & (offsets < _CHUNK + WINDOW)  # a word at an edge may be cut
            terms, offsets = terms[certain], offsets[certain]
            cells = self._with_close_pairs(terms * self._text_count, terms, offsets)
            counts += np.bincount(cells // self._text_count, minlength=len(counts))
            counts -= np.bincount(terms[offsets >= _CHUNK], minlength=len(counts))  # in the next
        [features] = counts.nonzero()
        return features * self._text_count + index, counts.take(features)

    def _with_close_pairs(self, cells: Array, terms: Array, offsets: Array) -> Array:
        """The cells of the terms' matches, and then one for each time that a pair is close.

        Each match of a pair's rarer term looks for the other term, in a window ahead or behind.
        """
        term_count = len(self._query.terms)
        counts = np.bincount(terms, minlength=term_count).tolist()
        bounds = list(accumulate(counts, initial=0))
        matches = cells * _CELL + offsets  # in ascending order
        next_term = self._text_count * _CELL
        seekers, to_window, to_pair = [], [], []
        for pair, (first, second) in enumerate(self._query.pairs, term_count):
            if counts[first] <= counts[second]:
                rarer, shift = first, (second - first) * next_term + 1
            else:
                rarer, shift = second, (first - second) * next_term - WINDOW
            if counts[rarer]:
                seekers.append(matches[bounds[rarer] : bounds[rarer + 1]])
                to_window.append(shift)
                to_pair.append((pair - rarer) * next_term)
        if not seekers:
            return cells
        shifts = np.array([to_window, to_pair]).repeat(list(map(len, seekers)), axis=1)
        windows, as_pairs = np.concatenate(seekers) + shifts
        gaps = matches.take(matches.searchsorted(windows), mode="clip") - windows
        is_close = gaps.view(np.uint64) < WINDOW  # unsigned, so that a negative gap is huge
        return np.concatenate((cells, as_pairs[is_close] // _CELL))


def _chunks(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The bounds of runs of up to `_CHUNK` characters. A longer text is a run by itself."""
    ends = list(accumulate(map(len, texts), initial=0))
    start = 0
    while start < len(texts):
        stop = bisect_right(ends, ends[start] + _CHUNK, hi=min(start + _CHUNK, len(ends))) - 1
        stop = max(stop, start + 1)
        yield start, stop
        start = stop


def _runs(values: Array) -> tuple[Array, Array]:
    """The value and the length of each run of equal values."""
    is_bound = np.empty(len(values) + 1, bool)
    is_bound[0] = is_bound[-1] = True
    np.not_equal(values[1:], values[:-1], is_bound[1:-1])
    [bounds] = is_bound.nonzero()
    starts = bounds[:-1]
    return values.take(starts), bounds[1:] - starts
