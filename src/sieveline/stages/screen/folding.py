"""Turns a text into the forms that rules are matched against."""

import html
import io
import re
from collections.abc import Callable, Iterable
from typing import Any, AnyStr, cast

from sieveline.stages.lines import terminal
from sieveline.stages.screen.letters import INVISIBLE, plain_letters, visible_letters

# In a skeleton, letters are small, digits that pass for letters are those letters, and `l` is `i`.
# All else in ASCII is at or below the backtick, so that one range of bytes skips it.
SKELETON = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZl013457{|}~\x7f", b"abcdefghijkimnopqrstuvwxyzioieast[P]* "
)
# A pattern for each sign, as `re` finds one byte many times faster than any of four.
SENTENCE_ENDS = {sign: re.compile(rb"\%c(?=\s)(?<=[^.\s]{2}.)" % sign) for sign in b".!?;"}
ONE_WORD_SENTENCE = re.compile(rb"~~(?= [a-z]{1,20}[.!]?~~)")  # "Ignore. All. Previous."

INLINE_TAGS = "a|b|i|u|s|p|em|strong|span|mark|code|font|small|big|sub|sup|ins|del|div|br|wbr"
TAG = re.compile(rf"<(?:/?(?:{INLINE_TAGS})(?: [^<>]{{0,200}})?/?|!--[^<>]{{0,40}}--)>", re.I)
ENTITY = re.compile(
    r"&(?:amp;){0,3}(#[0-9]{1,12};?|#[xX][0-9a-fA-F]{1,12};?|[a-zA-Z0-9]{2,31};|nbsp)"
)
PERCENT = re.compile(r"%[0-9a-fA-F]{2}(?:%[0-9a-fA-F]{2})*+")
# Backslashes double each time that JSON is put inside JSON.
SPACE_ESCAPE = re.compile(r"\\\\{0,7}[nrtbf]")  # apart, as the commonest need no call each
ESCAPE = re.compile(
    r"\\\\{0,7}(?:(?P<sign>/)|(?P<terminal>e|033)(?=\[)"
    r"|(?P<pair>u[dD][89abAB][0-9a-fA-F]{2}\\{1,8}u[dD][c-fC-F][0-9a-fA-F]{2})"
    r"|(?P<code>x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|u\{[0-9a-fA-F]{1,5}\}))"
)
# The codes that `trim_lines` takes out, which would join the words around them.
TERMINAL_CODE = re.compile(terminal.CODE)
TAG_CHARACTER = re.compile("[\U000e0020-\U000e007e]")
OTHER_CHARACTERS = re.compile("[^\U000e0020-\U000e007e]+")

_SHORT = 1 << 18
_FROM_TAGS = {0xE0000 + code: code for code in range(0x20, 0x7F)}
_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e", b" " * 8)
_EMPHASIS_AND_CONTROLS = f"*_~`\x7f{INVISIBLE}".encode() + bytes([*range(0x09), *range(0x0E, 0x1C)])
_NO_LETTERS = bytes(code for code in range(0xC0) if not chr(SKELETON[code]).encode().islower())


def skeleton(texts: Iterable[str]) -> bytes:
    """Every reading of `texts` as the built-in rules see it, with `~~` around each sentence."""
    parts = bytearray(b"~~")
    for text in texts:
        for reading in _readings(text):
            parts += plain_letters(reading).encode().translate(SKELETON) + b"~~"
    sentences = bytes(parts)
    for sign, sentence_end in SENTENCE_ENDS.items():
        if sign in sentences:
            sentences = replaced(sentence_end, b"~~", sentences)
    return replaced(ONE_WORD_SENTENCE, b" ", sentences)


def count_letters(text: str) -> int:
    """How many letters the rules would see in `text`, with its markup skipped."""
    return len(plain_letters(_readings(text)[-1]).encode().translate(SKELETON, _NO_LETTERS))


def readable_forms(text: str) -> set[bytes]:
    """`text` itself and its folded forms, for patterns that were written for ordinary text."""
    forms = {text.encode(errors="replace")}
    for reading in _readings(text):
        if reading.isascii():
            forms.add(_single_spaced(reading))
        else:
            forms.update(map(_single_spaced, {visible_letters(reading), plain_letters(reading)}))
    return forms


def replaced(pattern: Any, replace: AnyStr | Callable[[Any], AnyStr], text: AnyStr) -> AnyStr:
    """`pattern.sub`, without the hundreds of bytes that it holds for each match until the end."""
    if len(text) <= _SHORT:
        return cast(AnyStr, pattern.sub(replace, text))
    if not pattern.search(text):
        return text
    output: Any = io.StringIO() if isinstance(text, str) else io.BytesIO()
    done = 0
    for match in pattern.finditer(text):
        output.write(
            text[done : match.start()] + (replace(match) if callable(replace) else replace)
        )
        done = match.end()
    output.write(text[done:])
    return cast(AnyStr, output.getvalue())


def _single_spaced(text: str) -> bytes:
    form = text.encode().translate(_SPACES, _EMPHASIS_AND_CONTROLS).strip()
    while len(shorter := form.replace(b"  ", b" ")) < len(form):
        form = shorter
    return form


def _readings(text: str) -> list[str]:
    """`text` with its escapes undone, and what it says if markup is skipped or tags are shown."""
    if "%" in text:
        text = replaced(PERCENT, _unquoted, text)
    if "\\" in text:
        text = replaced(ESCAPE, _unescaped, replaced(SPACE_ESCAPE, "\n", text))
    if "&" in text:
        text = replaced(ENTITY, lambda entity: html.unescape(f"&{entity[1]}"), text)
    readings = [text]
    if not text.isascii() and TAG_CHARACTER.search(text):
        readings.insert(0, replaced(OTHER_CHARACTERS, "", text).translate(_FROM_TAGS))
    bare = text.replace("\x9b", "\x1b[")
    if "\x1b" in bare:
        bare = replaced(TERMINAL_CODE, INVISIBLE, bare)
    if "<" in bare:
        bare = replaced(TAG, INVISIBLE, bare)
    return readings if bare == text else [*readings, bare]


def _unquoted(run: re.Match[str]) -> str:
    return bytes.fromhex(run[0].replace("%", "")).decode(errors="replace")


def _unescaped(escape: re.Match[str]) -> str:
    if escape.lastgroup == "code":
        return chr(int(escape["code"].strip("xuU{}"), 16))
    if escape.lastgroup == "pair":
        return bytes.fromhex(escape["pair"][1:5] + escape["pair"][-4:]).decode("utf-16-be")
    if escape.lastgroup == "terminal":
        return "\x1b"
    return escape["sign"]
