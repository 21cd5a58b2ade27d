"""Cuts one value down to a number of tokens: short fields stay, and long ones share the rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sieveline.records.strings import Place
from sieveline.shaping.envelope import Slot, children, holds_groups, holds_slot, rebuilt, slots_in
from sieveline.stages.lines.excerpt import Excerpt
from sieveline.stages.lines.trimming import trim_text
from sieveline.tokens.counting import Tokenizer, most_characters, serialize
from sieveline.tokens.json_text import to_json

_SHORT = 24  # tokens; a value up to this long is not worth cutting
_LONGEST_WORD = 2048  # characters; a string without spaces may be a cursor, useless once cut
_FEWEST_IN_A_MAP = 9
_NAMING_KEYS = ("id", "key", "name", "title", "summary", "subject", "path")


class Omission(NamedTuple):
    """What was cut at one place. It holds the tool's text, so it is only for paging."""

    place: Place
    rest: Any  # a whole text; or the items of a list, or the fields of an object, that went
    excerpt: Excerpt | None = None  # of a text


class Shrinker:
    """The first step of a place is a part's index.

    With `quotes_text`, even a part that is a text is sent as a JSON string.
    """

    def __init__(
        self, count: Tokenizer, query: str | None, quotes_text: bool, first_slot: Slot | None = None
    ) -> None:
        self._first_slot = first_slot  # that of the first record
        self._count = count
        self._query = query
        self._quotes_text = quotes_text
        self._omissions: list[Omission] = []

    def cut(self, value: Any, room: int, place: Place) -> tuple[Any, list[Omission]]:
        self._omissions = []
        return self._shrink(value, room, place), self._omissions

    def _shrink(self, value: Any, room: int, place: Place) -> Any:
        if type(value) is str:
            is_quoted = self._quotes_text or len(place) > 1
            count = self._count_quoted if is_quoted else self._count
            excerpt = trim_text(value, max(room, 0), count, self._query)
            if excerpt.omitted:
                self._omissions.append(Omission(place, value, excerpt))
            return excerpt.text
        if type(value) not in (dict, list) or not value:
            return value
        entries = list(children(value, place))
        if holds_slot(value) or (type(value) is dict and not _is_map(value)):
            kept = self._shared(entries, room - 1, bool(place) and holds_groups(value))
        else:
            kept = self._leading(entries, room - 1)
        gone = {at[-1]: item for at, item in entries if at not in kept}
        if gone:
            self._omissions.append(Omission(place, rebuilt(value, gone)))
        return rebuilt(value, {at[-1]: kept[at] for at, _ in entries if at in kept})

    def _leading(self, entries: Sequence[tuple[Place, Any]], room: int) -> dict[Place, Any]:
        kept: dict[Place, Any] = {}
        for place, item in entries:
            price = self._price(place, item, room)
            if price > room:
                if not kept and room > _SHORT:
                    kept[place] = self._shrink(item, room - self._price(place, "", room), place)
                break
            kept[place] = item
            room -= price
        return kept

    def _shared(
        self, entries: Sequence[tuple[Place, Any]], room: int, are_groups: bool
    ) -> dict[Place, Any]:
        """Of several groups only the first record's is priced: the others come with theirs."""
        kept: dict[Place, Any] = {}
        short: list[tuple[int, Place, Any]] = []
        long: list[tuple[int, Place, Any]] = []
        for place, item in entries:
            if are_groups and self._is_later_group(item):
                kept[place] = item
                continue
            price = self._price(place, item, room)
            is_short = price <= _SHORT or (_is_word(item) and 3 * price <= 2 * room)
            is_short &= type(item) is Slot or not holds_slot(item)
            (short if is_short else long).append((price, place, item))
        reserved = room // 3 if long else 0
        for price, place, item in sorted(short, key=_naming_then_cheapest):
            if price <= room - reserved or type(item) is Slot:
                kept[place] = item
                room -= price
        long.sort(key=_naming_then_cheapest)
        for done, (price, place, item) in enumerate(long):
            share = max(room // (len(long) - done), min(room, 2 * _SHORT))
            if price > share:
                share_of_value = share - self._price(place, "", room)
                is_link = _is_word(item) and "://" in item and len(entries) > 1
                if is_link or (share_of_value < _SHORT // 2 and not holds_slot(item)):
                    continue
                omissions_before = len(self._omissions)
                item = self._shrink(item, share_of_value, place)
                if not item and type(item) is not Slot:  # it would read as if it had been empty
                    del self._omissions[omissions_before:]
                    continue
                price = self._price(place, item, room)
            kept[place] = item
            room -= price
        return kept

    def _is_later_group(self, item: Any) -> bool:
        slots = [slot for _, slot in slots_in(item)]
        if not slots or self._first_slot is None:
            return False
        return all(slot is not self._first_slot for slot in slots)

    def _price(self, place: Place, item: Any, room: int) -> int:
        """With its key and separator. A text that is far over `room` is not read."""
        if type(item) is str and len(item) > most_characters(max(room, _SHORT), self._count):
            return len(item)
        step = place[-1]
        return self._count(serialize({step[1]: item} if isinstance(step, tuple) else [item]))

    def _count_quoted(self, text: str) -> int:
        return self._count(to_json(text))


def _naming_then_cheapest(entry: tuple[int, Place, Any]) -> tuple[bool, int]:
    price, (*_, step), _ = entry
    is_name = isinstance(step, tuple) and step[1] in _NAMING_KEYS and price <= 2 * _SHORT
    return not is_name, price


def _is_map(fields: dict[Any, Any]) -> bool:
    return len(fields) >= _FEWEST_IN_A_MAP and all(type(item) is dict for item in fields.values())


def _is_word(item: Any) -> bool:
    return type(item) is str and len(item) <= _LONGEST_WORD and len(item.split(None, 1)) == 1
