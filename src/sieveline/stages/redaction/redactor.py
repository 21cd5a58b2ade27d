"""Runs the detectors and a user's patterns over many texts at once."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import unquote

from sieveline.stages import marks
from sieveline.stages.redaction import cards
from sieveline.stages.redaction.detectors import DETECTORS, Detector
from sieveline.stages.screen.patterns import Patterns, compiled

# No UTF-8 holds this byte and no pattern matches it, so a match never spans two texts.
_BETWEEN = b"\xff"
_JOINTS = '."'  # between the keys of a path, and around the strings of an id of several fields
_LONE_NUMBER = re.compile(r'(?<![^\[,"])[0-9]{13,19}(?![^\],"])')

Span = tuple[int, int, str]  # start, end, kind


class Redacted(NamedTuple):
    text: str
    kinds: Sequence[str]  # one for each replacement


class Redactor:
    def __init__(self, kinds: Sequence[str], patterns: Patterns) -> None:
        self.kinds = kinds
        self.patterns = patterns
        self._hint = "|".join(DETECTORS[kind].hint for kind in kinds)

    @property
    def has_hints(self) -> bool:
        """Whether `hinted` can rule a value out. A user's pattern may not match its JSON."""
        return not self.patterns

    def hinted(self, pieces: Sequence[bytes]) -> Iterator[int]:
        """The indexes of the pieces of text or JSON that a built-in detector might match."""
        if not self.kinds:
            return
        search = _builtin(self._hint).search
        joined = _BETWEEN.join(pieces)
        found = search(joined)
        starts = _starts(pieces) if found else []
        while found:
            following = bisect_right(starts, found.start())
            yield following - 1
            found = search(joined, starts[following])

    def redact(self, texts: Iterable[str]) -> dict[str, Redacted]:
        """What becomes of each text that holds a secret. The others are left out."""
        distinct = list(dict.fromkeys(texts))
        pieces = [text.encode(errors="surrogatepass") for text in distinct]
        spans: defaultdict[int, list[Span]] = defaultdict(list)
        if self.kinds and _builtin(self._hint).search(joined := _BETWEEN.join(pieces)):
            starts = _starts(pieces)
            for kind in self.kinds:
                for start, end in _detect(DETECTORS[kind], joined):
                    index = bisect_right(starts, start) - 1
                    spans[index].append((start - starts[index], end - starts[index], kind))
        for name, pattern in self.patterns:  # text by text, so that ^ and $ keep their meaning
            find = compiled(pattern).finditer
            for index, piece in enumerate(pieces):
                for found in find(piece):
                    if found.end() > found.start():
                        spans[index].append((found.start(), found.end(), name))
        return {distinct[index]: _replace(pieces[index], spans[index]) for index in spans}

    def scrub(self, texts: list[str]) -> list[str]:
        """Ids and field names without secrets. These have lost their context, so more goes."""
        texts = self._cleaned(texts)
        decoded = {text: unquote(text) for text in texts if "%" in text}
        if decoded and (hidden := self.redact(decoded.values())):
            texts = [hidden[decoded[t]].text if decoded.get(t) in hidden else t for t in texts]
        if "card" in self.kinds:
            texts = self._without_lone_cards(texts)
        for joint in _JOINTS if self.patterns else ():  # for patterns that use ^ or $
            parts = {text: text.split(joint) for text in texts if joint in text}
            if found := self.redact(chain.from_iterable(parts.values())):
                texts = [joint.join(_looked_up(parts.get(t, [t]), found)) for t in texts]
        return texts

    def _without_lone_cards(self, texts: list[str]) -> list[str]:
        """The key that said "card" is gone, so a whole id or part of one counts if it could be."""
        if not _builtin(cards.SHAPE).search("\n".join(texts).encode(errors="replace")):
            return texts

        def replace(number: re.Match[str]) -> str:
            return (
                marks.redaction("card") if cards.is_card(number[0].encode(), b"card") else number[0]
            )

        return [_LONE_NUMBER.sub(replace, text) for text in texts]

    def _cleaned(self, texts: list[str]) -> list[str]:
        found = self.redact(texts)
        return _looked_up(texts, found) if found else texts


def _looked_up(texts: list[str], found: dict[str, Redacted]) -> list[str]:
    return [found[text].text if text in found else text for text in texts]


@lru_cache(maxsize=256)
def _builtin(pattern: str) -> Any:
    """Unlike a user's patterns, these have a group and mind letter case."""
    import re2

    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)


def _starts(pieces: Sequence[bytes]) -> list[int]:
    return list(accumulate((len(piece) + len(_BETWEEN) for piece in pieces), initial=0))


def _detect(detector: Detector, text: bytes) -> Iterator[tuple[int, int]]:
    search = _builtin(detector.pattern).search
    position = 0
    while found := search(text, position):
        start, position = found.span(1)
        end = detector.confirm(text, start, position) if detector.confirm else position
        if end is not None:
            yield start, end
        elif detector.overlaps:
            position = start + 1


def _replace(text: bytes, spans: list[Span]) -> Redacted:
    """Spans that overlap go as one, under the kind of the first and longest."""
    output, kinds, done = bytearray(), [], 0
    spans.sort(key=itemgetter(1), reverse=True)
    spans.sort(key=itemgetter(0))
    for start, end, kind in spans:
        if start >= done:
            output += text[done:start] + marks.redaction(kind).encode()
            kinds.append(kind)
        done = max(done, end)
    output += text[done:]
    return Redacted(output.decode(errors="surrogatepass"), kinds)
