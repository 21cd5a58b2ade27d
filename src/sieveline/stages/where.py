"""`where`: keeps records by a comparison that a policy file can state."""

import operator
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from itertools import compress
from typing import Any, Literal

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.records.comparison import Test, compared, stand_in
from sieveline.records.equality import typed
from sieveline.records.fields import MISSING, Several, column, is_absent
from sieveline.records.intake import Records
from sieveline.stages.ordering import ORDERINGS, as_number, orderable, ordering
from sieveline.tokens.json_text import WrittenNumber

Operator = Literal["==", "!=", "<", "<=", ">", ">=", "in", "exists"]


def where(records: Iterable[Any], field: str, op: Operator, value: Any = None) -> Records:
    """Keeps the records for which `field op value` holds. The rest go as `no_match`.

    - Numbers compare by value, since JSON does not tell `1` from `1.0`. Otherwise type counts:
      `True` and `"1"` are not `1`. Lists and objects are compared whole, and strictly.
    - Values are compared as they are sent, so a UUID, a path or a date equals its text.
    - An absent value (missing, None, NaN) equals `None` and nothing else, so it passes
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


def one_of(wanted: Sequence[Any]) -> Test:
    """A test for equality with any of `wanted`, by the rules of `where`."""
    stand_ins = frozenset(key for value in wanted for key in _stand_ins(value))
    # Values of these types stand for themselves.
    plain = {str, int, float, WrittenNumber, type(None)}
    if None in stand_ins:  # so is NaN
        plain -= {float}
    if datetime in map(type, stand_ins):
        plain -= {str}

    def matches(value: Any) -> bool:
        if type(value) in plain:
            return value in stand_ins
        return not stand_ins.isdisjoint(_stand_ins(value))

    def test(values: Sequence[Any]) -> list[bool]:
        is_plain = plain.issuperset(map(type, values))
        return list(map(stand_ins.__contains__ if is_plain else matches, values))

    return test


def _stand_ins(value: Any) -> tuple[Hashable, ...]:
    """A decimal has two, since it is a number that is sent as text."""
    if is_absent(value):
        return (None,)
    if type(value) is bool:
        return (typed(value),)
    number = as_number(value)
    if number is None:
        return (stand_in(value),)
    return (number,) if isinstance(value, int | float) else (number, compared(value))


def _build(field: str, op: str, value: Any) -> Apply:
    inverted = op == "!="
    if op in ORDERINGS:
        limit = params.checked("where", f"value for {op}", orderable, value)
        test = ordering(field, op, limit)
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
        "op": params.choice("==", "!=", *ORDERINGS, "in", "exists"),
        "value": _operand,
    },
    role=Role.GATE,
    per_call=("value",),
    canonical=_canonical,
)
