"""Cuts one value down to a number of tokens: short fields stay, and long ones share the rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sieveline.records.strings import Place
from sieveline.shaping.envelope import Slot, children, holds_slot
from sieveline.stages.lines.excerpt import Excerpt
from sieveline.stages.lines.trimming import trim_text
from sieveline.tokens.counting import Tokenizer, most_characters, serialize
from sieveline.tokens.json_text import to_json

_SHORT = 24  # tokens; a value up to this long is not worth cutting
_LONGEST_WORD = 2048  # characters; a string without spaces may be a cursor, useless once cut
_FEWEST_IN_A_MAP = 9


class Omission(NamedTuple):
    """What was cut at one place. It holds the tool's text, so it is only for paging."""

    place: Place
    rest: Any  # a whole text; or the items of a list, or the fields of an object, that went
    excerpt: Excerpt | None = None  # of a text


class Shrinker:
    """Collects in `omissions` what it cuts. The first step of a place is a part's index."""

    def __init__(self, count: Tokenizer, query: str | None, quotes_text: bool) -> None:
        self._count = count
        self._query = query
        self._quotes_text = quotes_text  # even a part that is a text is sent as a JSON string
        self.omissions: list[Omission] = []

    def shrink(self, value: Any, room: int, place: Place) -> Any:
        if type(value) is str:
            is_quoted = self._quotes_text or len(place) > 1
            count = self._count_quoted if is_quoted else self._count
            excerpt = trim_text(value, max(room, 0), count, self._query)
            if excerpt.omitted:
                self.omissions.append(Omission(place, value, excerpt))
            return excerpt.text
        if type(value) not in (dict, list) or not value:
            return value
        entries = list(children(value, place))
        if holds_slot(value) or (type(value) is dict and not _is_map(value)):
            kept = self._shared(entries, room - 1)
        else:
            kept = self._leading(entries, room - 1)
        gone = {at[-1]: item for at, item in entries if at not in kept}
        if gone:
            self.omissions.append(Omission(place, _rebuilt(value, gone)))
        return _rebuilt(value, {at[-1]: kept[at] for at, _ in entries if at in kept})

    def _leading(self, entries: Sequence[tuple[Place, Any]], room: int) -> dict[Place, Any]:
        kept: dict[Place, Any] = {}
        for place, item in entries:
            price = self._price(place, item, room)
            if price > room:
                if not kept and room > _SHORT:
                    kept[place] = self.shrink(item, room - self._price(place, "", room), place)
                break
            kept[place] = item
            room -= price
        return kept

    def _shared(self, entries: Sequence[tuple[Place, Any]], room: int) -> dict[Place, Any]:
        """Of the groups in a list only the first is priced: the others come with their records."""
        kept: dict[Place, Any] = {}
        groups = [
            at for at, item in entries if len(at) > 1 and type(at[-1]) is int and holds_slot(item)
        ]
        short: list[tuple[int, Place, Any]] = []
        long: list[tuple[int, Place, Any]] = []
        for place, item in entries:
            if groups and place != groups[0] and holds_slot(item):
                kept[place] = item
                continue
            price = self._price(place, item, room)
            is_short = price <= _SHORT or (_is_word(item) and 3 * price <= 2 * room)
            is_short &= type(item) is Slot or not holds_slot(item)
            (short if is_short else long).append((price, place, item))
        reserved = room // 3 if long else 0
        for price, place, item in sorted(short, key=lambda entry: entry[0]):
            if price <= room - reserved or type(item) is Slot:
                kept[place] = item
                room -= price
        long.sort(key=lambda entry: entry[0])
        for done, (price, place, item) in enumerate(long):
            share = max(room // (len(long) - done), min(room, 2 * _SHORT))
            if price > share:
                share_of_value = share - self._price(place, "", room)
                is_link = _is_word(item) and "://" in item and len(entries) > 1
                if is_link or (share_of_value < _SHORT // 2 and not holds_slot(item)):
                    continue
                item = self.shrink(item, share_of_value, place)
                price = self._price(place, item, room)
            kept[place] = item
            room -= price
        return kept

    def _price(self, place: Place, item: Any, room: int) -> int:
        """With its key and separator. A text that is far over `room` is not read."""
        if type(item) is str and len(item) > most_characters(max(room, _SHORT), self._count):
            return len(item)
        step = place[-1]
        return self._count(serialize({step[1]: item} if isinstance(step, tuple) else [item]))

    def _count_quoted(self, text: str) -> int:
        return self._count(to_json(text))


def _rebuilt(like: Any, entries: dict[Any, Any]) -> Any:
    if type(like) is list:
        return list(entries.values())
    return {step[1] if isinstance(step, tuple) else step: item for step, item in entries.items()}


def _is_map(fields: dict[Any, Any]) -> bool:
    return len(fields) >= _FEWEST_IN_A_MAP and all(type(item) is dict for item in fields.values())


def _is_word(item: Any) -> bool:
    return type(item) is str and len(item) <= _LONGEST_WORD and len(item.split(None, 1)) == 1
