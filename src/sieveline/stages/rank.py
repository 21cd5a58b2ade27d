"""`rank`: a stable sort."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cmp_to_key
from itertools import compress, count
from operator import not_
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.stage import Definition
from sieveline.errors import InputError
from sieveline.records.fields import all_are, column, is_absent
from sieveline.records.intake import Record, Records

SortKey = str | Callable[[Record], Any]


def rank(records: Iterable[Any], by: SortKey, desc: bool = True) -> Records:
    """Sorts by a field or a key function. Records where it is absent go last, in their order.

    >>> rank([{"n": 1}, {"n": None}, {"n": 3}], by="n")
    [{'n': 3}, {'n': 1}, {'n': None}]
    """
    return RANK.call(records, by, desc)


def _build(by: SortKey, desc: bool) -> Apply:
    def apply(records: Records, account: Account | None) -> Records:
        keys = column(records, by) if isinstance(by, str) else list(map(by, records))
        order, last = _split_absent(keys)
        try:
            order.sort(key=keys.__getitem__, reverse=desc)
        except TypeError:
            raise _incomparable(by, [key for key in keys if not is_absent(key)]) from None
        order += last
        if account:
            account.expect(records, (by,) if isinstance(by, str) else ())
            account.arrange(order, len(records))
        return [records[index] for index in order]

    return apply


def _split_absent(keys: Sequence[Any]) -> tuple[list[int], list[int]]:
    """The indexes of the keys that are there, and of those that are absent."""
    if keys and type(keys[0]) in (float, int, str) and all_are(type(keys[0]), keys):
        total = sum(keys) if type(keys[0]) is float else 0
        if total == total:  # any NaN would have spread to the sum
            return list(range(len(keys))), []
    absent = list(map(is_absent, keys))
    return list(compress(count(), map(not_, absent))), list(compress(count(), absent))


def _incomparable(by: SortKey, keys: list[Any]) -> InputError:
    """Sorts again, slowly, to find two keys that cannot be compared."""
    pair: list[Any] = keys[:2]

    def compare(first: Any, second: Any) -> int:
        pair[:] = first, second
        return -1 if first < second else 0

    with suppress(TypeError):
        keys.sort(key=cmp_to_key(compare))
    source = f"the field {by!r}" if isinstance(by, str) else "the key function"
    first, second = sorted(type(key).__name__ for key in pair)
    return InputError(
        f"rank: {source} gives values that cannot be compared, of types {first} and {second}; "
        "rank by a key function that converts them"
    )


def _check_key(value: Any) -> SortKey:
    checked: SortKey = value if callable(value) else params.field(value)
    return checked


RANK = Definition(rank, _build, {"by": _check_key, "desc": params.flag})
