"""`select`: keeps the fields that the model needs."""

from collections.abc import Iterable, Sequence
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.records.fields import MISSING
from sieveline.records.intake import Record, Records
from sieveline.tokens.containers import MAX_DEPTH, contents, too_deep


def select(records: Iterable[Any], fields: params.Fields) -> Records:
    """Keeps the listed fields of each record, in the list's order. Paths keep their nesting.

    >>> select([{"id": 1, "user": {"login": "ada", "bio": "..."}}], ["user.login", "url"])
    [{'user': {'login': 'ada'}}]
    """
    return call_stage(SELECT, records, fields)


def _build(fields: tuple[str, ...]) -> Apply:
    def apply(records: Records, account: Account | None) -> Records:
        if account:
            account.expect(records, fields, wildcard=False)
            account.rewritten = True
        try:
            return _copy_keys(records, fields)
        except KeyError:
            return [_project(record, fields, 0) for record in records]

    return apply


def _copy_keys(records: Records, keys: Sequence[str]) -> Records:
    """For records that have every field as a key. These loops beat any comprehension."""
    output = []
    for record in records:
        picked = {}
        for key in keys:
            picked[key] = record[key]
        output.append(picked)
    return output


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
