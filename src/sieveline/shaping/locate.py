"""Finds the records of a result: where its rule says they are, or by itself."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from operator import is_
from typing import Any

from sieveline.records.fields import all_are, has_field
from sieveline.records.parsing import json_lines_in
from sieveline.records.strings import Place
from sieveline.results.model import OTHER_TEXT, SUMMARY, Parts, ToolResult
from sieveline.shaping.envelope import (
    MOST_LISTS,
    Entries,
    Envelope,
    Slot,
    SlotKind,
    children,
    entries_of,
    holds_slot,
)
from sieveline.shaping.gates import has_gated_field, hides_records, keys_of, share_of_keys
from sieveline.shaping.outside import safe_name
from sieveline.shaping.rule import Rule
from sieveline.tokens.json_text import dump

_MOST_PATHS_NAMED = 10
_MOST_PARTS_BESIDE = 8  # more than so many parts are a list


class UnexpectedShape(Exception):
    """The result is not what the rule was written for. The message quotes no unsafe key."""


def locate(result: ToolResult, rule: Rule) -> Envelope:
    extractor = _RecordExtractor()
    notice_part = None
    if rule.takes_any_result and not rule.gates:
        frame = result.parts | _take_largest(extractor, _may_hold_records(result) or result.parts)
    elif rule.records and not rule.takes_any_result:
        frame, notice_part = _take_at_paths(extractor, result, rule)
    else:
        frame = _take_parts(extractor, result, rule)
    envelope = Envelope.of(frame, list(extractor.lists.values()), notice_part)
    _check_lone_items(envelope, result, rule)
    return envelope


class _RecordExtractor:
    """Takes records out of values, and leaves slots."""

    def __init__(self) -> None:
        self.lists: dict[Any, Entries] = defaultdict(lambda: Entries([], []))
        self.paths_found = 0

    def slot(self, kind: SlotKind, items: Any, name: Any = None) -> Slot:
        slot = Slot(kind)
        records, sources = entries_of(slot, items)
        self.lists[name].records.extend(records)
        self.lists[name].sources.extend(sources)
        return slot

    def collection(self, value: Any, name: Any = None) -> Any:
        """A list, lists within a list, or a map by id. Any other value comes back as it is."""
        if type(value) is list and value and all(map(_is_list_of_records, value)):
            return [self.collection(inner, name) for inner in value]
        if type(value) is list:
            return self.slot("list", value, name)
        if _is_map(value):
            return self.slot("map", value, name)
        if type(value) is dict and value and all_are(list, list(value.values())):
            return {key: self.collection(inner, name) for key, inner in value.items()}
        return value

    def at_path(self, value: Any, path: str, name: str) -> Any:
        if type(value) is list:
            self.paths_found += not value
            items = self._in_groups(value, path, name)
            return value if all(map(is_, items, value)) else items
        if type(value) is not dict:
            return value
        if path in value:
            taken = self.collection(value[path], name)
            self.paths_found += taken is not value[path] or taken in (None, {})
            return value if taken is value[path] else {**value, path: taken}
        head, _, rest = path.partition(".")
        if rest and head in value:
            inner = self.at_path(value[head], rest, name)
            return value if inner is value[head] else {**value, head: inner}
        return value

    def _in_groups(self, groups: list[Any], path: str, name: str) -> list[Any]:
        """A group goes with its records, so one without any stays in the frame, like other data."""
        records = self.lists[name].records
        taken, items = [], []
        for group in groups:
            count = len(records)
            taken.append(self.at_path(group, path, name))
            items.append(taken[-1] if len(records) > count else group)
        return items if records else [*taken[:1], *groups[1:]]


def _take_at_paths(
    extractor: _RecordExtractor, result: ToolResult, rule: Rule
) -> tuple[Parts, int | None]:
    frame = dict(result.parts)
    notice_part = None
    for index in sorted(frame.keys() - result.kinds.keys()):
        found_before = extractor.paths_found
        for path in rule.records:
            frame[index] = extractor.at_path(frame[index], path, path)
            if extractor.paths_found == found_before and result.wrapper:
                wrapped = extractor.at_path({result.wrapper: frame[index]}, path, path)
                frame[index] = wrapped[result.wrapper]
        is_envelope = extractor.paths_found > found_before and type(frame[index]) is dict
        if notice_part is None and is_envelope:
            notice_part = index
    if result.parts and not extractor.paths_found:
        wanted = " or ".join(map(repr, rule.records))
        raise UnexpectedShape(f"it has no list at {wanted}; {_what_it_has(result, rule)}")
    if len(frame) > 1 or type(next(iter(frame.values()), None)) is list:
        for index in sorted(frame.keys() - result.kinds.keys()):
            frame[index] = _take_further(extractor, frame[index], rule.records[0])
    return frame, notice_part


def _take_further(extractor: _RecordExtractor, part: Any, name: str) -> Any:
    """Further blocks may go on with the list: as a list, as JSON Lines, or a record in each."""
    keys = keys_of(extractor.lists[name].records)

    def take_if_record(value: Any) -> Any:
        is_record = type(value) is dict and share_of_keys(value, keys) > 0.5
        return (
            extractor.slot("one", [value], name) if is_record and not holds_slot(value) else value
        )

    if type(part) is str and (lines := json_lines_in(part)):
        return extractor.slot("lines", lines, name)
    if type(part) is not list:
        return take_if_record(part)
    if holds_slot(part):
        return list(map(take_if_record, part))
    return extractor.collection(part, name) if _is_list_of_records(part) else part


def _take_parts(extractor: _RecordExtractor, result: ToolResult, rule: Rule) -> Parts:
    """The data holds the records. Where there is none, each text or resource is one."""
    frame = dict(result.parts)
    own = _may_hold_records(result)
    data = {i: p for i, p in own.items() if isinstance(p, dict | list) and i not in result.kinds}
    for index, part in (data or own).items():
        is_gated_map = rule.gates and _is_map(part) and not has_gated_field(rule, part)
        if type(part) is list or is_gated_map:
            frame[index] = extractor.collection(part)
        elif type(part) is str and (lines := json_lines_in(part)):
            frame[index] = extractor.slot("lines", lines)
        else:
            frame[index] = extractor.slot("one", [part])
    return frame


def _take_largest(extractor: _RecordExtractor, parts: Parts) -> Parts:
    if len(parts) > _MOST_PARTS_BESIDE:
        return {index: extractor.slot("one", [part]) for index, part in parts.items()}
    if not parts:
        return {}
    index = next(iter(parts)) if len(parts) == 1 else max(parts, key=lambda i: _size(parts[i]))
    part = parts[index]
    if type(part) is list:
        return {**parts, index: extractor.slot("list", part)}
    lists = dict(islice(_long_lists(part, (index,)), MOST_LISTS + 1))
    sizes = {place: _size(items) for place, items in lists.items()}
    if not 0 < len(lists) <= MOST_LISTS or 2 * sum(sizes.values()) < _size(part):
        return {**parts, index: extractor.slot("one", [part])}

    largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
    slots = {place: extractor.slot("list", lists[place], place) for place in largest_first}

    def take(value: Any, place: Place) -> Any:
        if place in slots:
            return slots[place]
        if type(value) is not dict:
            return value
        taken = [take(item, inner) for inner, item in children(value, place)]
        return dict(zip(value, taken, strict=True))

    return {**parts, index: take(part, (index,))}


def _check_lone_items(envelope: Envelope, result: ToolResult, rule: Rule) -> None:
    """An envelope or a text that is taken for one record would pass a gate, or lose all to
    a projection."""
    projections = rule.projections
    if envelope.one_list is not None or not (rule.gates or projections):
        return
    pairs = zip(envelope.records, envelope.sources, strict=True)
    lone = [record for record, source in pairs if source.is_plain or source.slot.kind == "one"]
    if any(hides_records(rule, record) for record in lone):
        raise UnexpectedShape(f"its records lie deeper; {_what_it_has(result, rule)}")
    if not projections or len(lone) < len(envelope.records):
        return
    fields = projections[0].params.get("fields")
    if not isinstance(fields, tuple) or not all_are(str, fields):
        return
    has_content = any(value is not None for record in lone for value in record.values())
    if has_content and not any(has_field(record, field) for record in lone for field in fields):
        raise UnexpectedShape(f"it has none of the selected fields; {_what_it_has(result, rule)}")


def _may_hold_records(result: ToolResult) -> Parts:
    beside = {index for index, kind in result.kinds.items() if kind in (SUMMARY, OTHER_TEXT)}
    return {index: part for index, part in result.parts.items() if index not in beside}


def _is_list_of_records(value: Any) -> bool:
    if type(value) is not list:
        return False
    return all_are(dict, value) or all(map(_is_list_of_records, value))


def _is_map(value: Any) -> bool:
    if type(value) is not dict:
        return False
    members = [member for member in value.values() if member is not None]
    return bool(members) and all_are(dict, members)


def _size(value: Any) -> int:
    return len(value) if type(value) is str else len(dump(value))


def lists_in(value: Any, place: Place) -> Iterator[tuple[Place, list[Any]]]:
    """The lists that can be reached through objects alone."""
    if type(value) is dict:
        for inner, item in children(value, place):
            if type(item) is list:
                yield inner, item
            else:
                yield from lists_in(item, inner)


def _long_lists(value: Any, place: Place) -> Iterator[tuple[Place, list[Any]]]:
    for inner, items in lists_in(value, place):
        if len(items) > _MOST_PARTS_BESIDE or dict in map(type, items):
            yield inner, items


def _what_it_has(result: ToolResult, rule: Rule) -> str:
    part = next(iter(result.parts.values()))
    if type(part) is list:
        return "it is a bare list"
    if type(part) is not dict:
        return "it is plain text or a single value"
    words, found = "it has lists at", list(islice(lists_in(part, (0,)), _MOST_PATHS_NAMED))
    if not found:
        words, found = "its fields are", list(islice(children(part, (0,)), _MOST_PATHS_NAMED))
    return f"{words}: {', '.join(safe_name(rule, place) for place, _ in found) or 'nothing'}"
