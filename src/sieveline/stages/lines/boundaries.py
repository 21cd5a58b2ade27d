"""Where to cut: between lines, or in a huge line between items, words or graphemes."""

from sieveline.stages.clipping import grapheme_start
from sieveline.stages.spans import Span

ORDINARY_LINE = 200  # characters; a line this short is split only if no whole line fits

# Best first: between rows, sentences, items and words.
_SEPARATORS = ("}, ", "},", "), ", "], ", "],", ". ", "。", ", ", " ", ",", "\t", "\r")
_LONGEST_GRAPHEME = 32  # characters; a longer run of accents is cut anywhere
_SEARCHED_SHARE = 3  # at most a third of a piece is given up for a better place


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_stop(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)


def head_stop(text: str, start: int, size: int, huge: int) -> int:
    """The end of at most `size` characters from `start`. Only a line over `huge` is split."""
    limit = start + size
    if limit >= len(text):
        return len(text)
    first = line_start(text, limit)
    if first == limit or line_stop(text, limit) - first <= huge:
        return max(first, start)
    earliest = max(limit - size // _SEARCHED_SHARE, first)
    for separator in _SEPARATORS:
        found = text.rfind(separator, earliest, limit)
        if found >= 0:
            return found + len(separator)
    if earliest == first:
        return first
    return _between_graphemes(text, start, limit)


def tail_start(text: str, stop: int, size: int, huge: int) -> int:
    """The start of at most `size` characters before `stop`. Only a line over `huge` is split."""
    limit = stop - size
    if limit <= 0:
        return 0
    if text[limit - 1] == "\n":
        return limit
    last = line_stop(text, limit)
    if last - line_start(text, limit) <= huge:
        return min(last, stop)
    latest = min(limit + size // _SEARCHED_SHARE, last)
    for separator in _SEPARATORS:
        found = text.find(separator, limit, latest)
        if found >= 0:
            return found + len(separator)
    if latest == last or size <= 0:
        return min(last, stop)
    return _between_graphemes(text, max(limit - size, 0), limit)


def _between_graphemes(text: str, start: int, cut: int) -> int:
    start = max(start, cut - _LONGEST_GRAPHEME)
    boundary = grapheme_start(text[start : cut + 1], cut - start)
    if not boundary and cut - start == _LONGEST_GRAPHEME:
        return cut
    return start + boundary


def with_context(text: str, span: Span, lines: int) -> Span:
    """The lines of `span` and so many on each side, or the nearby part of a huge line."""
    start, stop = span
    reach = ORDINARY_LINE * (lines + 2)
    # No more than this is read, so many matches in one huge line do not each read all of it.
    before, after = text[max(start - reach, 0) : start], text[stop - 1 : stop + reach]
    return (
        start - _context_before(before, lines, is_all=start <= reach),
        stop - 1 + _context_after(after, lines, is_all=stop + reach >= len(text)),
    )


def _context_before(before: str, lines: int, is_all: bool) -> int:
    beyond, *near = before.rsplit("\n", lines + 1)
    if is_all and len(near) <= lines:
        return len(before)
    if near:
        return len(before) - len(beyond) - 1
    return len(before) - tail_start(before, len(before), ORDINARY_LINE, huge=0)


def _context_after(after: str, lines: int, is_all: bool) -> int:
    *near, beyond = after.split("\n", lines + 1)
    if is_all and len(near) <= lines:
        return len(after)
    if near:
        return len(after) - len(beyond)
    return head_stop(after, 0, ORDINARY_LINE, huge=0)
