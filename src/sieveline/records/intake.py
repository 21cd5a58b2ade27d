"""Turns whatever a tool returned into a list of plain dicts, or says why it cannot."""

from collections.abc import Iterable
from operator import countOf
from typing import Any

from sieveline.errors import InputError
from sieveline.tokens.containers import MAX_DEPTH, as_dict, contents, lazy_items, too_deep

Record = dict[str, Any]
Records = list[Record]


def as_records(source: Iterable[Any]) -> Records:
    """`source` itself if it is a list of dicts already; otherwise it is read once."""
    items = source if type(source) is list else as_list(source)
    if countOf(map(type, items), dict) == len(items):
        return items
    return [_as_record(item, index) for index, item in enumerate(items)]


def as_list(source: Any) -> list[Any]:
    inside = contents(source)
    if isinstance(inside, list):
        return list(inside)
    if isinstance(inside, dict):
        fix = (
            'pass the list inside it, such as result["items"], or use @shaped(records="items"); '
            "if it is one record, wrap it in a list"
        )
    elif isinstance(inside, str | bytes | bytearray):
        fix = 'parse it first if it is JSON, or wrap it as [{"text": ...}]'
    elif isinstance(inside, set | frozenset):
        fix = "a set has no stable order, so pass a list"
    elif (items := lazy_items(inside)) is not None:
        return list(items)
    elif isinstance(inside, Iterable):
        return list(inside)
    else:
        fix = "pass a list of dicts, or [] if there are none"
    raise InputError(f"expected a list of records, got {_kind(source)}: {fix}")


def _as_record(item: Any, index: int) -> Record:
    if type(item) is dict:
        return item
    fields = as_dict(item)
    if fields is None:
        fix = 'so wrap each item, as in {"text": item}'
        if isinstance(item, tuple):
            fix = "so pass the cursor itself, or ask for named rows, as with sqlite3.Row"
        raise InputError(
            f"expected a record at index {index}, got {_kind(item)}: a record is a mapping, "
            f"dataclass, pydantic model or named row, {fix}"
        )
    record: Record = _unwrap(fields, 0)
    return record


def _unwrap(value: Any, depth: int) -> Any:
    """Turns nested models into dicts too, and leaves every other value as it is."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if type(value) in (list, tuple):
        return type(value)([_unwrap(item, depth + 1) for item in value])
    fields = None if isinstance(value, str | int | float) else as_dict(value)
    if fields is None:
        return value
    return {key: _unwrap(item, depth + 1) for key, item in fields.items()}


def _kind(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
