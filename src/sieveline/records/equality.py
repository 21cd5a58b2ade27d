"""Equality in which type counts: 1, 1.0, True and "1" all differ, at any depth."""

import sys
from collections.abc import Hashable, Iterable, Sequence, Set
from datetime import datetime
from decimal import Decimal
from enum import Enum
from itertools import compress, count
from operator import ne
from typing import Any

import orjson

from sieveline.tokens.containers import MAX_DEPTH, contents, too_deep
from sieveline.tokens.json_text import WrittenNumber, dump

# Python hashes an integer modulo this, so larger ones can all collide and make a dict quadratic.
HASH_MODULUS = sys.hash_info.modulus
_SORTED = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


def typed(value: Any, depth: int = 0) -> Any:
    """A hashable stand-in that is equal only for values of equal type and content."""
    kind = type(value)
    if isinstance(value, str):
        return value
    if isinstance(value, int) and abs(value) >= HASH_MODULUS:
        return kind, hex(value)
    if kind is WrittenNumber:
        return float, _exact(value)
    if isinstance(value, float):
        return float, float(value) if value == value else "NaN"
    if value is None or isinstance(value, int | Enum):
        return kind, value
    if depth >= MAX_DEPTH:
        raise too_deep()
    inside = contents(value)
    if isinstance(inside, dict):
        return dict, frozenset([(typed(k), typed(v, depth + 1)) for k, v in inside.items()])
    if isinstance(inside, list):
        return isinstance(value, tuple), tuple([typed(item, depth + 1) for item in inside])
    if inside is not value:
        return typed(inside, depth)
    if isinstance(value, Set):
        return set, frozenset([typed(item, depth + 1) for item in value])
    if isinstance(value, Hashable):
        return datetime if isinstance(value, datetime) else kind, value
    if isinstance(value, bytearray):
        return kind, dump(value)
    # Its text may leave out what tells it from another, and then a record would be lost.
    state = getattr(value, "__dict__", None)
    return kind, typed(state, depth + 1) if state else id(value)


def _exact(number: WrittenNumber) -> float | str:
    """The float, or one spelling for all the digits if the float does not hold them."""
    text = number.text
    if len(text) <= sys.float_info.dig and "e" not in text.lower():
        return float(number)
    try:
        written = Decimal(text)
    except ArithmeticError:  # an exponent that not even a decimal holds
        return text
    if written == Decimal(repr(float(number))):
        return float(number)
    digits, _, exponent = f"{written:e}".partition("e")
    return f"{digits.rstrip('0').rstrip('.')}e{exponent}"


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
        return orjson.dumps(value, _for_orjson, _SORTED) + b" "
    except TypeError:
        return (typed(value),)


def _for_orjson(value: Any) -> Any:
    """Gives a value the JSON of the plain values that it may equal."""
    if type(value) is WrittenNumber:
        exact = _exact(value)
        return orjson.Fragment(exact) if isinstance(exact, str) else exact
    if isinstance(value, datetime) and value == value:  # NaT is a datetime too
        return value.isoformat()
    inside = contents(value)
    if inside is value:
        raise TypeError
    return inside


def _may_differ(first: Any, second: Any) -> bool:
    try:
        return bool(first != second)
    except Exception:  # arrays and frames have no single answer, and each library has its own error
        return True
