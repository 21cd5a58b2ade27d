"""Keeps a record that a gate would drop from being sent by another road."""

from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import chain, repeat
from operator import contains, is_
from typing import Any

from sieveline.records.fields import has_field
from sieveline.records.intake import Record, Records
from sieveline.records.parsing import json_in, json_lines_in
from sieveline.records.strings import Place
from sieveline.shaping.envelope import TEXT, children, holds_slot, rebuilt
from sieveline.shaping.rule import Call, Rule
from sieveline.tokens.json_text import dump

_SAMPLE = 100  # records whose keys show what a record looks like
_ERROR_KEYS = ("error", "errors", "detail", "details")
_ALIKE = 0.75  # the share of its keys that a record inside a record has in common with those


def has_gated_field(rule: Rule, value: Any) -> bool:
    return any(has_field(value, field) for field in rule.gated_fields)


def hides_records(rule: Rule, record: Record) -> bool:
    """Whether the gates' fields are not in `record` itself, but in objects inside it."""
    if not rule.gates or has_gated_field(rule, record):
        return False
    text = record.get(TEXT)
    if type(text) is str:  # as in a Markdown fence, or as Python prints them
        keys = [field.rpartition(".")[2] for field in rule.gated_fields]
        return any(f'"{key}":' in text or f"'{key}':" in text for key in keys)
    return any(has_gated_field(rule, inner) for inner in _objects_in(record))


def share_of_keys(value: Record, keys: Set[str]) -> float:
    return len(keys & value.keys()) / max(len(value), 1)


def keys_of(records: Records) -> set[str]:
    return set().union(*records[:_SAMPLE])


def _objects_in(value: Any) -> Iterator[Record]:
    for _, item in children(value, (0,)):
        if type(item) is dict:
            yield item
        yield from _objects_in(item)


class FrameFilter:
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
        return rebuilt(value, staying)

    def clean_records(self) -> Records:
        """A record may pass the gates, and hold records that would not, such as its replies."""
        fields, records = self._rule.gated_fields, self._records
        if not fields or not _may_hold_others(records, fields):
            return records
        any_gated = FrameFilter(self._rule, self._call, [])
        look_alikes = _LookAlikeSweep(self._rule, self._call, records)
        cleaned = []
        for record in records:
            sweep = look_alikes if has_gated_field(self._rule, record) else any_gated
            cleaned.append(sweep.clean(record, (0,), None))
        left_out = any_gated.left_out + look_alikes.left_out
        self.left_out += left_out
        return cleaned if left_out else records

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
        inner = type(self)(self._rule, self._call, self._records)
        inner.clean([data], (0,), None)
        return bool(inner.left_out)

    @cached_property
    def _record_keys(self) -> set[str]:
        return keys_of(self._records)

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


class _LookAlikeSweep(FrameFilter):
    """An issue's author has a `url` too, and is no record for all that."""

    def _is_record(self, value: Record) -> bool:
        is_alike = len(value) > 1 and share_of_keys(value, self._record_keys) >= _ALIKE
        return is_alike and has_gated_field(self._rule, value)


class ErrorSweep(FrameFilter):
    """An error may come with a list of records. Its own fields may have any name."""

    def withholds(self, value: Any, place: Place, keep: Sequence[str] | None) -> bool:
        keys = {step[1] for step in place if isinstance(step, tuple)}
        is_listed = len(place) > 1 and type(place[-1]) is int and keys.isdisjoint(_ERROR_KEYS)
        return is_listed and super().withholds(value, place, keep)


def _may_hold_others(records: Records, fields: Sequence[str]) -> bool:
    """Spares most results a walk through every record."""
    if not all(map(contains, records, repeat(fields[0].partition(".")[0]))):
        return True
    kinds = set(map(type, chain.from_iterable(map(dict.values, records))))
    if kinds.isdisjoint((dict, list)):
        return False
    text = dump(records)
    return any(text.count(dump(field.rpartition(".")[2]) + b":") > len(records) for field in fields)
