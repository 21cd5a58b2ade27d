"""Where to cut: between lines, or in a huge line between items, words or graphemes."""

from sieveline.stages.clipping import grapheme_start

# Best first: between rows, sentences, items and words.
_SEPARATORS = ("}, ", "},", "), ", "], ", "],", ". ", "。", ", ", " ", ",", "\t", "\r")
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
    return start + grapheme_start(text[start : cut + 1], cut - start)
