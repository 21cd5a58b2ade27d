"""Lets a list's plain items, such as names, rows and nulls, pass the stages as records."""

from typing import Any, NamedTuple

from sieveline.records.fields import all_are
from sieveline.records.intake import Record, Records, as_records

_PLAIN = (str, int, float, list, tuple, type(None))


class Items(NamedTuple):
    records: Records
    are_plain: bool = False  # they hold something, and none was an object
    can_unwrap: bool = False  # some were plain, and no object could be taken for one of those

    def unwrapped(self, records: Records) -> list[Any]:
        return list(map(as_item, records)) if self.can_unwrap else records


def wrapped(items: list[Any]) -> Items:
    """Each plain item becomes the record `{"text": item}`."""
    if all_are(dict, items):
        return Items(items)
    plain = [isinstance(item, _PLAIN) for item in items]
    records = as_records([{"text": i} if p else i for i, p in zip(items, plain, strict=True)])
    are_plain = all(plain) and any(items)
    return Items(records, are_plain, 0 < sum(plain) == sum("text" in r for r in records))


def as_item(record: Record) -> Any:
    """What `{"text": item}` was made from. A flagged one stays a record, to show its flag."""
    return record["text"] if without_marks(record).keys() == {"text"} else record


def without_marks(record: Record) -> Record:
    """`record` without the scores and clear flags that stages wrote."""
    return {
        name: value
        for name, value in record.items()
        if name == "text" or not (value is False or type(value) is float)
    }
