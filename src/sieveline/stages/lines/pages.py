"""Pages through spans of a text, and finds the spans that a reader asks for."""

import re
from collections.abc import Sequence

from sieveline.stages.clipping import clipper
from sieveline.stages.lines.boundaries import head_stop, line_start, line_stop
from sieveline.stages.lines.excerpt import Excerpt, NumberedText, Span, merged
from sieveline.stages.lines.fitting import Draft, largest_draft
from sieveline.tokens.counting import CHARS_PER_TOKEN, Tokenizer

_CONTEXT_LINES = 2
_CONTEXT_CHARACTERS = 400  # on each side of a match, however long the lines are
_BLOCK = 1 << 16  # characters whose lines are counted at once


def page_of(text: str, spans: Sequence[Span], max_tokens: int, count: Tokenizer) -> Excerpt:
    """The leading part of `spans` that fits. `omitted` is the rest of them.

    Gap marks stand for all else in the text, unless the budget is too small for them.
    """
    numbered = NumberedText(text)
    spans = merged(spans)
    if not spans:
        return numbered.excerpt("", [], [])

    def draft_of(size: int) -> Draft:
        kept = _leading(text, spans, size)
        return Draft(numbered.with_gaps(kept), kept)

    most = sum(stop - start for start, stop in spans)
    draft = largest_draft(draft_of, CHARS_PER_TOKEN * max_tokens, most, max_tokens, count)
    sent, kept = draft or _unmarked(text, spans[0], max_tokens, count)
    done = kept[-1][1] if kept else 0
    rest = [(max(start, done), stop) for start, stop in spans if stop > done]
    return numbered.excerpt(sent, kept, rest)


def _leading(text: str, spans: Sequence[Span], size: int) -> list[Span]:
    kept = []
    left = size
    for start, stop in spans:
        if stop - start > left:
            huge = size if kept else min(size, line_stop(text, start) - start)
            kept.append((start, head_stop(text, start, left, huge)))
            break
        kept.append((start, stop))
        left -= stop - start
    return merged(kept)


def _unmarked(text: str, span: Span, max_tokens: int, count: Tokenizer) -> Draft:
    start, stop = span
    sent = clipper(max_tokens, count, suffix="")(text[start:stop]) or text[start]
    if count(sent) > max_tokens:
        return Draft("", [])
    return Draft(sent, [(start, start + len(sent))])


def spans_of_lines(text: str, first: int, last: int) -> list[Span]:
    """Lines `first` to `last`, from 1, or as many of them as there are."""
    first = max(first, 1)
    start = _after_lines(text, 0, first - 1)
    return merged([(start, _after_lines(text, start, last - first + 1))])


def _after_lines(text: str, position: int, lines: int) -> int:
    while position < len(text):
        in_block = text.count("\n", position, position + _BLOCK)
        if in_block >= lines:
            for _ in range(lines):
                position = line_stop(text, position)
            return position
        lines -= in_block
        position += _BLOCK
    return len(text)


def spans_with_words(text: str, words: str) -> list[Span]:
    """The lines that hold `words`, in any letter case, with two lines on each side."""
    phrase = re.compile(r"\s+".join(map(re.escape, words.split())), re.IGNORECASE)
    if not words.strip():
        return []
    return merged(_with_context(text, *match.span()) for match in phrase.finditer(text))


def _with_context(text: str, start: int, stop: int) -> Span:
    start = line_start(text, start)
    stop = line_stop(text, stop - 1)
    for _ in range(_CONTEXT_LINES):
        start = line_start(text, max(start - 1, 0))
        stop = line_stop(text, stop)
    return start, stop
