"""What stays of a file, a table or a snapshot, given so many characters."""

import re
from collections.abc import Callable, Iterable, Iterator

from sieveline.stages.lines.boundaries import (
    ORDINARY_LINE,
    head_stop,
    line_start,
    line_stop,
    tail_start,
)
from sieveline.stages.spans import Span

Layout = Callable[[int], list[Span]]  # the spans may overlap, and come in any order

MARK_SIZE = 40  # characters of text that cost as much as a gap mark

_DOCUMENT_END = 600  # characters, at most
_LEAST_FOR_TWO_ENDS = 60

_CONTROL = re.compile(
    r"- '?(?:heading|button|textbox|searchbox|combobox|checkbox|radio|switch|tab|alert|dialog)\b"
)


def document(text: str) -> Layout:
    """One run from the start, and the last lines, which may say how to read on."""
    return lambda size: _both_ends(text, size, min(size // 6, _DOCUMENT_END))


def table(text: str) -> Layout:
    """The header and first rows, and the last rows."""
    return lambda size: _both_ends(text, size, size // 3)


def start_only(text: str, huge: int) -> Layout:
    """Only a line over `huge` is split."""
    return lambda size: [(0, head_stop(text, 0, size, huge))]


def with_start(text: str, layout: Layout) -> Layout:
    """A run from the start in a quarter of the room, and `layout` in the rest."""

    def combined(size: int) -> list[Span]:
        stop = head_stop(text, 0, size // 4, ORDINARY_LINE)
        return [(0, stop), *layout(size - stop)]

    return combined


def _both_ends(text: str, size: int, tail_size: int) -> list[Span]:
    end = len(text)
    last_words = text[-_DOCUMENT_END:]
    trailing_space = len(last_words) - len(last_words.rstrip())
    last_line = end - line_start(text, end - trailing_space)
    if last_line <= size // 2:
        tail_size = max(tail_size, last_line)
    elif size < _LEAST_FOR_TWO_ENDS:
        return [(0, head_stop(text, 0, size, ORDINARY_LINE))]
    tail = tail_start(text, end, tail_size, max(size // 2, ORDINARY_LINE))
    head_size = size - (end - tail)
    return [(0, head_stop(text, 0, head_size, max(head_size, ORDINARY_LINE))), (tail, end)]


def snapshot(text: str) -> Layout:
    """Both ends of an accessibility tree, and the headings and controls between them."""

    def layout(size: int) -> list[Span]:
        room = size // 3
        head = _both_ends(text, size - room, size // 6)[0]
        controls = []
        for start, stop in _distinct_controls(text):
            if start < head[1]:
                continue
            if stop - start + MARK_SIZE > room:
                break
            room -= stop - start + MARK_SIZE
            controls.append((start, stop))
        return [*_both_ends(text, size - size // 3 + room, size // 6), *controls]

    return layout


def _distinct_controls(text: str) -> Iterator[Span]:
    """By role and name, so that a button on every row is shown once."""
    seen = set()
    stop = 0
    while match := _CONTROL.search(text, stop):
        stop = line_stop(text, match.start())
        name = text[match.start() : stop].partition(" [")[0]
        if name not in seen:
            seen.add(name)
            yield line_start(text, match.start()), stop


def size_of(spans: Iterable[Span]) -> int:
    """With a gap mark for each."""
    return sum(stop - start + MARK_SIZE for start, stop in spans)
