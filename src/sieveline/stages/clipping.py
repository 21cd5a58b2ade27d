"""Cuts one string down to a number of tokens, between graphemes."""

from collections.abc import Callable
from functools import cache
from typing import Any

from sieveline.tokens.counting import CHARS_PER_TOKEN, Tokenizer, estimate

ELLIPSIS = "…"

_FIRST_COMBINING = "\u0300"  # below it, only CR LF joins two characters into one grapheme


def clipper(max_tokens: int, tokenizer: Tokenizer, suffix: str = ELLIPSIS) -> Callable[[Any], Any]:
    """A function that cuts an over-long string, and returns any other value itself."""
    budget = max_tokens - tokenizer(suffix) if suffix else max_tokens
    if budget <= 0:
        budget, suffix = max_tokens, ""
    if tokenizer is estimate:
        return _computed(CHARS_PER_TOKEN * max_tokens, CHARS_PER_TOKEN * budget, suffix)

    def clip(text: Any) -> Any:
        if not isinstance(text, str):
            return text
        too_long = _prefix_over(text, max_tokens, tokenizer)
        if too_long is None:
            return text
        cut = _longest_within(text, budget, tokenizer, *too_long)
        cut = grapheme_start(text, cut)
        while cut and tokenizer(text[:cut] + suffix) > max_tokens:
            cut = grapheme_start(text, cut - 1)
        return text[:cut] + suffix

    return clip


def _computed(longest: int, cut: int, suffix: str) -> Callable[[Any], Any]:
    def clip(text: Any) -> Any:
        if not isinstance(text, str) or len(text) <= longest:
            return text
        if text.isascii() and text[cut] != "\n":
            return text[:cut] + suffix
        return text[: grapheme_start(text, cut)] + suffix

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


def _prefix_over(text: str, cap: int, tokenizer: Tokenizer) -> tuple[int, int] | None:
    """The length and tokens of a prefix that is over the cap, or None if the whole text fits."""
    length = 8 * cap + 64
    while length < len(text):
        # More text can mean a few tokens fewer, so only a clear excess settles it.
        if (tokens := tokenizer(text[:length])) > cap + 8:
            return length, tokens
        length *= 2
    tokens = tokenizer(text)
    return (len(text), tokens) if tokens > cap else None


def _longest_within(text: str, budget: int, tokenizer: Tokenizer, high: int, tokens: int) -> int:
    """Bisects for the longest prefix within `budget`, below the `high` that has `tokens`."""
    low, low_tokens = 0, 0
    interpolate = 2  # tokens grow about evenly with length, so the first guesses land close
    stride = CHARS_PER_TOKEN
    while high - low > 1:
        middle = (low + high) // 2
        if interpolate:
            interpolate -= 1
            share = (budget + 0.5 - low_tokens) / (tokens - low_tokens)
            middle = min(max(low + int(share * (high - low)), low + 1), high - 1)
        elif budget - low_tokens < tokens - budget - 1:
            middle, stride = min(middle, low + stride), stride * 2
        else:
            middle, stride = max(middle, high - stride), stride * 2
        counted = tokenizer(text[:middle])
        if counted <= budget:
            low, low_tokens = middle, counted
        else:
            high, tokens = middle, counted
    return low
