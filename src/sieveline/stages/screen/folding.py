"""Turns a text into the forms that rules are matched against."""

import html
import io
import re
from collections.abc import Callable, Iterable
from typing import Any, AnyStr

from sieveline.stages.screen.letters import INVISIBLE, plain_letters, visible_letters

# In a skeleton, letters are small, digits that pass for letters are those letters, and `l` is `i`.
# All else in ASCII is at or below the backtick, so that one range of bytes skips it.
SKELETON = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZl013457{|}~\x7f", b"abcdefghijkimnopqrstuvwxyzioieast[P]* "
)
SENTENCE_END = re.compile(rb"[.!?;](?<=[^.\s]{2}.)(?=\s)")
ONE_WORD_SENTENCE = re.compile(rb"~~(?= [a-z]{1,20}[.!]?~~)")  # "Ignore. All. Previous."

INLINE_TAGS = "a|b|i|u|s|p|em|strong|span|mark|code|font|small|big|sub|sup|ins|del|div|br|wbr"
TAG = re.compile(rf"<(?:/?(?:{INLINE_TAGS})(?: [^<>]{{0,200}})?/?|!--[^<>]{{0,40}}--)>", re.I)
ENTITY = re.compile(
    r"&(?:amp;){0,3}(#[0-9]{1,12};?|#[xX][0-9a-fA-F]{1,12};?|[a-zA-Z0-9]{2,31};|nbsp)"
)
PERCENT = re.compile(r"%[0-9a-fA-F]{2}(?:%[0-9a-fA-F]{2})*+")
ESCAPE = re.compile(r"\\(?:[nrt]|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4}))")
TAG_CHARACTER = re.compile("[\U000e0020-\U000e007e]")
OTHER_CHARACTERS = re.compile("[^\U000e0020-\U000e007e]+")

_FROM_TAGS = {0xE0000 + code: code for code in range(0x20, 0x7F)}
_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e", b" " * 8)
_EMPHASIS_AND_CONTROLS = f"*_~`\x7f{INVISIBLE}".encode() + bytes([*range(0x09), *range(0x0E, 0x1C)])


def skeleton(texts: Iterable[str]) -> bytes:
    """Every reading of `texts` as the built-in rules see it, with `~~` around each sentence."""
    parts = bytearray(b"~~")
    for text in texts:
        for reading in _readings(text):
            parts += plain_letters(reading).encode().translate(SKELETON) + b"~~"
    sentences = replaced(SENTENCE_END, lambda _: b"~~", bytes(parts))
    return replaced(ONE_WORD_SENTENCE, lambda _: b" ", sentences)


def readable_forms(text: str) -> set[bytes]:
    """`text` itself and its folded forms, for patterns that were written for ordinary text."""
    forms = {text.encode(errors="replace")}
    for reading in _readings(text):
        if reading.isascii():
            forms.add(_single_spaced(reading))
        else:
            forms.update(map(_single_spaced, {visible_letters(reading), plain_letters(reading)}))
    return forms


def replaced(pattern: Any, replace: Callable[[Any], AnyStr], text: AnyStr) -> AnyStr:
    """`pattern.sub`, without the hundreds of bytes that it holds for each match until the end."""
    if not pattern.search(text):
        return text
    output: Any = io.StringIO() if isinstance(text, str) else io.BytesIO()
    done = 0
    for match in pattern.finditer(text):
        output.write(text[done : match.start()] + replace(match))
        done = match.end()
    output.write(text[done:])
    result: AnyStr = output.getvalue()
    return result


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
        text = replaced(ESCAPE, _unescaped, text)
    if "&" in text:
        text = replaced(ENTITY, lambda entity: html.unescape(f"&{entity[1]}"), text)
    readings = [text]
    if not text.isascii() and TAG_CHARACTER.search(text):
        readings.insert(0, replaced(OTHER_CHARACTERS, lambda _: "", text).translate(_FROM_TAGS))
    if "<" in text and (bare := replaced(TAG, lambda _: INVISIBLE, text)) != text:
        readings.append(bare)
    return readings


def _unquoted(run: re.Match[str]) -> str:
    return bytes.fromhex(run[0].replace("%", "")).decode(errors="replace")


def _unescaped(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2]
    return chr(int(digits, 16)) if digits else "\n"
