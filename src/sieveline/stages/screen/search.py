"""Finds the strings of a batch of records that hit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

from sieveline.records.fields import EVERY_STRING, all_are, column
from sieveline.records.intake import Records
from sieveline.records.strings import strings_in
from sieveline.tokens.containers import MAX_DEPTH, too_deep

# Gives the index and rule id of each distinct rule that hits each text, by ascending index.
Scan = Callable[[Sequence[str]], list[tuple[int, str]]]

_NO_TEXT = frozenset({int, float, bool, type(None)})
_CHUNK = 128  # records that are read together, and read again one by one if any hits


class HitString(NamedTuple):
    """A string that hits."""

    record: int  # the index of the record that holds it
    field: str  # as the stage names it, so "*" for anywhere
    text: str


def find_offenders(scan: Scan, records: Records, fields: Sequence[str]) -> set[HitString]:
    offenders: set[HitString] = set()
    unscreened: Sequence[int] = range(len(records))
    if EVERY_STRING not in fields:
        for field in fields:
            owners, texts = _texts(column(records, field))
            offenders.update(HitString(owners[i], field, texts[i]) for i, _ in scan(texts))
            unscreened = _without_text(unscreened, owners, texts)
    if unscreened:
        whole = [records[index] for index in unscreened]
        for index, text in _find_anywhere(scan, whole):
            offenders.add(HitString(unscreened[index], EVERY_STRING, text))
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


def _find_anywhere(scan: Scan, records: Records) -> Iterator[tuple[int, str]]:
    for start in range(0, len(records), _CHUNK):
        chunk = records[start : start + _CHUNK]
        texts = _distinct_strings(chunk)
        if hitting := {texts[index] for index, _ in scan(texts)}:
            for index, record in enumerate(chunk, start):
                for text in hitting.intersection(strings_in(record, keys=True)):
                    yield index, text


def _distinct_strings(records: Records) -> list[str]:
    """Every key and string, read a level at a time, which is faster than a record at a time."""
    found: set[str] = set()
    level: Iterable[Any] = records
    for _ in range(MAX_DEPTH + 1):
        # By identity, or a record that holds itself would multiply from level to level.
        dicts: dict[int, dict[Any, Any]] = {}
        lists: dict[int, list[Any]] = {}
        for value in level:
            kind = type(value)
            if kind is str:
                found.add(value)
            elif kind is dict:
                dicts[id(value)] = value
            elif kind is list:
                lists[id(value)] = value
            elif kind not in _NO_TEXT:
                found.update(strings_in(value, keys=True))
        if not dicts and not lists:
            return list(found)
        keys = set().union(*dicts.values())  # they repeat from record to record
        level = chain(keys, *map(dict.values, dicts.values()), *lists.values())
    raise too_deep()
