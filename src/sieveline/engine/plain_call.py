"""Calls a stage by itself, outside any pipeline."""

import marshal
from collections.abc import Iterable, Sequence
from typing import Any

from sieveline.engine import listeners
from sieveline.engine.definition import Definition
from sieveline.engine.stage import Stage
from sieveline.records.intake import Records, as_records

# Plain calls mostly repeat their parameters, so these are compiled once, as `re` does.
_bound: dict[tuple[Definition, bytes], Stage] = {}
_MOST_BOUND = 128


def call_stage(definition: Definition, records: Iterable[Any], *values: Any) -> Records:
    """The body of a stage's public function. `values` are its parameters, in order."""
    try:
        key = (
            definition,
            marshal.dumps(values, 2),
        )  # it takes only plain data, and tells 1 from True
    except ValueError:
        return _bind(definition, values).call_plainly(records)
    bound = _bound.get(key)
    if bound is None:
        if _holds_bytes(marshal.loads(key[1])):  # an array is marshalled as its bare memory
            return _bind(definition, values).call_plainly(records)
        if len(_bound) >= _MOST_BOUND:
            _bound.clear()
        bound = _bound[key] = _bind(definition, values)
    if bound.compiled and not listeners.anyone():
        return bound.compiled[0].apply(as_records(records), None)
    return bound.call_plainly(records)


def _bind(definition: Definition, values: Sequence[Any]) -> Stage:
    given = dict(zip(definition.checks, values, strict=True))
    return Stage(definition.function, given, plain_call=True)


def _holds_bytes(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_bytes, value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(_holds_bytes, value))
    return isinstance(value, bytes)
