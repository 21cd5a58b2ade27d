"""`<`, `<=`, `>` and `>=` for `where`. The limit's type says how a record's value is read."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import repeat
from numbers import Real
from typing import Any

from sieveline.engine import params
from sieveline.errors import InputError
from sieveline.records.comparison import Test, compared, moment
from sieveline.records.fields import is_absent
from sieveline.tokens.containers import contents
from sieveline.tokens.json_text import WrittenNumber

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

_NUMBERS = frozenset({int, float, WrittenNumber})
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# As Python and pandas write a length of time.
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d(?:\.\d+)?)")


def orderable(value: Any) -> Any:
    limit = contents(value)
    has_order = isinstance(limit, Real | Decimal | str | date | time | timedelta)
    if not has_order or isinstance(limit, bool) or is_absent(limit):
        raise params.refuse(value, "a number, a string or a date")
    return limit


def as_number(value: Any) -> Any:
    """The number that `value` is or holds, or None. `True` is no number."""
    if type(value) in _NUMBERS:
        return value
    number = contents(value)
    if isinstance(number, Decimal):  # so that Decimal("0.1") is the 0.1 of a policy file
        is_whole = number.is_finite() and number == number.to_integral_value()
        return int(number) if is_whole else float(number)
    return number if isinstance(number, Real) and not isinstance(number, bool) else None


def ordering(field: str, op: str, limit: Any) -> Test:
    compare = ORDERINGS[op]
    read = _reader(limit)
    bound = read(limit)
    # Values of these types are compared as they are.
    alike = _NUMBERS if read is as_number else frozenset({str} if read is _as_text else ())

    def outcome(value: Any) -> bool | None:
        if is_absent(value):
            return None
        try:
            return bool(compare(read(value), bound))
        except (TypeError, ValueError, OverflowError):
            text = _as_text(value)
            return compare(text, limit) if isinstance(limit, str) and text is not None else None

    def test(values: Sequence[Any]) -> list[bool]:
        if alike.issuperset(map(type, values)):
            return list(map(compare, values, repeat(bound)))
        outcomes = list(map(outcome, values))
        if outcomes.count(None) == len(outcomes):
            for value in values:
                if not is_absent(value):
                    raise InputError(
                        f"where: {field!r} holds {type(value).__name__} values, which cannot "
                        f"be compared with the {type(limit).__name__} given for {op}"
                    )
        return list(map(bool, outcomes))

    return test


def _reader(limit: Any) -> Callable[[Any], Any]:
    """Each reader gives None, or raises, for a value that is not of the limit's kind."""
    if isinstance(limit, datetime) or moment(limit):
        return lambda value: moment(compared(value))
    if isinstance(limit, date):
        return _as_dated_text
    if isinstance(limit, time):
        return lambda value: time.fromisoformat(compared(value))
    if isinstance(limit, timedelta):
        return _as_duration
    return _as_text if isinstance(limit, str) else as_number


def _as_text(value: Any) -> str | None:
    sent = compared(value)
    return sent if type(sent) is str else None


def _as_dated_text(value: Any) -> str | None:
    text = _as_text(value)
    return text if text and _DATE.match(text) else None


def _as_duration(value: Any) -> timedelta | None:
    parts = _DURATION.fullmatch(compared(value))
    if parts is None:
        return None
    days, hours, minutes, seconds = map(float, parts.groups("0"))
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
