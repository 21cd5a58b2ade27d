"""Tells what kind of text a tool returned, from samples of it."""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import Any

from sieveline.stages.lines import line_forms as forms
from sieveline.stages.lines.diffs import OPENING
from sieveline.stages.lines.terminal import as_displayed


class TextKind(Enum):
    LOG = auto()
    DOCUMENT = auto()  # a source file, a page, prose, or anything unknown that tells of no failure
    UNSURE = auto()  # tells of a failure, and may be a log or a document
    DIFF = auto()
    TABLE = auto()  # also JSON, and anything on one or two lines
    SNAPSHOT = auto()


_END_SAMPLE = 1_500  # characters from the start, and from the end
_INNER_SAMPLES = 8
_INNER_SAMPLE = 600
_LONGEST_LINE = 200  # only the ends of a longer one are read, which bounds the cost of a pattern
_LAST_LINES = 6
_TITLE_LINES = 6  # a table's header is among the first lines
_SEARCHED = 1 << 20  # characters searched for a failure at a time

_NUMBER = re.compile(r"\d+")
_LOGGED = f"{forms.FAILURE}|{forms.ROUTINE}"


def kind_of(text: str) -> TextKind:
    if not _has_three_lines(text):
        return TextKind.TABLE
    opening = text[:OPENING]
    if _opens_as_diff(opening) and not _share(forms.VERDICT, _lines(text[-300:])[-1:]):
        return TextKind.DIFF
    sample = _sample(text)
    if "\n\x1b[" in sample or "\r\x1b[" in sample:
        return TextKind.LOG
    lines = _lines(sample)
    if _share(forms.JSON_ENTRY, opening.split("\n", _TITLE_LINES)[:_TITLE_LINES]) >= 0.5:
        return TextKind.LOG
    if _share(forms.VERDICT, lines[-_LAST_LINES:]):
        return TextKind.LOG
    if re.search(forms.DIFF_HEADER, opening) and _share(forms.DIFF_LINE, lines) > 0.7:
        return TextKind.DIFF
    if _share(forms.TREE_LINE, lines) > 0.3:
        return TextKind.SNAPSHOT
    if _is_table(lines):
        return TextKind.TABLE
    return _log_or_document(text, lines, is_coloured="\x1b[" in sample)


def display_for(text: str, kind: TextKind) -> Callable[[str], str]:
    """How parts of `text` are shown once it is cut. In a file, every character may matter."""
    if kind in (TextKind.LOG, TextKind.UNSURE) or text.startswith("\x1b["):
        return as_displayed
    return str


def _has_three_lines(text: str) -> bool:
    second_break = text.find("\n", text.find("\n") + 1)
    return 0 <= second_break < len(text) - 1


def _opens_as_diff(opening: str) -> bool:
    first_words = as_displayed(opening[:40]).lstrip()
    return first_words.startswith(("diff --git ", "commit ")) and "diff --git " in opening


def _sample(text: str) -> str:
    """Both ends, and whole lines from places between them."""
    if len(text) <= 2 * _END_SAMPLE + _INNER_SAMPLES * _INNER_SAMPLE:
        return text
    step = (len(text) - 2 * _END_SAMPLE) // _INNER_SAMPLES
    starts = range(_END_SAMPLE, _END_SAMPLE + _INNER_SAMPLES * step, step)
    inner = [text[start : start + _INNER_SAMPLE].partition("\n")[2] for start in starts]
    whole_lines = [piece.rpartition("\n")[0] for piece in inner]
    return "\n".join([text[:_END_SAMPLE], *whole_lines, text[-_END_SAMPLE:]])


def _lines(sample: str) -> list[str]:
    lines = [line.rstrip() for line in as_displayed(sample).removeprefix("\ufeff").split("\n")]
    half = _LONGEST_LINE // 2
    return [line[:half] + line[half:][-half:] for line in lines if line]


def _is_table(lines: list[str]) -> bool:
    if len(lines) < 2:
        return False
    if lines[0] in ("[", "{") and lines[-1] in ("]", "}"):
        return True
    for number, header in enumerate(lines[:_TITLE_LINES]):
        if _share(_LOGGED, [header]):
            return False
        # Under a title, one separator in a line is too little to go by.
        if _heads_rows(header, lines[number:], least_separators=2 if number else 1):
            return True
    return False


def _heads_rows(header: str, lines: list[str], least_separators: int) -> bool:
    for separator in ",\t|;":
        separators = min(header.count(separator), 3)
        if separators >= least_separators:
            rows = sum(line.count(separator) >= separators for line in lines)
            if rows > 0.85 * len(lines):
                return True
    return False


def _log_or_document(text: str, lines: list[str], is_coloured: bool) -> TextKind:
    logged = _share(_LOGGED, lines)
    written = _share(forms.WRITTEN, lines)
    if logged > min(max(written, 0.1), 0.5):
        return TextKind.LOG
    if logged > 0.03 and _share(forms.FAILURE, lines[-_LAST_LINES:]):
        return TextKind.LOG
    at_work = logged + _share(forms.PROGRESS, lines)
    if written <= 0.2 and (is_coloured or at_work > max(2 * written, 0.2)):
        return TextKind.LOG
    if written > 0.3 + at_work or (written > 0.1 and _is_marked_up(text)):
        return TextKind.DOCUMENT
    if _is_anywhere(f"(?m)^(?:{forms.FAILURE})", text):
        return TextKind.LOG if written <= 0.1 else TextKind.UNSURE
    patterns = {_NUMBER.sub("", line) for line in lines}
    if written <= 0.1 and len(patterns) < len(lines) / 5 and _is_anywhere(forms.TROUBLE, text):
        return TextKind.LOG
    may_be_log = written <= 0.05 + 1.5 * at_work and not _is_marked_up(text)
    if may_be_log and _is_anywhere(forms.COMPLAINT, text):
        return TextKind.UNSURE
    return TextKind.DOCUMENT


def _is_marked_up(text: str) -> bool:
    """A page or a script may quote a failure."""
    return bool(re.match(forms.MARKUP, text)) or "\n```" in text or "\n\n.. " in text


def _is_anywhere(pattern: str, text: str) -> bool:
    blocks = (text[start : start + _SEARCHED] for start in range(0, len(text), _SEARCHED))
    search = _in_linear_time(pattern).search
    return any(search(block.encode("utf-8", "replace").replace(b"\r", b"")) for block in blocks)


@cache
def _in_linear_time(pattern: str) -> Any:
    import re2

    return re2.compile(pattern.encode())


def _share(pattern: str, lines: list[str]) -> float:
    matches = map(re.compile(pattern).match, lines)
    return sum(map(bool, matches)) / max(len(lines), 1)
