"""What a detector is, and what it finds."""

from collections.abc import Callable
from typing import NamedTuple


class SecretSpan(NamedTuple):
    start: int
    end: int
    quote: str = ""  # goes around the mark, where that replaces a bare value in JSON


class Detector(NamedTuple):
    kind: str
    pattern: str  # for RE2; its first group is the candidate
    hint: str  # a smaller pattern, found wherever `pattern` is
    # Takes the text and a candidate's span. Returns the secret, or None if there is none.
    confirm: Callable[[bytes, int, int], SecretSpan | None] | None = None
    overlaps: bool = False  # a candidate may start inside a rejected one
    starts_word: bool = False  # so a terminal code before it must count as a space
