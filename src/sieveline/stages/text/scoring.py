"""Scores texts against a query: here with `str.find`, or in `bulk` when there is much to search.

Arrays are three times as fast on a large batch. On a small one that finds the processor's caches
cold they take twice as long, and the first also waits for NumPy to load.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, filterfalse

from sieveline.stages.text.folding import fold
from sieveline.stages.text.formula import SATURATION, WINDOW, Query, gain, idf, rounded
from sieveline.stages.text.haystacks import for_spaceless_terms, for_words
from sieveline.stages.text.terms import is_spaceless

_BULK_WORK = 450_000  # characters times passes over them
_PREPARING_PASSES = 8  # folding a text costs as much as looking for so many terms
_COMMON_TERM_PASSES = 4  # more for a pair of Thai or similar letters, which has many matches


def scores(texts: Sequence[str], query: Query, halves: Sequence[float] = ()) -> list[float]:
    """A score for each text. `halves` are their `saturations`, if length counts."""
    if not texts or not query.terms:
        return [0.0] * len(texts)
    if _work(texts, query) > _BULK_WORK:
        from sieveline.stages.text import bulk

        return bulk.scores(texts, query, halves)
    halves = halves or [SATURATION] * len(texts)
    totals = [0.0] * len(texts)
    matches = _find_terms(texts, query)
    weights = []
    for term, by_text, boost in zip(query.terms, matches, query.boosts, strict=True):
        weight = idf(len(by_text), len(texts)) * boost
        weights.append(weight)
        for index, starts in by_text.items():
            frequency = len(starts)
            if frequency > 1 and term in query.recounted:
                frequency = fold(texts[index]).count(term)
            totals[index] += gain(weight, frequency, halves[index])
    for first, second in query.pairs:
        bonus = (weights[first] + weights[second]) * query.pair_share
        for index in matches[first].keys() & matches[second].keys():
            if _are_close(matches[first][index], matches[second][index]):
                totals[index] += bonus
    return rounded(totals)


def _work(texts: Sequence[str], query: Query) -> int:
    common = [term for term in query.terms if "\u0e00" <= term < "\u1800"]
    passes = _PREPARING_PASSES + len(query.terms) + _COMMON_TERM_PASSES * len(common)
    return passes * sum(map(len, texts))


def _find_terms(texts: Sequence[str], query: Query) -> list[dict[int, list[int]]]:
    """For each term, the offsets at which it starts in each text that has it."""
    words = list(filterfalse(is_spaceless, query.terms)) if query.whole_words else []
    found = {}
    if words:
        batch = _Batch([for_words(text, words) for text in texts])
        found = {word: batch.find(f" {word} ", skip=1) for word in words}
    if len(words) < len(query.terms):
        prepare = for_spaceless_terms if query.whole_words else fold
        batch = _Batch(list(map(prepare, texts)))
        found |= {term: batch.find(term) for term in query.terms if term not in found}
    return [found[term] for term in query.terms]


class _Batch:
    """Texts in one string, which takes one search for each term."""

    def __init__(self, texts: list[str]) -> None:
        self._joined = " ".join(["", *texts, ""])
        self._starts = list(accumulate([len(text) + 1 for text in texts], initial=1))

    def find(self, needle: str, skip: int = 0) -> dict[int, list[int]]:
        """By text, the offset that is `skip` into each match."""
        by_text: dict[int, list[int]] = {}
        find, starts = self._joined.find, self._starts
        at = find(needle)
        while at >= 0:
            index = bisect_right(starts, at + skip) - 1
            origin, stop = starts[index] - skip, starts[index + 1] - skip
            offsets = by_text[index] = []
            while 0 <= at < stop:
                offsets.append(at - origin)
                at = find(needle, at + 1)
        return by_text


def _are_close(firsts: list[int], seconds: list[int]) -> bool:
    for start in firsts:
        following = bisect_right(seconds, start)
        if following == len(seconds):
            break
        if seconds[following] - start <= WINDOW:
            return True
    return False
