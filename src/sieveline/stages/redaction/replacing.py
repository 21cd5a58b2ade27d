"""Writes marks in place of secrets, and keeps the colours and line numbers of what follows."""

import io
import re
from collections.abc import Iterable
from typing import NamedTuple

from sieveline.stages import marks
from sieveline.stages.redaction.search import Span
from sieveline.stages.redaction.unescaping import ANY_CODE

_LINE_END = re.compile(r"\r?\n")
_TEXT = re.compile(r"\S")
_COPIED_AT_ONCE = 1 << 20  # characters


class Redacted(NamedTuple):
    text: str
    kinds: dict[str, int]  # how many replacements of each


def replaced(text: str, spans: Iterable[Span]) -> Redacted | None:
    """`spans` are in order. Lines that went with a secret come back, empty, after its last line."""
    output = io.StringIO(newline="")
    kinds: dict[str, int] = {}
    done = lost_lines = 0
    for start, end, kind, quote in spans:
        if start < done:  # a long text's next window saw more of the last secret
            done = max(done, end)
            continue
        lost_lines = _copy(text, done, start, lost_lines, output)
        secret = text[start:end]
        output.write(quote + marks.redaction(kind) + quote)
        if "\x1b" in secret or "\\" in secret:
            output.writelines(ANY_CODE.findall(secret))
        kinds[kind] = kinds.get(kind, 0) + 1
        lost_lines += secret.count("\n")
        done = end
    if not kinds:
        return None
    _copy(text, done, len(text), lost_lines, output)
    return Redacted(output.getvalue(), kinds)


def _copy(text: str, start: int, end: int, lost_lines: int, output: io.StringIO) -> int:
    """Returns how many lines are still to be made up for."""
    line_end = _LINE_END.search(text, start, end) if lost_lines else None
    if line_end and _TEXT.search(
        text, line_end.end()
    ):  # otherwise no line follows that could shift
        output.write(text[start : line_end.start()] + line_end[0] * lost_lines)
        start, lost_lines = line_end.start(), 0
    for position in range(start, end, _COPIED_AT_ONCE):
        output.write(text[position : min(position + _COPIED_AT_ONCE, end)])
    return lost_lines
