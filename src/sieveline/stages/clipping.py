"""Cuts strings down to a number of tokens, between graphemes."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from sieveline.tokens import cautious_count
from sieveline.tokens.counting import CHARS_PER_TOKEN, Tokenizer, count_each, estimate
from sieveline.tokens.prefixes import longest_prefix
from sieveline.tokens.vocabularies import Vocabulary

ELLIPSIS = "…"

_FIRST_COMBINING = "\u0300"  # below it, only CR LF joins two characters into one grapheme


def clipper(max_tokens: int, tokenizer: Tokenizer, suffix: str = ELLIPSIS) -> Callable[[Any], Any]:
    """A function that cuts an over-long string, and returns any other value itself."""

    def clip(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if len(value) <= CHARS_PER_TOKEN * max_tokens and tokenizer(value) <= max_tokens:
            return value  # as most do, and a count costs less than a batch of one
        return clip_each([value], max_tokens, tokenizer, suffix)[0]

    return clip


def clip_each(
    texts: list[str], max_tokens: int, tokenizer: Tokenizer, suffix: str = ELLIPSIS
) -> list[str]:
    """Each text itself if it fits, or else a start of it that fits with `suffix` added."""
    budget = max_tokens - tokenizer(suffix) if suffix else max_tokens
    if budget <= 0:
        budget, suffix = max_tokens, ""
    if tokenizer is estimate:
        return _by_length(texts, CHARS_PER_TOKEN * max_tokens, CHARS_PER_TOKEN * budget, suffix)

    lengths = enumerate(_longest_prefixes(texts, max_tokens, budget, tokenizer))
    cuts = {i: grapheme_start(texts[i], length) for i, length in lengths if length is not None}
    clipped = list(texts)
    while cuts:
        for index, cut in cuts.items():
            if cut or not suffix:
                clipped[index] = texts[index][:cut] + suffix
            else:  # the suffix leaves no room for the first grapheme
                [clipped[index]] = clip_each([texts[index]], max_tokens, tokenizer, "")
        # A text and its suffix may count more together than apart.
        counts = count_each([clipped[index] for index in cuts], tokenizer)
        cuts = {
            index: grapheme_start(texts[index], cut - 1)
            for (index, cut), count in zip(cuts.items(), counts, strict=True)
            if cut and count > max_tokens
        }
    return clipped


def _by_length(texts: list[str], longest: int, cut: int, suffix: str) -> list[str]:
    def clip(text: str) -> str:
        if text.isascii() and text[cut] != "\n":
            return text[:cut] + suffix
        end = grapheme_start(text, cut)
        return text[:end] + suffix if end else text[: grapheme_start(text, longest)]

    return [text if len(text) <= longest else clip(text) for text in texts]


def _longest_prefixes(
    texts: list[str], cap: int, budget: int, tokenizer: Tokenizer
) -> Iterator[int | None]:
    """For each text, the length of its longest prefix within `budget`; None if within `cap`."""
    if tokenizer is cautious_count.cautious:
        return cautious_count.longest_prefixes(texts, cap, budget)
    find: Callable[[str, int, int], int | None] = partial(longest_prefix, tokenizer)
    if isinstance(tokenizer, Vocabulary):
        find = tokenizer.longest_prefix

    def reading_little(text: str) -> int | None:
        length = 8 * cap + 64
        while length < len(text):
            # More text can mean a few tokens fewer, so only a clear excess settles it.
            cut = find(text[:length], cap + 8, budget)
            if cut is not None:
                return cut
            length *= 2
        return find(text, cap, budget)

    return map(reading_little, texts)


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
