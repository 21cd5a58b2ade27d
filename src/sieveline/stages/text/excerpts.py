"""A record seen as the sentences of one field, and put together again from some of them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sieveline.records.fields import EVERY_STRING, lookup, rewrite
from sieveline.records.intake import Record
from sieveline.records.strings import replace_strings, strings_in
from sieveline.stages.clipping import ELLIPSIS
from sieveline.stages.spans import Span

_LONGEST_LABEL = 80  # with "*", a string this short is an id or a title, and stays
_UNCUT = -1  # in place of a string's number, for a record that goes whole or not at all


class Sentence(NamedTuple):
    record: int
    string: int  # which of the field's strings it is in
    start: int
    stop: int
    text: str

    def split(self, spans_of: Callable[[str], Iterable[Span]]) -> list["Sentence"]:
        record, string, start, _, text = self
        if string == _UNCUT:
            return [self]
        return [
            Sentence(record, string, start + a, start + b, text[a:b]) for a, b in spans_of(text)
        ]


class SplitRecord:
    """One record. With no text in the field, it is one sentence that cannot be cut."""

    def __init__(self, index: int, record: Record, field: str) -> None:
        self.index = index
        self.record = record
        self._field = field
        self.strings = strings_in(record if field == EVERY_STRING else lookup(record, field))
        self._cuttable = {
            number
            for number, text in enumerate(self.strings)
            if text.strip() and (field != EVERY_STRING or _is_prose(text))
        }

    def passages(self) -> list[Sentence]:
        """Each string that may be cut, whole."""
        if not self._cuttable:
            return [Sentence(self.index, _UNCUT, 0, 0, " ".join(strings_in(self.record)))]
        return [
            Sentence(self.index, number, 0, len(text), text)
            for number, text in enumerate(self.strings)
            if number in self._cuttable
        ]

    def excerpt(self, chosen: Iterable[Sentence]) -> Record:
        """The record with only these sentences; the record itself if that is all of them."""
        by_string: dict[int, list[Sentence]] = {}
        for sentence in sorted(chosen):
            by_string.setdefault(sentence.string, []).append(sentence)
        texts = [
            _joined(text, by_string.get(number, ())) if number in self._cuttable else text
            for number, text in enumerate(self.strings)
        ]
        if texts == self.strings:
            return self.record
        remaining = iter(texts)

        def cut(value: Any) -> Any:
            value = replace_strings(value, lambda *_: next(remaining))
            return _without_repeated_gaps(value) if type(value) is list else value

        whole = self._field == EVERY_STRING
        excerpt: Record = cut(self.record) if whole else rewrite(self.record, self._field, cut)
        return excerpt


def _is_prose(text: str) -> bool:
    return len(text) > _LONGEST_LABEL and not text.startswith(("http://", "https://"))


def _joined(text: str, chosen: Sequence[Sentence]) -> str:
    parts: list[str] = []
    done = 0
    for sentence in chosen:
        between = text[done : sentence.start]
        if between.strip():
            between = f" {ELLIPSIS} " if done else f"{ELLIPSIS} "
        parts += between, sentence.text
        done = sentence.stop
    rest = text[done:]
    if rest.strip():
        rest = f" {ELLIPSIS}" if done else ELLIPSIS
    return "".join([*parts, rest])


def _without_repeated_gaps(items: list[Any]) -> list[Any]:
    runs = groupby(items, lambda item: isinstance(item, str) and item == ELLIPSIS)
    return [item for is_gap, run in runs for item in ([ELLIPSIS] if is_gap else run)]
