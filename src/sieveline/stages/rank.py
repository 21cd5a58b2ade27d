"""`rank`: a stable sort."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cmp_to_key, partial
from itertools import compress
from math import isnan
from operator import not_
from os import PathLike, fspath
from typing import Any, TypeVar

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.errors import InputError
from sieveline.records.fields import Several, column, is_absent
from sieveline.records.intake import Record, Records
from sieveline.tokens.containers import contents
from sieveline.tokens.json_text import WrittenNumber

T = TypeVar("T")
SortKey = str | Callable[[Record], Any]

_SORTED_AS_THEY_ARE = frozenset({str, int, float, bool, type(None), tuple, list, Several})


def rank(records: Iterable[Any], by: SortKey, desc: bool = True) -> Records:
    """Sorts by a field or a key function. Records where it is absent go last, in their order.

    >>> rank([{"n": 1}, {"n": None}, {"n": 3}], by="n")
    [{'n': 3}, {'n': 1}, {'n': None}]
    """
    return call_stage(RANK, records, by, desc)


def _build(by: SortKey, desc: bool) -> Apply:
    def apply(records: Records, account: Account | None) -> Records:
        keys = column(records, by) if isinstance(by, str) else list(map(by, records))
        kinds = set(map(type, keys))
        if not kinds <= _SORTED_AS_THEY_ARE:
            keys = list(map(_sort_key, keys))
        try:
            if account is None:
                return _sorted_by(records, keys, kinds, desc)
            order = _sorted_by(range(len(records)), keys, kinds, desc)
        except (TypeError, ValueError):  # the second is from arrays
            raise _incomparable(by, [key for key in keys if not is_absent(key)]) from None
        account.expect(records, (by,) if isinstance(by, str) else (), wildcard=False)
        account.arrange(order, len(records))
        return [records[index] for index in order]

    return apply


def _sorted_by(items: Iterable[T], keys: list[Any], kinds: set[type], desc: bool) -> list[T]:
    last: list[T] = []
    if _may_have_absent(keys, kinds):
        absent = list(map(is_absent, keys))
        present = list(map(not_, absent))
        last = list(compress(items, absent))
        items, keys = compress(items, present), list(compress(keys, present))
    # sorted asks for each item's key once, in order, so the keys can simply be dealt out.
    ordered = sorted(items, key=partial(next, iter(keys)), reverse=desc)
    ordered += last
    return ordered


def _sort_key(key: Any) -> Any:
    if type(key) is WrittenNumber:
        return float(key)
    if isinstance(key, tuple | list):  # a named tuple is ordered, and its dict would not be
        return key
    if isinstance(key, PathLike):  # as it is sent; its own order goes part by part
        return fspath(key)
    inside = contents(key)
    return key if isinstance(inside, dict | list) else inside


def _may_have_absent(keys: list[Any], kinds: set[type]) -> bool:
    if kinds == {float}:
        return isnan(sum(keys))  # any NaN has spread to the sum
    return not kinds <= {str, int}


def _incomparable(by: SortKey, keys: list[Any]) -> InputError:
    """Sorts again, slowly, to find two keys that cannot be compared."""
    pair: list[Any] = keys[:2]

    def compare(first: Any, second: Any) -> int:
        pair[:] = first, second
        return -1 if first < second else 0

    with suppress(TypeError, ValueError):
        keys.sort(key=cmp_to_key(compare))
    source = f"the field {by!r}" if isinstance(by, str) else "the key function"
    first, second = sorted("list" if type(key) is Several else type(key).__name__ for key in pair)
    return InputError(
        f"rank: {source} gives values that cannot be compared, of types {first} and {second}; "
        "rank by a key function that converts them"
    )


def _check_key(value: Any) -> SortKey:
    checked: SortKey = value if callable(value) else params.field(value)
    return checked


RANK = Definition(rank, _build, {"by": _check_key, "desc": params.flag}, role=Role.ORDER)
