"""NFKC and case folding, in linear time."""

import re
from collections.abc import Callable
from functools import cache
from itertools import chain, groupby
from sys import intern
from unicodedata import combining, is_normalized, normalize

# One of these makes `normalize` 30 times slower, and most Chinese or Thai text has one.
_EVERYDAY_FORMS = [(form, normalize("NFKC", form)) for form in "，：；（）！？％\xa0…ำ"]
_TOO_SHORT_TO_MATTER = 512
_PIECE = 1000  # characters


def fold(text: str) -> str:
    """`normalize("NFKC", text).casefold()`."""
    return text.lower() if text.isascii() else in_pieces(_folded, text)


def normalized(text: str) -> str:
    """`normalize("NFKC", text)`."""
    return in_pieces(_normalized, text)


def in_pieces(change: Callable[[str], str], text: str) -> str:
    """`change(text)`, for a change that never looks across a space.

    One accent would put a whole page on the slow path, where most of its pieces are ASCII.
    """
    if len(text) <= 2 * _PIECE:
        return change(text)
    pieces, start = [], 0
    while (end := text.find(" ", start + _PIECE)) > 0:
        pieces.append(change(text[start:end]))
        start = end
    return "".join([*pieces, change(text[start:])])


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else _normalized(text).casefold()


def _normalized(text: str) -> str:
    if is_normalized("NFKC", text):
        return text
    for form, plain in _EVERYDAY_FORMS:
        if form in text:
            text = text.replace(form, plain)
    if is_normalized("NFKC", text):
        return text
    return normalize("NFC", decomposed(text))  # apart, the slow half can often be skipped


def decomposed(text: str) -> str:
    """`normalize("NFKD", text)`."""
    if len(text) > _TOO_SHORT_TO_MATTER:
        text = _long_run_of_marks().sub(_in_canonical_order, text)
    return normalize("NFKD", text)


@cache
def _long_run_of_marks() -> re.Pattern[str]:
    # The two half-width sound marks count as letters until they are decomposed.
    return re.compile(r"(?:[^\w\x00-\u02ff]|[\uff9e\uff9f]){32,}+")


def _in_canonical_order(run: re.Match[str]) -> str:
    """`normalize` sorts marks by insertion, which is quadratic unless they come sorted."""
    parts = run[0].translate({ord(char): normalize("NFKD", char) for char in {*run[0]}})
    if not any(map(combining, {*parts})):
        return parts
    shared = map(intern, parts)  # or each character would be an object of 80 bytes
    stretches = groupby(shared, lambda character: combining(character) > 0)
    return "".join(chain.from_iterable(sorted(some, key=combining) for _, some in stretches))
