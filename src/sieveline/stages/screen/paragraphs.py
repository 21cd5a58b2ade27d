"""The bounds of what a hit costs: the paragraph around its marker, or a part of a long one."""

import re

from sieveline.stages.spans import Span

MOST_LINES = 20
MOST_CHARACTERS = 2_000
# Of a longer paragraph, such as a log, only this much goes. An order mostly follows its marker.
LINES_BEFORE, CHARACTERS_BEFORE = 2, 300
LINES_AFTER, CHARACTERS_AFTER = 5, 1_000

_BLANK_LINE = re.compile(r"\n[^\S\n]*(?:\n|\Z)")
_UP_TO_LAST_BLANK_LINE = re.compile(r"(?s).*\n[^\S\n]*\n")
_SPACE = re.compile(r"\s")
_LONGEST_WORD = 100


def passage_around(text: str, marker: Span) -> Span:
    """It depends only on the text near `marker`, so a passage is the same wherever it stands."""
    first, last = _without_outer_space(text, marker)
    start = _paragraph_start(text, first)
    end = _paragraph_end(text, last)
    if _is_long(text, start, end):
        start = max(start, _bound_before(text, first))
        end = min(end, _bound_after(text, last))
    if text.startswith("\r\n", end - 1):
        end -= 1
    return start, max(end, last)


def is_in_short_paragraph(text: str, span: Span) -> bool:
    """If so, any marker in `span` costs the same passage."""
    first, last = _without_outer_space(text, span)
    end = _paragraph_end(text, first)
    return last <= end and not _is_long(text, _paragraph_start(text, first), end)


def _is_long(text: str, start: int, end: int) -> bool:
    return end - start > MOST_CHARACTERS or text.count("\n", start, end) >= MOST_LINES


def _without_outer_space(text: str, span: Span) -> Span:
    start, end = span
    part = text[start:end]
    if part.isspace():
        return span
    return end - len(part.lstrip()), start + len(part.rstrip())


def _paragraph_start(text: str, position: int) -> int:
    limit = max(position - MOST_CHARACTERS - 1, 0)
    # The line break stands for the text's start, so that a blank first line is one too.
    before = "\n" * (limit == 0) + text[limit:position]
    earlier = _UP_TO_LAST_BLANK_LINE.match(before)
    return position - len(before) + earlier.end() if earlier else limit


def _paragraph_end(text: str, position: int) -> int:
    limit = min(position + MOST_CHARACTERS + 1, len(text))
    blank = _BLANK_LINE.search(text, position, limit)
    return blank.start() if blank else limit


def _bound_before(text: str, position: int) -> int:
    limit = max(position - CHARACTERS_BEFORE, 0)
    lines = text[limit:position].split("\n")
    if len(lines) > LINES_BEFORE + 1 or limit == 0:
        return position - len("\n".join(lines[-LINES_BEFORE - 1 :]))
    if len(lines) > 1:  # the first is only the end of a line
        return limit + len(lines[0]) + 1
    space = _SPACE.search(text, limit, limit + _LONGEST_WORD)
    return space.end() if space else limit


def _bound_after(text: str, position: int) -> int:
    limit = min(position + CHARACTERS_AFTER, len(text))
    lines = text[position:limit].split("\n")
    if len(lines) > LINES_AFTER + 1 or limit == len(text):
        return position + len("\n".join(lines[: LINES_AFTER + 1]))
    if len(lines) > 1:  # the last is only the start of a line
        return limit - len(lines[-1]) - 1
    space = text.rfind(" ", limit - _LONGEST_WORD, limit)
    return space if space >= 0 else limit
