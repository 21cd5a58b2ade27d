"""Some spans of a text, written out with a mark in each gap."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sieveline.stages.marks import character_gap, line_gap
from sieveline.stages.spans import Span, merged

LineRange = tuple[int, int]  # first and last, from 1


class Excerpt(NamedTuple):
    """A line that is cut in part is in both `kept_lines` and `cut_lines`."""

    text: str  # what is sent, gap marks included
    omitted: Sequence[Span]  # ascending
    kept_lines: Sequence[LineRange]
    cut_lines: Sequence[LineRange]
    total_lines: int


def with_line_feeds(text: str) -> str:
    """In a text with no "\\n" at all, lines end at "\\r". Every position stays the same."""
    return text if "\n" in text else text.replace("\r", "\n")


class NumberedText:
    """A text whose lines end at "\\n", as they do for `grep -n` and `sed`."""

    def __init__(self, text: str) -> None:
        self.text = with_line_feeds(text)
        self._line_end = "\n" if self.text == text else "\r"
        self._position = 0
        self._breaks_before = 0
        self._total: int | None = None

    @property
    def total_lines(self) -> int:
        if self._total is None:
            self._total = self.line_at(len(self.text) - 1) if self.text else 0
        return self._total

    def line_at(self, position: int) -> int:
        """Counts from the last position asked for, so that ascending calls read the text once."""
        if position < self._position // 2:
            self._position = self._breaks_before = 0
        if position >= self._position:
            self._breaks_before += self.text.count("\n", self._position, position)
        else:
            self._breaks_before -= self.text.count("\n", position, self._position)
        self._position = position
        return self._breaks_before + 1

    def line_ranges(self, spans: Iterable[Span]) -> list[LineRange]:
        ranges: list[LineRange] = []
        for start, stop in spans:
            first, last = self.line_at(start), self.line_at(stop - 1)
            if ranges and first <= ranges[-1][1] + 1:
                first = ranges.pop()[0]
            ranges.append((first, last))
        return ranges

    def with_gaps(self, kept: Sequence[Span], display: Callable[[str], str] = str) -> str:
        """The `kept` spans, each passed through `display`, and marks for all the rest."""
        parts = []
        done = 0
        for start, stop in kept:
            if start > done:
                parts.append(self._gap(done, start))
            parts.append(display(self.text[start:stop]))
            done = stop
        if done < len(self.text):
            parts.append(self._gap(done, len(self.text)).removesuffix("\n"))
        return "".join(parts).replace("\n", self._line_end)

    def excerpt(self, sent: str, kept: Sequence[Span], omitted: Sequence[Span]) -> Excerpt:
        kept_lines, cut_lines = self.line_ranges(kept), self.line_ranges(omitted)
        return Excerpt(sent, omitted, kept_lines, cut_lines, self.total_lines)

    def _gap(self, start: int, stop: int) -> str:
        """Marks for the end of one line, some whole lines, and the start of another."""
        text = self.text
        marks = ""
        if start and text[start - 1] != "\n":
            line_end = text.find("\n", start, stop)
            if line_end < 0:
                return character_gap(stop - start)
            if line_end > start:
                marks = character_gap(line_end - start)
            marks += "\n"
            start = line_end + 1
        whole_stop = stop
        if stop < len(text):
            whole_stop = max(text.rfind("\n", start, stop) + 1, start)
        if whole_stop > start:
            first, last = self.line_at(start), self.line_at(whole_stop - 1)
            marks += line_gap(first, last, self.total_lines) + "\n"
        if stop > whole_stop:
            marks += character_gap(stop - whole_stop)
        return marks


def fewest_spans(spans: Iterable[Span]) -> list[Span]:
    """The same characters in as few spans as possible, ascending."""
    return merged([(start, stop) for start, stop in spans if start < stop])


def complement(spans: Sequence[Span], length: int) -> list[Span]:
    starts = [0, *(stop for _, stop in spans)]
    stops = [*(start for start, _ in spans), length]
    return [(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]
