"""Cuts one string down to a number of tokens, between graphemes."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from sieveline.tokens import cautious_count
from sieveline.tokens.counting import CHARS_PER_TOKEN, Tokenizer, estimate
from sieveline.tokens.prefixes import longest_prefix
from sieveline.tokens.vocabularies import Vocabulary

ELLIPSIS = "…"

_FIRST_COMBINING = "\u0300"  # below it, only CR LF joins two characters into one grapheme


def clipper(max_tokens: int, tokenizer: Tokenizer, suffix: str = ELLIPSIS) -> Callable[[Any], Any]:
    """A function that cuts an over-long string, and returns any other value itself."""
    budget = max_tokens - tokenizer(suffix) if suffix else max_tokens
    if budget <= 0:
        budget, suffix = max_tokens, ""
    if tokenizer is estimate:
        return _computed(CHARS_PER_TOKEN * max_tokens, CHARS_PER_TOKEN * budget, suffix)
    find = _prefix_finder(tokenizer)

    def clip(text: Any) -> Any:
        if not isinstance(text, str):
            return text
        cut, length = None, 8 * max_tokens + 64
        while cut is None and length < len(text):
            # More text can mean a few tokens fewer, so only a clear excess settles it.
            cut = find(text[:length], max_tokens + 8, budget)
            length *= 2
        if cut is None and (cut := find(text, max_tokens, budget)) is None:
            return text
        cut = grapheme_start(text, cut)
        while cut and tokenizer(text[:cut] + suffix) > max_tokens:
            cut = grapheme_start(text, cut - 1)
        if suffix and not cut:  # it leaves no room for the first grapheme
            return clipper(max_tokens, tokenizer, "")(text)
        return text[:cut] + suffix

    return clip


def _computed(longest: int, cut: int, suffix: str) -> Callable[[Any], Any]:
    def clip(text: Any) -> Any:
        if not isinstance(text, str) or len(text) <= longest:
            return text
        if text.isascii() and text[cut] != "\n":
            return text[:cut] + suffix
        end = grapheme_start(text, cut)
        return text[:end] + suffix if end else text[: grapheme_start(text, longest)]

    return clip


def grapheme_start(text: str, cut: int) -> int:
    """The nearest place at or before `cut` that does not split a grapheme."""
    while cut:
        before, after = text[cut - 1], text[cut]
        if before < _FIRST_COMBINING and after < _FIRST_COMBINING and after != "\n":
            break
        if _grapheme().match(text, cut - 1, cut + 1).end() == cut:
            break
        cut -= 1
    return cut


@cache
def _grapheme() -> Any:
    import regex

    return regex.compile(r"\X")


def _prefix_finder(tokenizer: Tokenizer) -> Callable[[str, int, int], int | None]:
    if tokenizer is cautious_count.cautious:
        return cautious_count.longest_prefix
    if isinstance(tokenizer, Vocabulary):
        return tokenizer.longest_prefix
    return partial(longest_prefix, tokenizer)
