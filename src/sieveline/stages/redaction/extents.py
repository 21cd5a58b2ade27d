"""Where a value ends. In JSON that is never past the end of its string, at any level."""

import re

from sieveline.stages.redaction.labels import LONGEST_JUDGED

OPENING_QUOTE = re.compile(rb"(\\*+)([\"'])")
WORD = re.compile(rb"[^\s\0\xff]*+")
# Inside other text, a value also ends at an escaped line break, a closing quote or the next pair.
INNER_WORD = re.compile(
    rb"(?:[^\s\0\xff\\\"'`;&,)\]}<]++"
    rb"|\\++(?![nrt\"']|u0000)"
    rb"|\\*+[\"'`](?![\s\\\"',:;.)\]}>\xff]|\Z)"
    rb"|[;,](?![\s\\\"'\xff]|\Z|[\w. -]{1,32}=)"
    rb"|&(?!&?\s|[\w.-]{1,32}=|amp;)"
    rb"|[)\]}]++(?=[\w!@#$%^*+=~-])"
    rb"|<(?!/))*+"
)
# A variable that starts a line inside a JSON string runs to the next escaped line break.
ESCAPED_WORD = re.compile(rb"(?:[^\s\0\xff\\\"]++|\\++(?![nrt\"])|\\++\"(?![,:\]}\\]))*+")

_QUOTE_OR_LINE_END = re.compile(rb"(?<!\\)(\\*+)([\"'\r\n\xff]|\Z)")
_AFTER_JSON_STRING = (b",", b":", b"]", b"}", b"\n")
_ENDS_LINE = re.compile(rb"[ \t]*(?:[\r\n\xff#]|\\+[nr]|\\*\"|\Z)")
_ENDS_REAL_LINE = re.compile(rb"[ \t]*(?:[\r\n\xff#]|\Z)")
CHECKS = (WORD, INNER_WORD, ESCAPED_WORD, _ENDS_LINE, _ENDS_REAL_LINE)


def end_of(word: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = word.match(text, start)
    return found.end() if found else start


def judged_end(word: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = word.match(text, start, start + LONGEST_JUDGED)
    return found.end() if found else start


def judged(text: bytes, start: int, end: int) -> str:
    return text[start : min(end, start + LONGEST_JUDGED)].decode(errors="replace")


def ends_line(text: bytes, position: int) -> bool:
    return bool(_ENDS_LINE.match(text, position))


def ends_real_line(text: bytes, position: int) -> bool:
    """Unlike `ends_line`, it takes no line inside a JSON string."""
    return bool(_ENDS_REAL_LINE.match(text, position))


def closing_quote(text: bytes, opening: re.Match[bytes]) -> int:
    """Where a quoted value ends. Each level of JSON doubles the backslashes and adds one."""
    depth = len(opening[1])
    for found in _QUOTE_OR_LINE_END.finditer(text, opening.end()):
        backslashes = len(found[1]) % (2 * depth + 2)
        if found[2] == opening[2] and backslashes == depth:
            return found.start(2) - depth
        if found[2] == b'"':
            ends_outer_string = backslashes != 2 * depth + 1
            if opening[2] == b"'":  # it may hold a double quote
                ends_outer_string = text.startswith(_AFTER_JSON_STRING, found.end())
            if ends_outer_string:
                return found.start()
        elif found[2] != b"'":
            return found.start()
    return len(text)
