"""Splits folded text into terms: words, and pairs of characters in scripts without spaces."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import filterfalse
from operator import add, itemgetter
from unicodedata import category

_SPACELESS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar, Khmer
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"  # iteration marks, kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han
)
# Latin, Greek, Cyrillic and Arabic.
_COMMON_LETTERS = "À-ÖØ-öø-ıŞşȘ-țƠơƯưẠ-ỹΑ-ΡΣ-ώЀ-ҁ\u0621-\u064a"
_BLOCK = 1 << 16
_MOST_PASSES = 64

# For `bytes.translate`: a space for anything in ASCII but a letter or digit.
_ASCII_BLANKS = bytes(code if chr(code).isalnum() or code > 127 else 32 for code in range(256))
ASCII_FOLDING = _ASCII_BLANKS.lower()
_ASCII_SHAPES = bytes(code if code == 32 else ord("x") for code in _ASCII_BLANKS)


@cache
def _spaceless_runs() -> re.Pattern[str]:
    # A search is fastest for a pattern that starts with one plain range.
    return re.compile(f"([^\0-\u0dff](?<=[{_SPACELESS}])[{_SPACELESS}]*)")


@cache
def _rare_character() -> re.Pattern[str]:
    # A range is tested faster than `\w`, and takes in the marks of Hindi and Thai.
    return re.compile(rf"[^ a-zA-Z{_COMMON_LETTERS}\u0900-\u0963\u0e01-\u0e3a\u0e40-\u0e4e\w]")


@cache
def _block() -> re.Pattern[str]:
    return re.compile(
        f"(?s).{{1,{_BLOCK}}}(?:(?<=[{_SPACELESS}])[{_SPACELESS}]*|[^ {_SPACELESS}]*)"
    )


def is_spaceless(term: str) -> bool:
    """Whether `term` starts in a script that is written without spaces."""
    return term >= _SPACELESS[0] and _spaceless_runs().match(term) is not None


def is_letter(character: str) -> bool:
    """Whether a term may hold it: a letter, a digit or a combining mark."""
    # Variation selectors and keycaps are marks, but they belong to an emoji or a glyph.
    if "\ufe00" <= character <= "\ufe0f" or character >= "\U000e0100":
        return False
    return character.isalnum() or category(character) in ("Mn", "Mc")


def distinct(pattern: re.Pattern[str], text: str) -> set[str]:
    """`set(pattern.findall(text))`, without the list."""
    return {*map(itemgetter(0), pattern.finditer(text))}


def blanked(text: str) -> str:
    """`text` with a space for each character that is in no term, so that offsets hold."""
    data = text.encode("utf-8", "surrogatepass").translate(_ASCII_BLANKS)
    text = data.decode("utf-8", "surrogatepass")
    if text.isascii():
        return text
    others = list(filterfalse(is_letter, distinct(_rare_character(), text)))
    if len(others) > _MOST_PASSES:
        return text.translate(dict.fromkeys(map(ord, others), " "))
    for other in others:
        text = text.replace(other, " ")
    return text


def spaced_out(text: str) -> str:
    """`blanked`, with spaces around each run in a script without spaces."""
    text = blanked(text)
    if text.isascii():
        return text
    return "".join([" ".join(_spaceless_runs().split(block)) for block in blocks(text)])


def blocks(text: str) -> Iterable[str]:
    """Blanked text in parts that split no run, since a list of words is many times its size."""
    return (text,) if len(text) <= _BLOCK else map(itemgetter(0), _block().finditer(text))


def terms_of(text: str) -> list[str]:
    """The terms of `text`, in order.

    >>> terms_of("max_pool 数据库")
    ['max', 'pool', '数据', '据库']
    """
    runs = spaced_out(text).split()
    if text.isascii() or not _spaceless_runs().search(text):
        return runs
    terms: list[str] = []
    for run in runs:
        terms += map(add, run, run[1:]) if len(run) > 1 and is_spaceless(run) else (run,)
    return terms


def count_terms(text: str) -> int:
    """`len(terms_of(text))`."""
    if text.isascii():
        return _count_runs(text)
    total = 0
    for parts in map(_spaceless_runs().split, blocks(blanked(text))):
        words, runs = " ".join(parts[::2]), parts[1::2]
        total += _count_runs(words) + sum([len(run) - 1 or 1 for run in runs])
    return total


def _count_runs(text: str) -> int:
    return f" {text}".encode().translate(_ASCII_SHAPES).count(b" x")
