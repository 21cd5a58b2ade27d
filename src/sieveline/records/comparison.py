"""The one form in which a gate compares its value with a record's: that in which it is sent."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from typing import Any

from sieveline.records.equality import typed
from sieveline.records.fields import MISSING, is_absent
from sieveline.tokens.json_text import class_mark, json_leaf, with_leaves

Test = Callable[[Sequence[Any]], list[bool]]

_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d", re.ASCII)


def compared(value: Any) -> Any:
    """`value` as JSON has it: a UUID, path or date is its text, and what is absent is None."""
    kind = type(value)
    if kind is str or kind is int or value is MISSING:
        return value
    return with_leaves(value, _compared_leaf)


def _compared_leaf(leaf: Any) -> Any:
    if is_absent(leaf):
        return None
    if isinstance(leaf, float):
        return float(leaf)
    sent = json_leaf(leaf)
    # All objects of a class that has no text are sent alike, but they are not the same value.
    return leaf if sent == class_mark(leaf) else sent


def moment(value: Any) -> datetime | None:
    """The time that ISO 8601 text names. Writers spell one time in several ways."""
    if type(value) is not str or not _DATE_AND_TIME.match(value):
        return None
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        return None


def stand_in(value: Any) -> Hashable:
    """Equal for values that are sent as the same JSON, or that name the same time."""
    sent = compared(value)
    key: Hashable = moment(sent) or typed(sent)
    return key


def membership(members: Iterable[Any]) -> Test:
    """A test that says, for each of many values, whether it is among `members`. Type counts."""
    stand_ins = frozenset(map(stand_in, members))
    has_times = datetime in map(type, stand_ins)

    def test(values: Sequence[Any]) -> list[bool]:
        if has_times:
            return [stand_in(value) in stand_ins for value in values]
        return [(value if type(value) is str else stand_in(value)) in stand_ins for value in values]

    return test
