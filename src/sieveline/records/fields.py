"""Reads and rewrites fields. A field is a literal key if there is one, else a dotted path."""

from collections.abc import Callable, Sequence
from itertools import repeat
from numbers import Number
from operator import contains, countOf, is_
from typing import Any, Final

from sieveline.records.intake import Record, Records
from sieveline.tokens.containers import MAX_DEPTH, contents, too_deep

EVERY_STRING: Final = "*"

_NEVER_ABSENT = frozenset({str, int, bool, dict, list})
_NAMES_OF_ABSENCE = frozenset({"NAType", "NaTType", "MaskedConstant"})


class Several(list[Any]):
    """The values that a path reached by going through a list."""


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"


MISSING: Final = _Missing()


def is_absent(value: Any) -> bool:
    """Whether `value` is missing, None, NaN, or the NaT or NA of pandas and NumPy."""
    kind = type(value)
    if kind in _NEVER_ABSENT:
        return False
    if value is None or value is MISSING:
        return True
    if kind is Several:
        return all(map(is_absent, value))
    if isinstance(value, Number) or kind.__name__ == "datetime64":
        return bool(value != value)
    return kind.__name__ in _NAMES_OF_ABSENCE


def lookup(value: Any, field: str, default: Any = None, depth: int = 0) -> Any:
    """The value at `field`; `Several` if a list lies on the way."""
    if type(value) is not dict:
        value = contents(value)
        if isinstance(value, list):
            return _lookup_each(value, field, default, depth)
        if not isinstance(value, dict):
            return default
    if field in value:
        return value[field]
    head, dot, rest = field.partition(".")
    return lookup(value[head], rest, default, depth + 1) if dot and head in value else default


def _lookup_each(items: Sequence[Any], field: str, default: Any, depth: int) -> Several:
    if depth > MAX_DEPTH:
        raise too_deep()
    reached = Several()
    for item in items:
        found = lookup(item, field, default, depth + 1)
        reached.extend(found if type(found) is Several else (found,))
    return reached


def column(records: Records, field: str, default: Any = None) -> list[Any]:
    """`lookup` for each record, a level at a time where the nesting is regular."""
    if "." not in field:
        return list(map(dict.get, records, repeat(field), repeat(default)))
    head, _, rest = field.partition(".")
    inner = column(records, head)
    if all_are(dict, inner) and not any(map(contains, records, repeat(field))):
        return column(inner, rest, default)
    return [lookup(record, field, default) for record in records]


def all_are(kind: type, values: Sequence[Any]) -> bool:
    """Whether every value has exactly this type, which opens a stage's fast path."""
    return countOf(map(type, values), kind) == len(values)


def has_field(record: Record, field: str) -> bool:
    return is_present(lookup(record, field, MISSING))


def is_present(found: Any) -> bool:
    """Whether a `lookup` with the default `MISSING` reached anything."""
    if type(found) is Several:
        return any(value is not MISSING for value in found)
    return found is not MISSING


def rewrite(value: Any, field: str, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """`value` with `change` applied at `field`. Only what changes is copied."""
    if depth > MAX_DEPTH:
        raise too_deep()
    fields = contents(value)
    if isinstance(fields, list):
        items = [rewrite(item, field, change, depth + 1) for item in fields]
        return value if all(map(is_, items, fields)) else items
    if not isinstance(fields, dict):
        return value
    key, dot, rest = field.partition(".")
    if field in fields:
        key, new = field, change(fields[field])
    elif dot and key in fields:
        new = rewrite(fields[key], rest, change, depth + 1)
    else:
        return value
    return value if new is fields[key] else {**fields, key: new}
