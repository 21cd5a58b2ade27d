"""`select`: keeps the fields that the model needs."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.records.fields import MISSING
from sieveline.records.intake import Record, Records
from sieveline.tokens.containers import MAX_DEPTH, contents, too_deep

_WIDEST_PICKER = 256  # compiling one takes time that grows with the square of its width


def select(records: Iterable[Any], fields: params.Fields) -> Records:
    """Keeps the listed fields of each record, in the list's order. Paths keep their nesting.

    >>> select([{"id": 1, "user": {"login": "ada", "bio": "..."}}], ["user.login", "url"])
    [{'user': {'login': 'ada'}}]
    """
    return call_stage(SELECT, records, fields)


def _build(fields: tuple[str, ...]) -> Apply:
    pick_all = _picker(len(fields)) if len(fields) <= _WIDEST_PICKER else None

    def apply(records: Records, account: Account | None) -> Records:
        if account:
            account.expect(records, fields, wildcard=False)
            account.rewritten = True
        try:
            if pick_all:
                return pick_all(records, *fields)
        except KeyError:
            pass
        return [_project(record, fields, 0) for record in records]

    return apply


@lru_cache(maxsize=64)
def _picker(width: int) -> Callable[..., Records]:
    """For records that have every field. A dict display is three times as fast as a loop.

    Only the number of fields reaches the source; their names are arguments.
    """
    keys = [f"k{index}" for index in range(width)]
    display = ", ".join(f"{key}: r[{key}]" for key in keys)
    picker: Callable[..., Records] = eval(
        f"lambda rs, {', '.join(keys)}: [{{{display}}} for r in rs]"
    )
    return picker


def _project(record: Record, fields: Sequence[str], depth: int) -> Record:
    picked: Record = {}
    below: dict[str, list[str]] = {}
    for field in fields:
        if field in record:
            picked[field] = record[field]
            below.pop(field, None)
            continue
        head, dot, rest = field.partition(".")
        if head in below:
            below[head].append(rest)
        elif dot and head in record and head not in picked:
            picked[head] = MISSING  # holds its place in the order
            below[head] = [rest]
    for head, rests in below.items():
        picked[head] = _descend(record[head], rests, depth + 1)
        if not picked[head]:
            del picked[head]
    return picked


def _descend(value: Any, fields: Sequence[str], depth: int) -> Any:
    """The part of `value` that `fields` reach. It is empty or None if they reach nothing."""
    if depth > MAX_DEPTH:
        raise too_deep()
    inside = contents(value)
    if isinstance(inside, list):
        parts = [_descend(item, fields, depth + 1) for item in inside]
        return [part for part in parts if part is not None] if any(parts) else []
    return _project(inside, fields, depth) if isinstance(inside, dict) else None


SELECT = Definition(select, _build, {"fields": params.fields}, role=Role.PROJECTION)
