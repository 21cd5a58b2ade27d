"""The places in a text that bear most on a query, scored as `focus` scores them."""

import re
from collections.abc import Sequence

from sieveline.stages.lines.boundaries import with_context
from sieveline.stages.lines.layouts import MARK_SIZE, Layout, size_of
from sieveline.stages.spans import Span
from sieveline.stages.text.formula import QueryTerms
from sieveline.stages.text.grams import gram_query, gram_scores

_PASSAGE = re.compile(r"[^\n]{1,300}(?![^\s])|[^\n]{1,300}")  # a line, or a part of a long one
_BLOCK = 1 << 18  # characters scored at a time
_MOST_MATCHES = 200
_WEAKEST = 0.4  # of the best score; weaker matches share only a common word or a few letters
_SHARE = 0.7  # of the budget, at most
_CONTEXT = (2, 6)  # lines on each side: every match gets the first before any gets the next


def with_matches(text: str, query: str, layout: Layout) -> Layout:
    """The best matches and the lines around them, and `layout` in the room that is left."""
    matches = _best_matches(text, gram_query(query))

    def combined(size: int) -> list[Span]:
        room = int(size * _SHARE)
        shown = _shown(text, matches, room)
        return [*shown, *layout(max(size - size_of(shown), 0))]

    return combined


def _shown(text: str, matches: Sequence[Span], room: int) -> list[Span]:
    """The best matches take up to half of the room, and their context takes the rest."""
    shown: list[Span] = []
    left = room
    for match in matches:
        start, stop = with_context(text, match, lines=0)
        if stop - start > left:
            start, stop = match
        if stop - start > left or (shown and left < room // 2):
            break
        shown.append((start, stop))
        left -= stop - start + MARK_SIZE
    for lines in _CONTEXT:
        for index, (start, stop) in enumerate(shown):
            wider = with_context(text, matches[index], lines)
            growth = (wider[1] - wider[0]) - (stop - start)
            if growth <= left:
                shown[index] = wider
                left -= growth
    return shown


def _best_matches(text: str, query: QueryTerms) -> list[Span]:
    """Best first. The best so far are scored again with each block, so that scores compare."""
    best: list[Span] = []
    start = 0
    while start < len(text):
        stop = text.rfind("\n", start, start + _BLOCK) + 1 or start + _BLOCK
        passages = [match.span() for match in _PASSAGE.finditer(text, start, stop)]
        best = _ranked(text, best + passages, query)
        start = stop
    return best


def _ranked(text: str, passages: list[Span], query: QueryTerms) -> list[Span]:
    scores = gram_scores((text[start:stop] for start, stop in passages), query)
    strong = [index for index, score in enumerate(scores) if score >= _WEAKEST]
    strong.sort(key=scores.__getitem__, reverse=True)
    return [passages[index] for index in strong[:_MOST_MATCHES]]
