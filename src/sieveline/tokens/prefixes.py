"""Searches for the longest prefix within a budget, with any tokenizer."""

from sieveline.tokens.counting import CHARS_PER_TOKEN, Tokenizer


def longest_prefix(tokenizer: Tokenizer, text: str, cap: int, budget: int) -> int | None:
    """The length of the longest prefix within `budget`, or None if `text` is within `cap`."""
    tokens = tokenizer(text)
    return bisected(text, tokens, budget, tokenizer) if tokens > cap else None


def bisected(text: str, tokens: int, budget: int, tokenizer: Tokenizer, guess: int = -1) -> int:
    """`text` has `tokens`, which is over `budget`. A right `guess` costs two counts."""
    low, low_tokens, high = 0, 0, len(text)
    guesses = [guess + 1, guess]
    interpolate = 2  # tokens grow about evenly with length, so the first tries land close
    stride = CHARS_PER_TOKEN
    while high - low > 1:
        middle = (low + high) // 2
        if guesses:
            if not low < (middle := guesses.pop()) < high:
                continue
        elif interpolate:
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
