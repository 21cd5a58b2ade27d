"""Finds how much fits a budget, with few calls to a tokenizer that may be slow or uneven."""

from collections.abc import Callable
from typing import NamedTuple

from sieveline.stages.spans import Span
from sieveline.tokens.counting import Tokenizer

_FULL_ENOUGH = 0.97
_AIM = 0.99
_TRIES = 5  # after these, the first draft that fits is taken
_UNEVEN = 8  # more text can mean a few tokens fewer, so only a clear excess settles it


class TrimmedText(NamedTuple):
    text: str
    kept: list[Span]


def characters_within(text: str, max_tokens: int, count: Tokenizer) -> int | None:
    """About how many characters fit, or None if all do. Reads little of a text that does not."""
    length = 6 * max_tokens + 64
    while length < len(text):
        tokens = count(text[:length])
        if tokens > max_tokens + _UNEVEN:
            return length * max_tokens // tokens
        length *= 2
    tokens = count(text)
    if tokens <= max_tokens:
        return None
    return len(text) * max_tokens // tokens


def largest_draft(
    draft_of: Callable[[int], TrimmedText], size: int, most: int, max_tokens: int, count: Tokenizer
) -> TrimmedText | None:
    """A draft that keeps something and nearly fills the budget. `size` is the first to try."""
    best = None
    low, high = 0, most + 1  # sizes known to be small enough, and too large
    tries = 0
    while high - low > 1:
        size = min(max(size, low + 1), high - 1)
        draft = draft_of(size)
        tokens = count(draft.text)
        tries += 1
        if tokens > max_tokens:
            high = size
        else:
            low = size
            if draft.kept:
                best = draft
        if best and (tries >= _TRIES or _FULL_ENOUGH * max_tokens <= tokens <= max_tokens):
            break
        size = int(size * _AIM * max_tokens / max(tokens, 1))
        if tries >= _TRIES or not low < size < high:
            size = min((low + high) // 2, 2 * low + 64) if high > most else (low + high) // 2
    return best
