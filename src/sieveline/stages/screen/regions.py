"""Picks the parts of a long text that are worth folding: those around a cue."""

from collections.abc import Iterator
from itertools import chain, pairwise

from sieveline.stages.screen import folding, sieve

# A marker's words lie within this many letters of its cue, whatever else stands among them.
_CONTEXT_LETTERS = 140
_FIRST_MARGIN = 320  # characters
_BLOCK = 1 << 17  # characters that are sifted or folded at once
_SEAM = 1 << 12


def regions(text: str) -> Iterator[str]:
    """Parts of `text` that hold each of its cues with enough context to judge it."""
    is_open = False
    start = floor = next_cut = 0
    spots = chain(_spots(text), [(len(text), len(text))])
    for (first, last), (following, _) in pairwise(spots):
        if not is_open:
            start = _margin(text, first, floor)
            is_open, next_cut = True, first + _BLOCK
        end = _margin(text, last, max(last, following))
        if end < following or following == len(text):
            yield text[start:end]
            is_open, floor = False, last
        elif last > next_cut:  # cues all the way: go on in a region that overlaps this one
            next_cut = last + _BLOCK // 8
            end = _margin(text, last, min(last + _SEAM, len(text)))
            if end < last + _SEAM:
                yield text[start:end]
                is_open, floor = False, start


def _spots(text: str) -> Iterator[tuple[int, int]]:
    """Spans in which cues end, by their start. A cue may also lie across the end of a block."""
    for offset in range(0, len(text), _BLOCK):
        if offset:
            yield offset, offset
        for first, last in sieve.cue_spans(text[offset : offset + _BLOCK]):
            yield offset + first, offset + last


def _margin(text: str, position: int, limit: int) -> int:
    """How far from `position` towards `limit` a cue's context reaches."""
    reach = _FIRST_MARGIN
    while reach < abs(limit - position):
        bound = position + reach if limit > position else position - reach
        start, end = sorted((position, bound))
        if folding.count_letters(text[start:end]) >= _CONTEXT_LETTERS:
            return bound
        reach *= 2
    return limit
