"""Keeps a record that a gate would drop from being sent by another road."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from operator import contains, is_
from typing import Any

from sieveline.records.fields import has_field
from sieveline.records.intake import Record, Records
from sieveline.records.parsing import json_in, json_lines_in
from sieveline.records.strings import Place
from sieveline.shaping.envelope import children, holds_slot
from sieveline.shaping.rule import Call, Rule

_SAMPLE = 100  # records whose keys show what a record looks like


def has_gated_field(rule: Rule, value: Any) -> bool:
    return any(has_field(value, field) for field in rule.gated_fields)


def hides_records(rule: Rule, record: Record) -> bool:
    """Whether the gates' fields are not in `record` itself, but in objects inside it."""
    if not rule.gates or has_gated_field(rule, record):
        return False
    return any(has_gated_field(rule, inner) for inner in _objects_in(record))


def _objects_in(value: Any) -> Iterator[Record]:
    for _, item in children(value, (0,)):
        if type(item) is dict:
            yield item
        yield from _objects_in(item)


class Sweep:
    """Takes out of a frame the lists that the rule does not keep, and the gated records."""

    def __init__(self, rule: Rule, call: Call, records: Records) -> None:
        self._rule = rule
        self._call = call
        self._records = records
        self.left_out: list[Place] = []

    def clean(self, value: Any, place: Place, keep: Sequence[str] | None) -> Any:
        """`value` itself if all of it may stay. With None for `keep`, every list is kept."""
        if type(value) not in (dict, list):
            return value
        staying = {}
        for inner, item in children(value, place):
            if self.withholds(item, inner, keep):
                self.left_out.append(inner)
            else:
                staying[inner[-1]] = self.clean(item, inner, keep)
        originals = value.values() if type(value) is dict else value
        if len(staying) == len(value) and all(map(is_, staying.values(), originals)):
            return value
        if type(value) is list:
            return list(staying.values())
        return {step[1]: item for step, item in staying.items() if isinstance(step, tuple)}

    def clean_records(self) -> Records:
        """A record without the gates' fields may pass them, and hold records that would not."""
        fields = self._rule.gated_fields
        if not fields or all(map(contains, self._records, repeat(fields[0]))):
            return self._records
        inner = Sweep(self._rule, self._call, [])
        cleaned = [
            record if has_gated_field(self._rule, record) else inner.clean(record, (0,), None)
            for record in self._records
        ]
        self.left_out += inner.left_out
        return cleaned if inner.left_out else self._records

    def withholds(self, value: Any, place: Place, keep: Sequence[str] | None) -> bool:
        if type(value) is str:  # records may be spelled out in it
            return self._holds_gated(json_in(value) or json_lines_in(value))
        if type(value) not in (dict, list) or not value or holds_slot(value):
            return False
        if type(value) is dict:
            return self._is_record(value) and not self._passes(value)
        if keep is None:
            return False
        path = ".".join(step[1] for step in place if isinstance(step, tuple))
        return not any(f"{path}.".startswith(f"{kept}.") for kept in keep)

    def _holds_gated(self, data: Any) -> bool:
        if data is None:
            return False
        inner = Sweep(self._rule, self._call, self._records)
        inner.clean([data], (0,), None)
        return bool(inner.left_out)

    @cached_property
    def _record_keys(self) -> set[str]:
        return set().union(*self._records[:_SAMPLE])

    def _is_record(self, value: Record) -> bool:
        if has_gated_field(self._rule, value):
            return True
        shared = len(self._record_keys.intersection(value))
        return 2 * shared > len(value) and shared >= min(2, len(self._record_keys))

    def _passes(self, record: Record) -> bool:
        """A plain function may do more than judge, so it is not run, and lets nothing pass."""
        for gate in self._rule.gates:
            [compiled] = gate.compile(self._call.arguments)
            try:
                if not gate.definition or not compiled.apply([record], None):
                    return False
            except Exception:  # a gate that cannot read it has not let it pass
                return False
        return True
