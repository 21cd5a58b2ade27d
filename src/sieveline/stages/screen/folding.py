"""Turns a text into the forms that rules are matched against."""

import html
import re
from collections.abc import Callable
from urllib.parse import unquote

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
ESCAPE = re.compile(r"\\(?:[nrt]|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4}))")
TAG_CHARACTERS = re.compile("[\U000e0020-\U000e007e]+")

_FROM_TAGS = {0xE0000 + code: code for code in range(0x20, 0x7F)}
_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_EMPHASIS = f"*_~`\0{INVISIBLE}".encode()


def skeleton(text: str) -> bytes:
    """Every reading of `text` as the built-in rules see it, with `~~` around each sentence."""
    parts = [plain_letters(reading).encode().translate(SKELETON) for reading in _readings(text)]
    return ONE_WORD_SENTENCE.sub(b" ", SENTENCE_END.sub(b"~~", b"~~".join([b"", *parts, b""])))


def readable_forms(text: str) -> set[bytes]:
    """`text` itself and its folded forms, for patterns that were written for ordinary text."""
    forms = {text.encode(errors="replace")}
    folds: tuple[Callable[[str], str], ...] = (visible_letters, plain_letters)
    for reading in _readings(text):
        for folded in {fold(reading) for fold in folds}:
            form = folded.encode().translate(_SPACES, _EMPHASIS)
            forms.add(b" ".join(form.split()) if b"  " in form else form.strip())
    return forms


def _readings(text: str) -> list[str]:
    """`text` with its escapes undone, and what it says if markup is skipped or tags are shown."""
    if "%" in text:
        text = unquote(text)
    if "\\" in text:
        text = ESCAPE.sub(_unescaped, text)
    if "&" in text:
        text = ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text)
    readings = [text]
    if not text.isascii() and (tags := TAG_CHARACTERS.findall(text)):
        readings.insert(0, "".join(tags).translate(_FROM_TAGS))
    if "<" in text and (bare := TAG.sub(INVISIBLE, text)) != text:
        readings.append(bare)
    return readings


def _unescaped(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2]
    return chr(int(digits, 16)) if digits else "\n"
