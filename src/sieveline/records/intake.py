"""Turns whatever a tool returned into a list of plain dicts, or says why it cannot."""

from collections.abc import Iterable
from operator import countOf
from typing import Any

from sieveline.errors import InputError
from sieveline.tokens.containers import MAX_DEPTH, as_dict, contents, too_deep

Record = dict[str, Any]
Records = list[Record]


def as_records(source: Iterable[Any]) -> Records:
    """`source` itself if it is a list of dicts already; otherwise it is read once."""
    items = source if type(source) is list else as_list(source)
    if countOf(map(type, items), dict) == len(items):
        return items
    return [_as_record(item, index) for index, item in enumerate(items)]


def as_list(source: Any) -> list[Any]:
    if as_dict(source) is not None:
        fix = (
            'pass the list inside it, such as result["items"], or use @shaped(records="items"); '
            "if it is one record, wrap it in a list"
        )
    elif isinstance(source, str | bytes | bytearray):
        fix = 'parse it first if it is JSON, or wrap it as [{"text": ...}]'
    elif isinstance(source, set | frozenset):
        fix = "a set has no stable order, so pass a list"
    elif not isinstance(source, Iterable):
        fix = "pass a list of dicts, or [] if there are none"
    else:
        root = contents(source) if hasattr(type(source), "model_dump") else None
        return list(root if isinstance(root, list) else source)
    raise InputError(f"expected a list of records, got {_kind(source)}: {fix}")


def _as_record(item: Any, index: int) -> Record:
    if type(item) is dict:
        return item
    if as_dict(item) is None:
        raise InputError(
            f"expected a record at index {index}, got {_kind(item)}: a record is a mapping, "
            'dataclass or pydantic model, so wrap each item, as in {"text": item}'
        )
    record: Record = _unwrap(item, 0)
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
