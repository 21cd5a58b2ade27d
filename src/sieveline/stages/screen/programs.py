"""Compiles patterns with RE2, whose time is linear in the text."""

from collections.abc import Iterable
from typing import Any

# A ceiling, not a reservation. With less, RE2 would keep discarding the automaton that it builds.
_MAX_MEMORY = 64 << 20


def over_bytes(pattern: str) -> Any:
    """A built-in pattern, in which `.` and a class each match one byte."""
    import re2

    return re2.compile(pattern.encode(), _options(by_byte=True))


def over_text(pattern: str) -> Any:
    """A user's pattern, for UTF-8 in any letter case."""
    import re2

    return re2.compile(pattern.encode(), _options(by_byte=False))


def finder(pattern: str) -> Any:
    """Like `over_bytes(pattern).search`, for when only the match's end matters.

    To find a start, RE2 would compile and warm up a second program that runs backwards.
    """
    return over_bytes(f".*?(?:{pattern})").match


def set_of(patterns: Iterable[str], by_byte: bool) -> Any:
    """A program whose `Match` gives the indexes of all the patterns that match, or None."""
    import re2

    program = re2.Set.SearchSet(_options(by_byte))
    for pattern in patterns:
        program.Add(pattern.encode())
    program.Compile()
    return program


def _options(by_byte: bool) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _MAX_MEMORY
    options.case_sensitive = options.dot_nl = by_byte
    if by_byte:
        options.encoding = re2.Options.Encoding.LATIN1
    return options
