"""Equality in which type counts: 1, 1.0, True and "1" all differ, at any depth."""

import sys
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from itertools import compress, count
from operator import ne
from typing import Any

import orjson

from sieveline.tokens.containers import MAX_DEPTH, SEQUENCES, as_dict, too_deep
from sieveline.tokens.json_text import dump

# Python hashes an integer modulo this, so larger ones can all collide and make a dict quadratic.
HASH_MODULUS = sys.hash_info.modulus
_SORTED = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


def typed(value: Any, depth: int = 0) -> Any:
    """A hashable stand-in that is equal only for values of equal type and content."""
    if isinstance(value, str):
        return value
    if isinstance(value, int) and abs(value) >= HASH_MODULUS:
        return type(value), hex(value)
    if value is None or isinstance(value, int | float):
        return type(value), value if value == value else "NaN"
    if depth >= MAX_DEPTH:
        raise too_deep()
    if isinstance(value, SEQUENCES):
        return isinstance(value, tuple), tuple([typed(item, depth + 1) for item in value])
    if isinstance(value, Set):
        return set, frozenset([typed(item, depth + 1) for item in value])
    fields = as_dict(value)
    if fields is not None:
        return dict, frozenset([(typed(k), typed(v, depth + 1)) for k, v in fields.items()])
    if isinstance(value, Hashable):
        return type(value), value
    if isinstance(value, bytearray) or hasattr(type(value), "tolist"):
        return type(value), dump(value)
    # Its text may leave out what tells it from another, and then a record would be lost.
    state = getattr(value, "__dict__", None)
    return type(value), typed(state, depth + 1) if state else id(value)


def membership(members: Iterable[Any]) -> Callable[[Sequence[Any]], list[bool]]:
    """A test that says, for each of many values, whether it is hashable and among `members`."""
    stand_ins = frozenset(map(typed, members))
    only_strings = all(isinstance(member, str) for member in stand_ins)

    def test_one(value: Any) -> bool:
        return isinstance(value, Hashable) and typed(value) in stand_ins

    def test(values: Sequence[Any]) -> list[bool]:
        if only_strings:  # nothing but a string equals a string, so no stand-in is needed
            try:
                return list(map(stand_ins.__contains__, values))
            except TypeError:
                pass
        return list(map(test_one, values))

    return test


def first_equal(values: Sequence[Any]) -> list[int]:
    """For each value, the index of the first value that equals it."""
    firsts = first_seen(map(_canonical, values))
    # JSON spells NaN, infinity and None alike, and a date like its text: confirm each match.
    exact: dict[Hashable, int] = {}
    for index in compress(count(), map(ne, firsts, count())):
        first = firsts[index]
        if _may_differ(values[first], values[index]):
            exact.setdefault(typed(values[first]), first)
            firsts[index] = exact.setdefault(typed(values[index]), index)
    return firsts


def first_seen(keys: Iterable[Hashable]) -> list[int]:
    """`first_equal` for keys whose own equality is the right one."""
    seen: dict[Hashable, int] = {}
    return list(map(seen.setdefault, keys, count()))


def _canonical(value: Any) -> Hashable:
    try:
        # The copy lets go of orjson's buffer, which is 4 KB for the smallest record.
        return orjson.dumps(value, None, _SORTED) + b" "
    except TypeError:
        return (typed(value),)


def _may_differ(first: Any, second: Any) -> bool:
    try:
        return bool(first != second)
    except ValueError:  # arrays compare element by element, with no single answer
        return True
