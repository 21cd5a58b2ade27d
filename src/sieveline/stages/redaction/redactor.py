"""Takes secrets out of many short texts at once, and out of a long one a window at a time."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from urllib.parse import unquote

from sieveline.stages import marks
from sieveline.stages.redaction import cards
from sieveline.stages.redaction.replacing import Redacted, replaced
from sieveline.stages.redaction.search import Span, builtin_spans, merged, pattern_spans, program
from sieveline.stages.screen.patterns import Patterns
from sieveline.tokens.json_text import characters

WINDOW = 1 << 20  # characters that are searched at once
MARGIN = 1 << 15  # read on either side of a window, for secrets that cross its edge

# No UTF-8 holds this byte and no pattern matches it, so a match never spans two texts.
_BETWEEN = b"\xff"
_JOINTS = '."'  # between the keys of a path, and around the strings of an id of several fields
_LONE_NUMBER = re.compile(r'(?<![^\[,"])[0-9]{13,19}(?![^\],"])')


class Redactor:
    def __init__(self, kinds: tuple[str, ...], patterns: Patterns) -> None:
        self.kinds = kinds
        self.patterns = patterns

    def redact(self, texts: Iterable[str]) -> dict[str, Redacted]:
        """What becomes of each text that holds a secret. The others are left out."""
        found = {}
        for batch in _batches(list(dict.fromkeys(texts))):
            spans_by_text: dict[str, Iterable[Span]]
            if len(batch[0]) > WINDOW and not self.patterns:  # a pattern may need the whole text
                spans_by_text = {batch[0]: self._spans_by_window(batch[0])}
            else:
                spans_by_text = self._spans(batch)
            for text, spans in spans_by_text.items():
                if result := replaced(text, spans):
                    found[text] = result
        return found

    def _spans(self, texts: list[str]) -> dict[str, Iterable[Span]]:
        """The spans of characters to replace, in order, for each text that has any."""
        pieces = [text.encode(errors="surrogatepass") for text in texts]
        spans: defaultdict[int, list[Span]] = defaultdict(list)
        if self.kinds and (joint_spans := builtin_spans(_BETWEEN.join(pieces), self.kinds)):
            starts = list(accumulate((len(piece) + len(_BETWEEN) for piece in pieces), initial=0))
            joint_spans.reverse()
            while joint_spans:  # each is let go as it is copied
                start, end, kind, quote = joint_spans.pop()
                index = bisect_right(starts, start) - 1
                spans[index].append(Span(start - starts[index], end - starts[index], kind, quote))
        if self.patterns:  # text by text, so that ^ and $ keep their meaning
            for index, piece in enumerate(pieces):
                for span in pattern_spans(piece, self.patterns):
                    spans[index].append(span)
        return {
            texts[index]: _in_characters(merged(spans[index]), pieces[index]) for index in spans
        }

    def _spans_by_window(self, text: str) -> Iterator[Span]:
        position, ahead = 0, MARGIN
        while position < len(text):
            first, stop = max(position - MARGIN, 0), position + WINDOW
            window = text[first : stop + ahead]
            spans = [
                Span(first + start, first + end, kind, quote)
                for start, end, kind, quote in self._spans([window]).get(window, ())
                if position < first + end and first + start < stop
            ]
            end = spans[-1].end if spans else stop
            if end > stop + ahead // 2 and stop + ahead < len(text):  # it may go on further
                ahead *= 4
                continue
            yield from spans
            position, ahead = max(stop, end), MARGIN

    def scrub(self, texts: list[str]) -> list[str]:
        """Ids and field names without secrets. These have lost their context, so more goes."""
        texts = self._cleaned(texts)
        decoded = {text: unquote(text) for text in texts if "%" in text}
        if decoded and (hidden := self.redact(decoded.values())):
            cleaned = {text: hidden[plain] for text, plain in decoded.items() if plain in hidden}
            texts = _looked_up(texts, cleaned)
        if "card" in self.kinds:
            texts = self._without_lone_cards(texts)
        if self.patterns:
            texts = self._cleaned_part_by_part(texts)
        return texts

    def _cleaned_part_by_part(self, texts: list[str]) -> list[str]:
        """For patterns that use ^ or $."""
        for joint in _JOINTS:
            parts = {text: text.split(joint) for text in texts if joint in text}
            if found := self.redact(chain.from_iterable(parts.values())):
                texts = [joint.join(_looked_up(parts.get(t, [t]), found)) for t in texts]
        return texts

    def _without_lone_cards(self, texts: list[str]) -> list[str]:
        """The key that said "card" is gone, so a whole id or part of one counts if it could be."""
        if not program(cards.SHAPE).search("\n".join(texts).encode(errors="replace")):
            return texts

        def replace(number: re.Match[str]) -> str:
            if cards.is_card(number[0].encode(), b"card"):
                return marks.redaction("card")
            return number[0]

        return [_LONE_NUMBER.sub(replace, text) for text in texts]

    def _cleaned(self, texts: list[str]) -> list[str]:
        found = self.redact(texts)
        return _looked_up(texts, found) if found else texts


def _looked_up(texts: list[str], found: dict[str, Redacted]) -> list[str]:
    return [found[text].text if text in found else text for text in texts]


def _batches(texts: list[str]) -> Iterator[list[str]]:
    """Each holds at most a window's worth of text, or one longer text."""
    ends = list(accumulate(map(len, texts), initial=0))
    first = 0
    while first < len(texts):
        stop = max(bisect_right(ends, ends[first] + WINDOW) - 1, first + 1)
        yield texts[first:stop]
        first = stop


def _in_characters(spans: Sequence[Span], utf8: bytes) -> Sequence[Span]:
    if utf8.isascii():
        return spans
    converted = []
    byte = character = 0
    for span in spans:
        start = character + characters(utf8[byte : span.start])
        byte, character = span.end, start + characters(utf8[span.start : span.end])
        converted.append(span._replace(start=start, end=character))
    return converted
