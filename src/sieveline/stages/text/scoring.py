"""Scores texts against a query: here term by term, or in `bulk` when there is much to search."""

from collections.abc import Sequence
from itertools import compress, count, filterfalse, repeat

from sieveline.stages.text.folding import fold
from sieveline.stages.text.formula import PAIR_SHARE, SATURATION, WINDOW, Query, idf, rounded
from sieveline.stages.text.terms import ASCII_FOLDING, blanked, is_plain, is_spaceless, words_only

# Characters times terms. Below it, numpy's cost per call and its import outweigh its speed.
_BULK_WORK = 150_000
_NON_ASCII_TERMS = 14  # preparing text in another script costs as much as so many terms


def scores(texts: Sequence[str], query: Query, halves: Sequence[float] = ()) -> list[float]:
    """A score for each text. `halves` are their `saturations`, if length counts."""
    passes = len(query.terms) + (0 if all(map(str.isascii, query.terms)) else _NON_ASCII_TERMS)
    if sum(map(len, texts)) * passes > _BULK_WORK:
        from sieveline.stages.text import bulk

        if bulk.suits(query):
            return bulk.scores(texts, query, halves)
    return term_by_term(texts, query, halves)


def term_by_term(texts: Sequence[str], query: Query, halves: Sequence[float] = ()) -> list[float]:
    halves = halves or [SATURATION] * len(texts)
    totals = [0.0] * len(texts)
    words = list(filterfalse(is_spaceless, query.terms)) if query.whole_words else []
    spaced = _spaced_words(texts, words) if words else []
    folded = list(map(fold, texts)) if len(words) < len(query.terms) else []
    found = []
    for term, boost in zip(query.terms, query.boosts, strict=True):
        if is_spaceless(term):
            haystacks, needle = folded, term
            counts = list(
                map(_overlaps if term[0] in term[1:] else str.count, folded, repeat(term))
            )
        elif query.whole_words:
            haystacks, needle = spaced, f" {term} "
            counts = _count_words(spaced, needle)
        else:
            haystacks, needle = folded, term
            counts = list(map(str.count, folded, repeat(term)))
        holders = list(compress(count(), counts))
        weight = idf(len(holders), len(texts)) * boost
        for index in holders:
            totals[index] += weight * counts[index] / (counts[index] + halves[index])
        found.append((haystacks, needle, weight, counts, holders))
    for first, second in query.pairs:
        haystacks, needle, weight, _, holders = found[first]
        later_haystacks, later, later_weight, counts, _ = found[second]
        bonus = (weight + later_weight) * PAIR_SHARE
        for index in holders:
            if counts[index]:
                haystack, later_haystack = haystacks[index], later_haystacks[index]
                start = haystack.find(needle)
                while start >= 0 and (follows := later_haystack.find(later, start + 1)) >= 0:
                    if follows - start <= WINDOW:
                        totals[index] += bonus
                        break
                    start = haystack.find(needle, follows - WINDOW)
    return rounded(totals)


def _spaced_words(texts: Sequence[str], words: Sequence[str]) -> list[str]:
    """Folded, with a space on both sides of each word. A word's offset is that of its space."""
    return [
        f" {text} ".encode().translate(ASCII_FOLDING).decode()
        if text.isascii()
        else _spaced_if_any(text, words)
        for text in texts
    ]


def _spaced_if_any(text: str, words: Sequence[str]) -> str:
    if is_plain(text):
        return blanked(f" {text.casefold()} ", plain=True)
    folded = fold(text)
    return words_only(f" {folded} ") if any(map(folded.__contains__, words)) else ""


def _count_words(texts: Sequence[str], needle: str) -> list[int]:
    counts = list(map(str.count, texts, repeat(needle)))
    doubled = needle + needle[1:-1]  # they share a space, so `count` misses the second
    if any(counts) and doubled in "".join(compress(texts, counts)):
        return [_overlaps(text, needle) for text in texts]
    return counts


def _overlaps(text: str, needle: str) -> int:
    """How often `needle` starts in `text`."""
    total, start = 0, text.find(needle)
    while start >= 0:
        total, start = total + 1, text.find(needle, start + 1)
    return total
