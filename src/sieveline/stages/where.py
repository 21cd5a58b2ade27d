"""`where`: keeps records by a comparison that a policy file can state."""

import operator
from collections.abc import Callable, Iterable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import compress, repeat
from numbers import Real
from typing import Any, Literal

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.errors import InputError
from sieveline.records.equality import typed
from sieveline.records.fields import MISSING, Several, column, is_absent
from sieveline.records.intake import Records

Operator = Literal["==", "!=", "<", "<=", ">", ">=", "in", "exists"]
Test = Callable[[Sequence[Any]], list[bool]]

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def where(records: Iterable[Any], field: str, op: Operator, value: Any = None) -> Records:
    """Keeps the records for which `field op value` holds. The rest go as `no_match`.

    - Numbers compare by value, since JSON does not tell `1` from `1.0`. Otherwise type counts:
      `True` and `"1"` are not `1`. Lists and objects are compared whole, and strictly.
    - An absent value (missing, None or NaN) equals `None` and nothing else, so it passes
      `!= "closed"` and fails every ordering. `exists` keeps the rest; with `False`, only those.
    - A path through a list matches if any value does. `!=` is always the opposite of `==`.
    - A value that cannot be ordered against `value` does not match. If that goes for every
      value in the batch, `InputError` says so, as an empty result would mislead.

    >>> where([{"stars": 3}, {"stars": 40.0}, {}], "stars", ">=", 10)
    [{'stars': 40.0}]
    """
    return call_stage(WHERE, records, field, op, value)


def matching(records: Records, field: str, test: Test) -> list[bool]:
    """For each record, whether any value that `field` reaches passes `test`."""
    values = column(records, field, MISSING)
    if "." not in field or Several not in map(type, values):
        return test(values)
    groups = [(value or [MISSING]) if type(value) is Several else [value] for value in values]
    passes = iter(test([value for group in groups for value in group]))
    return [True in [next(passes) for _ in group] for group in groups]


def one_of(wanted: Iterable[Any]) -> Test:
    """A test for equality with any of `wanted`, by the rules of `where`."""
    stand_ins = frozenset(map(_stand_in, wanted))
    # These stand for themselves, except that NaN must become None if None is wanted.
    plain = {str, int} if None in stand_ins else {str, int, float, type(None)}

    def test(values: Sequence[Any]) -> list[bool]:
        if not plain.issuperset(map(type, values)):
            values = list(map(_stand_in, values))
        return list(map(stand_ins.__contains__, values))

    return test


def _stand_in(value: Any) -> Any:
    if type(value) is str or type(value) is int:
        return value
    if value is MISSING or is_absent(value):
        return None
    if isinstance(value, Decimal):  # so that Decimal("0.1") is the 0.1 of a policy file
        return int(value) if value.is_finite() and value == round(value) else float(value)
    return value if isinstance(value, Real) and not isinstance(value, bool) else typed(value)


def _ordering(field: str, op: str, limit: Any) -> Test:
    compare = _ORDERINGS[op]
    alike = {int, float} if type(limit) in (int, float) else {str} if type(limit) is str else set()

    def outcome(value: Any) -> bool | None:
        try:
            if type(value) is bool or is_absent(value):
                return None
            return bool(compare(_stand_in(value) if type(value) is Decimal else value, limit))
        except (TypeError, ValueError):
            return None

    def test(values: Sequence[Any]) -> list[bool]:
        if alike.issuperset(map(type, values)):
            return list(map(compare, values, repeat(limit)))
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


def _build(field: str, op: str, value: Any) -> Apply:
    inverted = op == "!="
    if op in _ORDERINGS:
        limit = params.checked("where", f"value for {op}", _orderable, value)
        test = _ordering(field, op, limit)
    elif op == "exists":
        wanted = params.checked("where", "value for exists", params.optional(params.flag), value)
        test, inverted = _present, wanted is False
    elif op == "in":
        test = one_of(params.checked("where", "value for in", listed, value))
    else:
        test = one_of([value])

    def apply(records: Records, account: Account | None) -> Records:
        passes = matching(records, field, test)
        if inverted:
            passes = list(map(operator.not_, passes))
        if account:
            account.expect(records, (field,), wildcard=False)
            account.keep(passes, "no_match")
        return list(compress(records, passes))

    return apply


def listed(value: Any) -> tuple[Any, ...]:
    """The values to look for. `None` alone is more likely forgotten than meant."""
    if value is None:
        raise params.refuse(value, "a value or a list of values")
    return params.members(value)


def _present(values: Sequence[Any]) -> list[bool]:
    return [type(value) is str or not is_absent(value) for value in values]


def _orderable(value: Any) -> Any:
    has_order = isinstance(value, Real | Decimal | str | date | time | timedelta)
    if not has_order or isinstance(value, bool) or is_absent(value):
        raise params.refuse(value, "a number, a string or a date")
    return _stand_in(value) if type(value) is Decimal else value


def _operand(value: Any) -> Any:
    return params.members(value) if isinstance(value, set | frozenset | range) else value


def _canonical(field: str, op: str, value: Any) -> dict[str, Any]:
    if op == "in":
        return {"value": params.checked("where", "value for in", listed, value)}
    return {"value": None} if op == "exists" and value is True else {}


WHERE = Definition(
    where,
    _build,
    {
        "field": params.field,
        "op": params.choice("==", "!=", *_ORDERINGS, "in", "exists"),
        "value": _operand,
    },
    role=Role.GATE,
    per_call=("value",),
    canonical=_canonical,
)
