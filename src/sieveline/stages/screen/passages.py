"""Finds the passages that make a text hit, and masks them.

A screen says only whether a text hits. So markers are found by screening parts of the text, which
works alike for the built-in rules, for patterns and for a user's function.
"""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

from sieveline.stages.marks import MASK
from sieveline.stages.screen.exceptions import Exceptions
from sieveline.stages.screen.paragraphs import (
    CHARACTERS_BEFORE,
    is_in_short_paragraph,
    passage_around,
)
from sieveline.stages.screen.search import Scan
from sieveline.stages.spans import Span, merged

_FIRST_WINDOW = 2_048  # characters
_WIDENING = 16
_BATCH = 1 << 20  # characters of windows that are held at once
_LINE_BREAK = re.compile(r"\r?\n")


class Passage(NamedTuple):
    start: int
    end: int
    rule: str
    text: str
    digest: str
    allowed: bool  # the policy excepts it


def find_passages(text: str, scan: Scan, exceptions: Exceptions) -> list[Passage]:
    """The passages of a text that hits, in order. Without them, it no longer does."""
    search = _PassageSearch(text, scan, exceptions)
    search.look_through(_FIRST_WINDOW, in_context=True)
    remaining = search.remaining_rules()
    # A marker may be spread over more than a window, or have lost its harmless context to a mask.
    window = _FIRST_WINDOW
    while remaining and window < max(len(text), _FIRST_WINDOW) * _WIDENING:
        window *= _WIDENING
        search.look_through(window, in_context=False)
        remaining = search.remaining_rules()
    search.passages.update(search.described((0, len(text)), remaining))
    return sorted(search.passages)


def line_ranges(text: str, passages: Iterable[Passage]) -> Iterator[tuple[int, int]]:
    """The first and last line of each of these ordered passages, from 1."""
    line, position = 1, 0
    for passage in passages:
        line += text.count("\n", position, passage.start)
        position = passage.start
        yield line, line + passage.text.count("\n", 0, -1)


def masked(text: str, spans: Iterable[Span], mark: str = MASK) -> str:
    """`text` with a mark for each span. Line breaks stay, so later lines keep their numbers."""
    parts = []
    done = 0
    for start, end in merged(spans):
        parts += [text[done:start], mark, *_LINE_BREAK.findall(text, start, end)]
        done = end
    return "".join([*parts, text[done:]])


class _PassageSearch:
    def __init__(self, text: str, scan: Scan, exceptions: Exceptions) -> None:
        self._text = text
        self._scan = scan
        self._exceptions = exceptions
        self.passages: set[Passage] = set()
        # Passages to withhold. Of an allowed one only the marker, so that it shields no other.
        self._settled: list[Span] = []
        self._rules_by_span: dict[Span, list[str]] = {}

    def look_through(self, window: int, in_context: bool) -> None:
        """Settles each marker that is at most a quarter of `window` long."""
        windows = self._windows(window)
        done = 0
        while batch := list(islice(windows, _BATCH // window + 1)):
            hits = self._scan([self._text[start:end] for start, end in batch])
            for index, found in groupby(hits, itemgetter(0)):
                start, end = batch[index]
                self._rules_by_span[start, end] = [rule for _, rule in found]
                done = max(done, start)
                while done < end and self._rules(done, end):
                    done = self._settle_first(done, end, in_context)

    def remaining_rules(self) -> set[str]:
        hits = self._scan([masked(self._text, self._settled)])
        if hits and self._scan([MASK]):  # a user's rule may match the mark's own words
            hits = self._scan([masked(self._text, self._settled, "")])
        return {rule for _, rule in hits}

    def described(self, span: Span, rules: Iterable[str]) -> list[Passage]:
        if not rules:
            return []
        text = self._text[span[0] : span[1]]
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
        allows = self._exceptions.allows
        return [Passage(*span, rule, text, digest, allows(rule, digest)) for rule in rules]

    def _windows(self, size: int) -> Iterator[Span]:
        """Overlapping spans over all that is not settled, cut between lines where possible."""
        start = 0
        for gap_end, next_start in [*merged(self._settled), (len(self._text), 0)]:
            while gap_end - start > size:
                end = self._break_before(start + size, size // 8)
                yield start, end
                start = self._break_before(end - size // 4, size // 8)
            yield start, gap_end
            start = next_start

    def _break_before(self, position: int, reach: int) -> int:
        for separator in "\n ":
            found = self._text.rfind(separator, position - reach, position)
            if found >= 0:
                return found + 1
        return position

    def _settle_first(self, start: int, end: int, in_context: bool) -> int:
        """Settles the first marker of a span that hits, and returns where to go on from."""
        marker = self._first_marker(start, end)
        span = passage_around(self._text, marker)
        rules = self._rules(*span)
        if not rules and in_context:  # it hit only because it was cut off from its context
            return marker[1]
        passages = self.described(span, rules or self._rules(*marker))
        if all(passage.allowed for passage in passages):
            marker = self._narrowed(range(marker[0], marker[1] + 1))
            passages += self.described(span, self._rules(*marker))
        self.passages.update(passages)
        settled = marker if all(passage.allowed for passage in passages) else span
        self._settled.append(settled)
        return max(settled[1], marker[1])

    def _first_marker(self, start: int, end: int) -> Span:
        """Narrowed by lines and then characters, only as far as its passage depends on it."""
        if is_in_short_paragraph(self._text, (start, end)):
            return start, end
        line_starts = [found.end() for found in _LINE_BREAK.finditer(self._text, start, end - 1)]
        start, end = self._narrowed([start, *line_starts, end])
        if end - start > CHARACTERS_BEFORE:
            return self._narrowed(range(start, end + 1))
        return start, end

    def _narrowed(self, cuts: Sequence[int]) -> Span:
        """The first and shortest span between two of `cuts` that hits, as the whole does."""
        start = cuts[0]
        last = bisect_left(cuts, True, 1, len(cuts) - 1, key=lambda cut: self._hits(start, cut))
        end = cuts[last]
        beyond = bisect_left(cuts, True, 1, last, key=lambda cut: not self._hits(cut, end))
        return cuts[beyond - 1], end

    def _hits(self, start: int, end: int) -> bool:
        return bool(self._rules(start, end))

    def _rules(self, start: int, end: int) -> list[str]:
        if (start, end) not in self._rules_by_span:
            hits = self._scan([self._text[start:end]])
            self._rules_by_span[start, end] = [rule for _, rule in hits]
        return self._rules_by_span[start, end]
