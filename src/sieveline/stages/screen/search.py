"""Finds the strings of a batch of records that hit."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple, Protocol

from sieveline.records.fields import EVERY_STRING, all_are, column
from sieveline.records.intake import Records
from sieveline.records.strings import strings_in


class Scanner(Protocol):
    def scan(self, texts: Sequence[str]) -> list[tuple[int, str]]:
        """The index and rule id of each distinct rule that hits each text, by ascending index."""

    def worth_scanning(self, values: Sequence[Any]) -> Sequence[int]:
        """The indexes of the nested values that may hold a hit, in a key or a string."""


class Offender(NamedTuple):
    """A string that hits."""

    record: int  # the index of the record that holds it
    field: str  # as the stage names it, so "*" for anywhere
    text: str


def find_offenders(scanner: Scanner, records: Records, fields: Sequence[str]) -> set[Offender]:
    offenders: set[Offender] = set()
    unscreened: Sequence[int] = range(len(records))
    if EVERY_STRING not in fields:
        for field in fields:
            owners, texts = _texts(column(records, field))
            offenders.update(Offender(owners[i], field, texts[i]) for i, _ in scanner.scan(texts))
            unscreened = _without_text(unscreened, owners, texts)
    if unscreened:
        whole = [records[index] for index in unscreened]
        for index, text in _find_anywhere(scanner, whole):
            offenders.add(Offender(unscreened[index], EVERY_STRING, text))
    return offenders


def _texts(values: list[Any]) -> tuple[Sequence[int], list[str]]:
    """The strings in `values`, and for each the index of the value that it is in."""
    if all_are(str, values):
        return range(len(values)), values
    owners: list[int] = []
    texts: list[str] = []
    for index, value in enumerate(values):
        if type(value) is str:
            owners.append(index)
            texts.append(value)
        elif value is not None:
            found = strings_in(value)
            owners += [index] * len(found)
            texts += found
    return owners, texts


def _without_text(indexes: Sequence[int], owners: Sequence[int], texts: list[str]) -> list[int]:
    if type(owners) is range and all(texts) and not any(map(str.isspace, texts)):
        return []
    with_text = set(compress(owners, (text and not text.isspace() for text in texts)))
    return [index for index in indexes if index not in with_text]


def _find_anywhere(scanner: Scanner, records: Records) -> Iterator[tuple[int, str]]:
    strings = {i: strings_in(records[i], keys=True) for i in scanner.worth_scanning(records)}
    distinct = list(set().union(*strings.values()))  # keys repeat from record to record
    hitting = {distinct[index] for index, _ in scanner.scan(distinct)}
    if hitting:
        for index, texts in strings.items():
            yield from ((index, text) for text in hitting.intersection(texts))
