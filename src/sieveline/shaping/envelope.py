"""A result taken apart into its records and the frame around them, and put together again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat, zip_longest
from operator import is_
from typing import Any, Literal, NamedTuple

from sieveline.engine.run import IdField
from sieveline.records.fields import all_are
from sieveline.records.intake import Record, Records
from sieveline.records.strings import Place
from sieveline.results.model import Parts
from sieveline.tokens.json_text import dump, to_json

TEXT = "text"  # the field in which an item that is not an object passes the stages

MOST_LISTS = 8  # an object with more is not an envelope

SlotKind = Literal["list", "map", "one", "lines"]


class Slot(list[Any]):
    """Stands in the frame where records were. To other code it is an empty list."""

    def __init__(self, kind: SlotKind) -> None:
        self.kind = kind


class RecordSource(NamedTuple):
    """Where a record came from."""

    slot: Slot
    is_plain: bool = False  # it is `{TEXT: item}`
    key: Any = None  # in a map

    def item(self, record: Record) -> Any:
        return record.get(TEXT, record) if self.is_plain else record


class Entries(NamedTuple):
    records: Records
    sources: list[RecordSource]


class Envelope(NamedTuple):
    frame: Parts
    records: Records
    sources: Sequence[RecordSource]  # by position
    notice_part: int | None = None  # the object that has room for the notice
    one_list: Slot | None = None  # as is usual, where all are objects of this one list

    @classmethod
    def of(cls, frame: Parts, lists: Sequence[Entries], notice_part: int | None) -> "Envelope":
        """The lists take turns, so that a budget cuts the longest and not the last."""
        if len(lists) != 1:
            pairs = [zip(*entries, strict=True) for entries in lists]
            mixed = list(filter(None, chain.from_iterable(zip_longest(*pairs))))
            return cls(frame, [pair[0] for pair in mixed], [pair[1] for pair in mixed], notice_part)
        [(records, sources)] = lists
        is_one = bool(sources) and all(map(is_, sources, repeat(sources[0])))
        is_usual = is_one and sources[0].slot.kind == "list" and not sources[0].is_plain
        return cls(frame, records, sources, notice_part, sources[0].slot if is_usual else None)

    def source(self, position: int) -> RecordSource:
        """A record that a custom stage made goes where the first one was."""
        if position < len(self.sources):
            return self.sources[position]
        if self.sources:
            return self.sources[0]._replace(key=f"#{position}")
        return RecordSource(next((slot for _, slot in slots_in(self.frame)), Slot("list")))

    def places_of(self, positions: Iterable[int]) -> Iterator[Place]:
        """Where each record would lie if it were its list's only one."""
        by_slot = {id(slot): place for place, slot in slots_in(self.frame)}
        for position in positions:
            slot, _, key = self.source(position)
            place = by_slot.get(id(slot), (0,))
            if slot.kind == "one":
                yield place
            else:
                yield *place, (position, key) if slot.kind == "map" else 0

    def named(self, id_field: IdField) -> Records | None:
        """The records with their keys for ids, if they lie in a map."""
        if self.one_list is not None or isinstance(id_field, tuple):
            return None
        if not any(source.key for source in self.sources):
            return None
        pairs = zip(self.records, self.sources, strict=True)
        return [{id_field or "id": source.key, **record} for record, source in pairs]

    def is_list(self) -> bool:
        return len(self.sources) != 1 or self.sources[0].slot.kind != "one"

    def holds_the_same(self, records: Records, positions: Sequence[int]) -> bool:
        if list(positions) != list(range(len(self.records))):
            return False
        if all(map(is_, records, self.records)):
            return True
        for record, original, source in zip(records, self.records, self.sources, strict=True):
            item, original_item = source.item(record), source.item(original)
            if item is not original_item and (
                item != original_item or dump(item) != dump(original_item)
            ):
                return False
        return True

    def filled(
        self,
        frame: Parts,
        records: Records,
        positions: Sequence[int],
        is_cut: bool,
        write_list: Callable[[list[Any]], Any] = list,
    ) -> Parts:
        """`frame` with the records in their slots. With `is_cut`, emptied groups go."""
        items: dict[int, list[Any]] = defaultdict(list)
        keys: dict[int, list[Any]] = defaultdict(list)
        if self.one_list is None:
            for record, source in zip(records, map(self.source, positions), strict=True):
                items[id(source.slot)].append(source.item(record))
                keys[id(source.slot)].append(source.key)
        elif records:
            items[id(self.one_list)] = records

        def is_gone(value: Any, is_group: bool) -> bool:
            if type(value) is Slot and value.kind == "one":
                return id(value) not in items
            slots = [id(slot) for _, slot in slots_in(value)] if is_group and is_cut else []
            return bool(slots) and items.keys().isdisjoint(slots)

        def fill(value: Any) -> Any:
            if type(value) is Slot:
                own = items.get(id(value), [])
                return _contents(value.kind, own, keys.get(id(value), []), write_list)
            if type(value) is dict:
                are_groups = holds_groups(value)
                return {
                    key: fill(item) for key, item in value.items() if not is_gone(item, are_groups)
                }
            if type(value) is list:
                return [fill(item) for item in value if not is_gone(item, True)]
            return value

        parts: Parts = fill(frame)
        return parts


def _contents(
    kind: SlotKind, items: list[Any], keys: list[Any], write_list: Callable[[list[Any]], Any]
) -> Any:
    if kind == "map":
        return dict(zip(keys, items, strict=True))
    if kind == "lines":
        return "\n".join(map(to_json, items))
    if kind == "one" and len(items) == 1:
        return items[0]
    return write_list(items)


def entries_of(slot: Slot, items: Sequence[Any] | Mapping[Any, Any]) -> Entries:
    keys: Iterable[Any] = repeat(None)
    if isinstance(items, Mapping):
        keys, items = items.keys(), list(items.values())
    elif all_are(dict, items):
        return Entries(list(items), [RecordSource(slot)] * len(items))
    records = [item if type(item) is dict else {TEXT: item} for item in items]
    sources = [
        RecordSource(slot, type(item) is not dict, key)
        for item, key in zip(items, keys, strict=False)
    ]
    return Entries(records, sources)


def children(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    """The values directly inside `value`, each with its place."""
    if type(value) is dict:
        for index, (key, item) in enumerate(value.items()):
            yield (*place, (index, key) if place else key), item
    elif type(value) is list:
        for index, item in enumerate(value):
            yield (*place, index), item


def rebuilt(like: Any, entries: dict[Any, Any]) -> Any:
    """A list or an object, as `like` is, from children by the last step of their place."""
    if type(like) is list:
        return list(entries.values())
    return {step[1] if isinstance(step, tuple) else step: item for step, item in entries.items()}


def slots_in(value: Any, place: Place = ()) -> Iterator[tuple[Place, Slot]]:
    if type(value) is Slot:
        yield place, value
    for inner_place, item in children(value, place):
        if isinstance(item, dict | list):
            yield from slots_in(item, inner_place)


def holds_slot(value: Any) -> bool:
    return isinstance(value, dict | list) and any(slots_in(value))


def holds_groups(value: Any) -> bool:
    """Whether its members that hold records are all of a kind, so that each goes with its own."""
    if type(value) is dict:
        return len(value) > MOST_LISTS and all(map(holds_slot, value.values()))
    return type(value) is list
