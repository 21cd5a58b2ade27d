"""Finds the spans of UTF-8 text that the detectors and a user's patterns take out."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sieveline.stages.redaction.detectors import DETECTORS
from sieveline.stages.redaction.findings import Detector, SecretSpan
from sieveline.stages.redaction.unescaping import Unescaped, across_codes, with_escapes_decoded
from sieveline.stages.screen.patterns import Patterns, compiled

_ESCAPE = re.compile(rb"\\(?:[nrtbf]|u00[01][0-9A-Fa-f])")


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    quote: str = ""


def builtin_spans(text: bytes, kinds: tuple[str, ...]) -> list[Span]:
    """One pass over clean text. Only detectors whose hint it finds read the text again."""
    detectors, hints = _hints(kinds, b"\x1b" in text)
    hinted = hints.Match(with_escapes_decoded(text))
    if not hinted:
        return []
    plain = Unescaped(text)
    spans: list[Span] = []
    for index in sorted(hinted):
        detector = detectors[index]
        views = [plain]
        if detector.starts_word and not plain.is_original:
            views.append(Unescaped(text, code=b" "))
        for view in views:
            for start, end, quote in _detect(detector, view.text):
                spans.append(Span(*view.original_span(start, end), detector.kind, quote))
    return spans


def pattern_spans(text: bytes, patterns: Patterns) -> Iterator[Span]:
    """A user's pattern is tried on the text as it is, and as its reader sees it."""
    plain = Unescaped(text)
    for kind, pattern in patterns:
        find = compiled(pattern).finditer
        for found in find(text):
            if found.end() > found.start():
                yield Span(found.start(), found.end(), kind)
        for found in () if plain.is_original else find(plain.text):
            if found.end() > found.start():
                yield Span(*plain.original_span(*found.span()), kind)


def merged(spans: Sequence[Span]) -> list[Span]:
    """Spans that overlap go as one, under the kind of the first and longest."""
    distinct: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not distinct or span.start >= distinct[-1].end:
            distinct.append(span)
        elif span.end > distinct[-1].end:
            distinct[-1] = distinct[-1]._replace(end=span.end)
    return distinct


def _detect(detector: Detector, text: bytes) -> Iterator[SecretSpan]:
    search = program(detector.pattern).search
    position = 0
    while found := search(text, position):
        start, position = found.span(1)
        finding: SecretSpan | None = SecretSpan(start, position)
        if detector.confirm:
            finding = detector.confirm(text, start, position)
        if finding is None:
            if detector.overlaps:
                position = start + 1
            continue
        position = max(finding.end, start + 1)
        # The `n` of an escaped line break is no part of what follows it.
        escape = _ESCAPE.match(text, finding.start - 1) if finding.start else None
        if escape:
            finding = finding._replace(start=escape.end())
        if finding.start < finding.end:
            yield finding


@lru_cache(maxsize=64)
def program(pattern: str) -> Any:
    """Unlike a user's patterns, these have a group and mind letter case."""
    import re2

    return re2.compile(pattern.encode(), _options())


@lru_cache(maxsize=64)
def _hints(kinds: tuple[str, ...], has_codes: bool) -> tuple[list[Detector], Any]:
    import re2

    detectors = [detector for detector in DETECTORS if detector.kind in kinds]
    hints = re2.Set.SearchSet(_options())
    for detector in detectors:
        hint = across_codes(detector.hint) if has_codes else detector.hint
        hints.Add(hint.encode())
    hints.Compile()
    return detectors, hints


def _options() -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    return options
