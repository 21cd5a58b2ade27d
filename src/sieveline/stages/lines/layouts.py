"""What stays of a file, a table, a snapshot or a diff, given so many characters."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice, pairwise

from sieveline.stages.lines.boundaries import (
    ORDINARY_LINE,
    head_stop,
    line_start,
    line_stop,
    tail_start,
)
from sieveline.stages.lines.excerpt import Span
from sieveline.stages.lines.sharing import fair_share

Layout = Callable[[int], list[Span]]  # the spans may overlap, and come in any order

MARK_SIZE = 40  # characters of text that cost as much as a gap mark

OPENING = 12_000  # characters in which a diff names its first file

_DOCUMENT_END = 600  # characters, at most
_LEAST_FOR_TWO_ENDS = 60
_LONGEST_HEADER = 2_000
_LEAST_OF_A_CHANGE = 500  # less than this would show only a file's header

_CONTROL = re.compile(
    r"- '?(?:heading|button|textbox|searchbox|combobox|checkbox|radio|switch|tab|alert|dialog)\b"
)
_GIT_SECTION = re.compile(r"\n(?:\x1b\[\d+m)?(?:diff --(?:git|cc) |commit [0-9a-f]{7})")
_NEW_PATH = re.compile(r"\n--- .*\n(\+\+\+ (?!/dev/null).*\n)")
_PLAIN_SECTION = re.compile(r"\n(?:--- [^\n]{1,999}\n\+\+\+ |Binary files |Only in )")


def document(text: str) -> Layout:
    """One run from the start, and the last lines, which may say how to read on."""
    return lambda size: _both_ends(text, size, min(size // 6, _DOCUMENT_END))


def table(text: str) -> Layout:
    """The header and first rows, and the last rows."""
    return lambda size: _both_ends(text, size, size // 3)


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


def diff(text: str, most_files: int) -> Layout:
    """The line that names each file or commit, and then a fair share of each one's start."""
    is_git = re.search(r"(?m)^(?:\x1b\[1m)?diff --git ", text[:OPENING])
    found = (_GIT_SECTION if is_git else _PLAIN_SECTION).finditer(text)
    starts = [0, *(match.start() + 1 for match in islice(found, most_files)), len(text)]
    sections = [(start, _name_stop(text, start), stop) for start, stop in pairwise(starts)]

    def layout(size: int) -> list[Span]:
        kept = [(start, name_stop) for start, name_stop, _ in sections]
        if size < size_of(kept):
            return _leading(
                [_shortest_name(text, start, stop) for start, _, stop in sections], size
            )
        size -= size_of(kept)
        needs = [stop - name_stop for _, name_stop, stop in sections]
        share = max(fair_share(needs, size), _LEAST_OF_A_CHANGE)
        for _, name_stop, stop in sections:
            allowed = min(share, size)
            if stop - name_stop > allowed:
                stop = head_stop(text, name_stop, allowed, max(share, 2 * ORDINARY_LINE))
            kept.append((name_stop, stop))
            size -= stop - name_stop
        return kept

    return layout


def size_of(spans: Iterable[Span]) -> int:
    """With a gap mark for each."""
    return sum(stop - start + MARK_SIZE for start, stop in spans)


def _leading(spans: list[Span], size: int) -> list[Span]:
    sizes = list(accumulate(size_of([span]) for span in spans))
    return spans[: bisect_right(sizes, size)]


def _shortest_name(text: str, start: int, stop: int) -> Span:
    """The `+++` line gives the path once, where `diff --git` gives it twice."""
    match = _NEW_PATH.search(text, start, min(stop, start + _LONGEST_HEADER))
    return match.span(1) if match else (start, _name_stop(text, start))


def _name_stop(text: str, start: int) -> int:
    stop = line_stop(text, start)
    if text.startswith("--- ", start):  # a new file's name is on the next line only
        stop = line_stop(text, stop)
    return min(stop, start + _LONGEST_HEADER)
