"""Text as its reader sees it, without terminal codes and JSON escapes, and the way back."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import accumulate

_AFTER_ESCAPE = rb"(?:\[[0-9;:?]{0,32}+[A-Za-z]|\(B)"
_CODE = re.compile(rb"(\x1b" + _AFTER_ESCAPE + rb")")
# JSON inside a string has its backslashes doubled, once for each level.
_SPELLED_CODE = rb"\\\\{0,7}+(?:u001[bB]|x1[bB]|033|e)" + _AFTER_ESCAPE
_ESCAPE = re.compile(
    rb"(\\\\{0,7}+(?:(?:u001[bB]|x1[bB]|033|e)%b|u[0-9a-fA-F]{4}|/))" % _AFTER_ESCAPE
)
ANY_CODE = re.compile((rb"\x1b" + _AFTER_ESCAPE + b"|" + _SPELLED_CODE).decode())
CHECKS = (_CODE, _ESCAPE)

# Syntax, or (in the group) what matches one character.
_PART_OF_PATTERN = re.compile(
    r"\(\?i?:|[()|*+?]|\{[\d,]+\}|\\[bB]|(\[(?:\\.|[^\]\\])+\]|\\x\{\w+\}|\\.|.)"
)
# What stays an escape, since it would otherwise end a string or a line.
_SHORT_ESCAPES = {'"': b'"', "\n": b"n", "\r": b"r", "\t": b"t"}


def with_escapes_decoded(text: bytes) -> bytes:
    if b"\\" not in text:
        return text
    return _ESCAPE.sub(lambda found: _decoded(found[0], b""), text)


def across_codes(pattern: str) -> str:
    """An RE2 pattern that also matches with terminal codes between any two of its characters.

    Searching with it is three times as fast as taking the codes out first.
    """

    def with_codes(part: re.Match[str]) -> str:
        return rf"(?:{part[1]}(?:\x1b[\[(][0-?]*[A-Za-z])*)" if part[1] else part[0]

    return _PART_OF_PATTERN.sub(with_codes, pattern)


class Unescaped:
    """`text` is the original with each terminal code replaced by `code`, and escapes decoded."""

    def __init__(self, original: bytes, code: bytes = b"") -> None:
        self.text = original
        self._passes: list[_Substitution] = []
        if b"\x1b" in original:
            self._substitute(_CODE, code)
        if b"\\" in original:
            self._substitute(_ESCAPE, lambda found: _decoded(found[0], code))

    @property
    def is_original(self) -> bool:
        return not self._passes

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """Never splits an escape, and leaves out the codes at either end."""
        for substitution in reversed(self._passes):
            start, end = substitution.original_span(start, end)
        return start, end

    def _substitute(self, pattern: re.Pattern[bytes], replacement: "Replacement") -> None:
        text, count = pattern.subn(replacement, self.text)
        if count:
            self._passes.append(_Substitution(self.text, pattern, replacement))
            self.text = text


Replacement = bytes | Callable[[re.Match[bytes]], bytes]


class _Substitution:
    """Offsets are worked out only when something is found, which is rare."""

    def __init__(self, before: bytes, pattern: re.Pattern[bytes], replacement: Replacement) -> None:
        self._before, self._pattern, self._replacement = before, pattern, replacement

    @cached_property
    def _offsets(self) -> tuple[list[int], list[int]]:
        """Where each part starts, before and after. Text that was kept is in the even parts."""
        lengths = list(map(len, self._pattern.split(self._before)))
        before = list(accumulate(lengths, initial=0))
        if isinstance(self._replacement, bytes):
            lengths[1::2] = [len(self._replacement)] * (len(lengths) // 2)
        else:
            lengths[1::2] = map(len, map(self._replacement, self._pattern.finditer(self._before)))
        return before, list(accumulate(lengths, initial=0))

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        before, after = self._offsets
        first = bisect_right(after, start) - 1
        last = bisect_left(after, end) - 1
        # Odd pieces are codes and escapes, which are taken whole.
        if first % 2:
            start = before[first]
        else:
            start += before[first] - after[first]
        if last % 2:
            end = before[last + 1]
        else:
            end += before[last] - after[last]
        return start, end


@lru_cache(maxsize=8192)
def _decoded(escape: bytes, code: bytes) -> bytes:
    body = escape.lstrip(b"\\")
    if body == b"/":
        return body
    if not body.startswith(b"u") or len(body) > len(b"uXXXX"):
        return code
    character = chr(int(body[1:], 16))
    if character in _SHORT_ESCAPES:
        return escape.removesuffix(body) + _SHORT_ESCAPES[character]
    if character < " " or character == "\\":
        return escape
    return character.encode(errors="replace")  # half an emoji is "?"
