"""What stays of a file, a table, a snapshot or a diff, given so many characters."""

import re
from collections.abc import Callable
from itertools import islice, pairwise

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
_LEAST_OF_A_CHANGE = 500  # less than this would show only a file's header

_CONTROL = re.compile(
    r"- '?(?:heading|button|textbox|searchbox|combobox|checkbox|radio|switch|tab|alert|dialog)\b"
)
_GIT_SECTION = re.compile(r"\n(?:\x1b\[\d+m)?(?:diff --(?:git|cc) |commit [0-9a-f]{7})")
_PLAIN_SECTION = re.compile(r"\n(?:--- [^\n]{1,999}\n\+\+\+ |Binary files |Only in )")


def document(text: str) -> Layout:
    """One run from the start, and the last lines, which may say how to read on."""
    return lambda size: _both_ends(text, size, min(size // 6, _DOCUMENT_END))


def table(text: str) -> Layout:
    """The header and first rows, and the last rows."""
    return lambda size: _both_ends(text, size, size // 3)


def _both_ends(text: str, size: int, tail_size: int) -> list[Span]:
    end = len(text)
    if size < _LEAST_FOR_TWO_ENDS:
        return [(0, head_stop(text, 0, size, ORDINARY_LINE))]
    last_words = text[-_DOCUMENT_END:]
    trailing_space = len(last_words) - len(last_words.rstrip())
    last_line = end - line_start(text, end - trailing_space)
    if last_line <= size // 2:
        tail_size = max(tail_size, last_line)
    tail = tail_start(text, end, tail_size, max(size // 2, ORDINARY_LINE))
    head_size = size - (end - tail)
    return [(0, head_stop(text, 0, head_size, max(head_size, ORDINARY_LINE))), (tail, end)]


def snapshot(text: str) -> Layout:
    """Both ends of an accessibility tree, and the headings and controls between them."""

    def layout(size: int) -> list[Span]:
        left = size // 3
        (_, position), *_ = ends = _both_ends(text, size - left, size // 6)
        controls: dict[str, Span] = {}  # by role and name: a button on every row is shown once
        while match := _CONTROL.search(text, position):
            start, position = line_start(text, match.start()), line_stop(text, match.start())
            name = text[match.start() : position].partition(" [")[0]
            if name not in controls:
                if position - start + MARK_SIZE > left:
                    break
                left -= position - start + MARK_SIZE
                controls[name] = start, position
        if ends[1:]:
            ends = _both_ends(text, size - size // 3 + left, size // 6)
        return [*ends, *controls.values()]

    return layout


def diff(text: str, most_files: int) -> Layout:
    """The line that names each file or commit, and then a fair share of each one's start."""
    is_git = re.search(r"(?m)^(?:\x1b\[1m)?diff --git ", text[:OPENING])
    found = (_GIT_SECTION if is_git else _PLAIN_SECTION).finditer(text)
    starts = [0, *(match.start() + 1 for match in islice(found, most_files)), len(text)]
    sections = [(start, _name_stop(text, start), stop) for start, stop in pairwise(starts)]

    def layout(size: int) -> list[Span]:
        kept: list[Span] = []
        for start, name_stop, _ in sections:
            size -= name_stop - start + MARK_SIZE
            if size < 0:
                return kept
            kept.append((start, name_stop))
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


def _name_stop(text: str, start: int) -> int:
    stop = line_stop(text, start)
    if text.startswith("--- ", start):  # a new file's name is on the next line only
        stop = line_stop(text, stop)
    return min(stop, start + 10 * ORDINARY_LINE)
