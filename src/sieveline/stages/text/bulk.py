"""The scores of `scoring.scores` for a large batch, from arrays of all its matches."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from sieveline.stages.text.folding import fold
from sieveline.stages.text.formula import PLACES, SATURATION, WINDOW, Query, gain, idf
from sieveline.stages.text.search import TermFinder
from sieveline.stages.text.symbols import Array, read_texts, symbols_of

_CHUNK = 1 << 17  # characters searched at once

# Until it has freed a large block, glibc returns each chunk's arrays to the system, and the page
# faults that follow take as long as the search. The block's own pages are never touched.
np.empty(64 * _CHUNK, np.uint8)


class _Tally(NamedTuple):
    """Two tables: how often a term is in a text, and which pair is close together in which."""

    terms: Array
    texts: Array
    frequencies: Array
    pairs: Array
    pair_texts: Array


def scores(texts: Sequence[str], query: Query, halves: Sequence[float] = ()) -> list[float]:
    tally = _tally(texts, query)
    for term in query.recounted:
        repeated = (tally.terms == query.terms.index(term)) & (tally.frequencies > 1)
        for row in repeated.nonzero()[0]:
            tally.frequencies[row] = fold(texts[tally.texts[row]]).count(term)
    holders = np.bincount(tally.terms, minlength=len(query.terms)).tolist()
    weights = [idf(n, len(texts)) * boost for n, boost in zip(holders, query.boosts, strict=True)]
    bonuses = [(weights[a] + weights[b]) * query.pair_share for a, b in query.pairs]
    half = np.array(halves).take(tally.texts) if halves else SATURATION
    gains = gain(np.array(weights).take(tally.terms), tally.frequencies, half)
    totals = np.bincount(
        np.concatenate((tally.texts, tally.pair_texts)),
        np.concatenate((gains, np.array(bonuses).take(tally.pairs))),
        minlength=len(texts),
    )
    rounded: list[float] = (np.floor(totals * PLACES + 0.5) / PLACES).tolist()
    return rounded


def _tally(texts: Sequence[str], query: Query) -> _Tally:
    finder = TermFinder(query)
    tallies = []
    for start, stop in _chunks(texts):
        if len(texts[start]) > _CHUNK:
            tallies.append(_tally_long_text(texts[start], start, query, finder))
        else:
            tallies.append(_tally_chunk(texts[start:stop], start, query, finder))
    return _Tally(*map(np.concatenate, zip(*tallies, strict=True)))


def _chunks(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The bounds of runs of about `_CHUNK` characters. A longer text is a run by itself."""
    sizes = np.fromiter(map(len, texts), np.intp, len(texts))
    # A long text is always the first to end in its chunk, so only what follows needs parting.
    chunk_numbers = 2 * (sizes.cumsum() // _CHUNK) + (sizes <= _CHUNK)
    return pairwise(_run_bounds(chunk_numbers).tolist())


def _tally_chunk(texts: Sequence[str], first: int, query: Query, finder: TermFinder) -> _Tally:
    symbols, ends, indexes = read_texts(texts)
    terms, offsets = finder.find(symbols)
    texts_before = ends.searchsorted(offsets)
    owners = (indexes + first).take(texts_before)
    bounds = _run_bounds(terms * len(texts) + owners)
    starts = bounds[:-1]
    places = offsets + texts_before * WINDOW  # so that no pair spans two texts
    pairs, matches = _close_pairs(terms, places, query)
    pair_texts = owners.take(matches)
    distinct = _run_bounds(pairs * len(texts) + pair_texts)[:-1]
    return _Tally(
        terms.take(starts),
        owners.take(starts),
        bounds[1:] - starts,
        pairs.take(distinct),
        pair_texts.take(distinct),
    )


def _tally_long_text(text: str, index: int, query: Query, finder: TermFinder) -> _Tally:
    """A part at a time, since each match takes about 100 bytes."""
    text = f" {fold(text)}"
    longest = max(map(len, query.terms))
    counts = np.zeros(len(query.terms), np.intp)
    is_close = np.zeros(len(query.pairs), bool)
    for start in range(1, len(text), _CHUNK):
        part = text[start - 1 : start + _CHUNK + WINDOW + longest]
        terms, offsets = finder.find(symbols_of(f" {part} "))
        offsets -= 2  # they now count from `start`
        certain = (offsets >= 0) & (offsets < _CHUNK + WINDOW)  # a word at an edge may be cut
        terms, offsets = terms[certain], offsets[certain]
        counts += np.bincount(terms[offsets < _CHUNK], minlength=len(counts))
        is_close[_close_pairs(terms, offsets, query)[0]] = True
    terms, pairs = counts.nonzero()[0], is_close.nonzero()[0]
    return _Tally(
        terms, np.full_like(terms, index), counts.take(terms), pairs, np.full_like(pairs, index)
    )


def _close_pairs(terms: Array, places: Array, query: Query) -> tuple[Array, Array]:
    """Each pair whose second term starts soon after its first, with one of the two matches."""
    if not query.pairs or not len(terms):
        return terms[:0], terms[:0]
    stride = int(places.max()) + 2 * WINDOW
    keys = terms * stride + places  # in ascending order
    counts = np.bincount(terms, minlength=len(query.terms)).tolist()
    term_starts = list(accumulate(counts, initial=0))
    # Each match of the rarer term looks for the other term, in a window ahead or behind.
    searches, sizes, total = [], [], 0
    for pair, (first, second) in enumerate(query.pairs):
        if counts[first] <= counts[second]:
            rarer, shift = first, (second - first) * stride + 1
        else:
            rarer, shift = second, (first - second) * stride - WINDOW
        searches.append((pair, shift, term_starts[rarer] - total))
        sizes.append(counts[rarer])
        total += counts[rarer]
    pairs, shifts, skips = np.array(searches).T.repeat(sizes, axis=1)
    matches = np.arange(total) + skips
    window_starts = keys.take(matches) + shifts
    gaps = keys.take(keys.searchsorted(window_starts), mode="clip") - window_starts
    close = ((gaps >= 0) & (gaps < WINDOW)).nonzero()[0]
    return pairs.take(close), matches.take(close)


def _run_bounds(values: Array) -> Array:
    """Where each run of equal values starts, and where the last ends."""
    is_bound = np.empty(len(values) + 1, bool)
    is_bound[0] = is_bound[-1] = True
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
    return is_bound.nonzero()[0]
