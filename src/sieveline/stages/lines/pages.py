"""Pages through spans of a text, and finds the spans that a reader asks for."""

import re
from collections.abc import Sequence
from functools import partial

from sieveline.stages.clipping import clipper
from sieveline.stages.lines.boundaries import ORDINARY_LINE, head_stop, line_stop, with_context
from sieveline.stages.lines.excerpt import Excerpt, NumberedText, fewest_spans, with_line_feeds
from sieveline.stages.lines.fitting import TrimmedText, largest_draft
from sieveline.stages.lines.kinds import display_for, kind_of
from sieveline.stages.lines.terminal import COLOUR
from sieveline.stages.spans import Span
from sieveline.tokens.counting import CHARS_PER_TOKEN, Tokenizer

_CONTEXT_LINES = 2
_BLOCK = 1 << 16  # characters whose lines are counted at once


def page_of(text: str, spans: Sequence[Span], max_tokens: int, count: Tokenizer) -> Excerpt:
    """The leading part of `spans` that fits. `omitted` is the rest of them.

    Gap marks stand for all else in the text, unless the budget is too small for them.
    """
    numbered = NumberedText(text)
    spans = fewest_spans(spans)
    if not spans:
        return numbered.excerpt("", [], [])
    display = display_for(numbered.text, kind_of(numbered.text))

    def draft_of(size: int, shortest_split: int = 0) -> TrimmedText:
        kept = _leading(numbered.text, spans, size, shortest_split)
        return TrimmedText(numbered.with_gaps(kept, display), kept)

    most = sum(stop - start for start, stop in spans)
    size = CHARS_PER_TOKEN * max_tokens
    in_whole_lines = partial(draft_of, shortest_split=ORDINARY_LINE)
    draft = largest_draft(in_whole_lines, size, most, max_tokens, count)
    draft = draft or largest_draft(draft_of, size, most, max_tokens, count)
    sent, kept = draft or _unmarked(text, spans[0], max_tokens, count)
    done = kept[-1][1] if kept else 0
    rest = [(max(start, done), stop) for start, stop in spans if stop > done]
    return numbered.excerpt(sent, kept, rest)


def _leading(text: str, spans: Sequence[Span], size: int, shortest_split: int) -> list[Span]:
    kept: list[Span] = []
    left = size
    for start, stop in spans:
        if stop - start > left:
            kept.append((start, head_stop(text, start, left, max(size, shortest_split))))
            break
        kept.append((start, stop))
        left -= stop - start
    return fewest_spans(kept)


def _unmarked(text: str, span: Span, max_tokens: int, count: Tokenizer) -> TrimmedText:
    start, stop = span
    sent = clipper(max_tokens, count, suffix="")(text[start:stop]) or text[start]
    if count(sent) > max_tokens:
        return TrimmedText("", [])
    return TrimmedText(sent, [(start, start + len(sent))])


def spans_of_lines(text: str, first: int, last: int) -> list[Span]:
    """Lines `first` to `last`, from 1, or as many of them as there are."""
    text, first = with_line_feeds(text), max(first, 1)
    start = _after_lines(text, 0, first - 1)
    return fewest_spans([(start, _after_lines(text, start, last - first + 1))])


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
    """The lines that hold `words`, in any letter case, with two lines on each side.

    Colour codes may lie within them.
    If the words are nowhere in a row, the lines that hold all of them in any order are taken.
    """
    text = with_line_feeds(text)
    colours = f"(?:{COLOUR})*+" if "\x1b" in text else ""
    terms = [colours.join(map(re.escape, word)) for word in words.split()]
    if not terms:
        return []
    space = rf"(?:{colours}\s)++{colours}"
    found = _around_matches(text, re.compile(space.join(terms), re.IGNORECASE), [])
    if found or len(terms) == 1:
        return found
    longest, *others = [
        re.compile(term, re.IGNORECASE) for term in sorted(terms, key=len, reverse=True)
    ]
    return _around_matches(text, longest, others)


def _around_matches(
    text: str, pattern: re.Pattern[str], also: Sequence[re.Pattern[str]]
) -> list[Span]:
    found: list[Span] = []
    for match in pattern.finditer(text):
        line = with_context(text, match.span(), lines=0) if also else match.span()
        if all(other.search(text, *line) for other in also):
            found[-1:] = fewest_spans(
                [*found[-1:], with_context(text, match.span(), _CONTEXT_LINES)]
            )
    return fewest_spans(found)
