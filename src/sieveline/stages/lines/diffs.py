"""What stays of a diff: the name of every file, and a share of each one's changes."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, groupby, islice, pairwise
from typing import NamedTuple

from sieveline.stages.lines.boundaries import ORDINARY_LINE, head_stop, line_stop
from sieveline.stages.lines.layouts import Layout, size_of
from sieveline.stages.lines.sharing import fair_share
from sieveline.stages.lines.terminal import as_displayed
from sieveline.stages.marks import file_list
from sieveline.stages.spans import Span

OPENING = 12_000  # characters in which a diff names its first file

_LONGEST_HEADER = 2_000
_LEAST_OF_A_CHANGE = 500  # less than this would show only a file's header

_GIT_SECTION = re.compile(r"\n(?:\x1b\[\d+m)?(?:diff --(?:git|cc) |commit [0-9a-f]{7})")
_NEW_PATH = re.compile(r"\n--- .*\n(\+\+\+ (?!/dev/null).*\n)")
_PLAIN_SECTION = re.compile(r"\n(?:--- [^\n]{1,999}\n\+\+\+ |Binary files |Only in )")
_PATH = re.compile(
    r"diff --git .* \"?b/([^\"\r\n]*)|diff --(?:git|cc) ([^\r\n]*)"
    r"|--- .*\n\+\+\+ (?!/dev/null)(?:b/)?([^\t\r\n]*)|--- (?:a/)?([^\t\r\n]*)"
    r"|Binary files .* and (.*) differ|Only in ([^\r\n]*)"
)


class Section(NamedTuple):
    """A file's changes, or a commit's message."""

    start: int
    name_stop: int
    stop: int


def sections_of(text: str, most: int) -> list[Section]:
    is_git = re.search(r"(?m)^(?:\x1b\[1m)?diff --git ", text[:OPENING])
    found = (_GIT_SECTION if is_git else _PLAIN_SECTION).finditer(text)
    starts = [0, *(match.start() + 1 for match in islice(found, most)), len(text)]
    return [Section(start, _name_stop(text, start), stop) for start, stop in pairwise(starts)]


def diff(text: str, sections: Sequence[Section]) -> Layout:
    """The line that names each file or commit, and then a fair share of each one's start."""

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


def shows_all(sections: Sequence[Section], kept: Sequence[Span]) -> bool:
    """Whether each section's header is among the ascending spans."""
    stops = [stop for _, stop in kept]
    for start, _, stop in sections:
        at = bisect_right(stops, start)
        if at == len(kept) or kept[at][0] >= min(stop, start + _LONGEST_HEADER):
            return False
    return True


def fullest_list(text: str, sections: Sequence[Section], fits: Callable[[str], bool]) -> str | None:
    """All paths; or else each folder once, with its files; or else the first files."""
    matches = (_PATH.match(as_displayed(text[start:stop])) for start, stop, _ in sections)
    paths = list(dict.fromkeys(match[match.lastindex or 0] for match in matches if match))
    if paths and fits(file_list(paths)):
        return file_list(paths)

    def list_of(count: int) -> str:
        return file_list(_by_folder(paths[:count]), has_more=count < len(paths))

    if paths and fits(list_of(len(paths))):
        return list_of(len(paths))
    count = bisect_right(range(1, len(paths)), False, key=lambda count: not fits(list_of(count)))
    return list_of(count) if count else None


def _by_folder(paths: Sequence[str]) -> list[str]:
    """
    >>> _by_folder(["src/a.py", "src/b.py", "docs/c.md", "d", "e"])
    ['src/{a.py,b.py}', 'docs/c.md', 'd', 'e']
    """
    entries = []
    for folder, group in groupby(paths, key=lambda path: path[: path.rfind("/") + 1]):
        inside = list(group)
        if folder and len(inside) > 1:
            names = ",".join(path.removeprefix(folder) for path in inside)
            inside = [f"{folder}{{{names}}}"]
        entries += inside
    return entries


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
