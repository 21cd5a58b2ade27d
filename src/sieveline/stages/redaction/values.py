"""Redacts nested values: their strings and keys, and what only its key shows to be a secret."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from operator import is_
from typing import Any

from sieveline.records.strings import Place, opened
from sieveline.stages import marks
from sieveline.stages.redaction import cards, labels
from sieveline.stages.redaction.labels import Setting
from sieveline.stages.redaction.redactor import Redactor
from sieveline.stages.redaction.replacing import Redacted
from sieveline.tokens.containers import MAX_DEPTH, contents, too_deep
from sieveline.tokens.json_text import WrittenNumber

_NAMES_AN_ID = re.compile(r"(?:^|[_.-])(?i:ids?)$|[a-z](?:Id|ID)s?$")
_SMALLEST_CARD, _PAST_CARDS = 10 ** (cards.SHORTEST - 1), 10**cards.LONGEST
_NO_SECRET = frozenset({float, bool, type(None), WrittenNumber})
_PLAIN = _NO_SECRET | {str, int, dict, list}
# As in `{"name": "DB_PASSWORD", "value": "..."}`.
_NAME_KEYS = ("name", "key", "Name", "Key")
_VALUE_KEYS = ("value", "Value")


class Inventory:
    """What some values hold. Most hold no secret, and then this is all that reads them."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.texts: list[str] = []
        self.names: list[Any] = []  # keys, and the names in name-and-value pairs
        self.long_numbers: list[int] = []
        self._starts = [(0, 0, 0)]  # of each value's part in the three lists
        for value in values:
            self._collect((value,), 0)
            self._starts.append((len(self.texts), len(self.names), len(self.long_numbers)))
        self.distinct_names = set(self.names)
        self._collect(tuple(self.distinct_names), 0)  # a key can be a secret too

    def holders(self, suspects: set[Any]) -> Iterator[int]:
        """The indexes of the values that hold any of `suspects`. A key that is no text may."""
        has_odd_keys = not all(type(name) is str for name in self.distinct_names)
        for index, (start, end) in enumerate(pairwise(self._starts)):
            if (
                has_odd_keys
                or not suspects.isdisjoint(self.texts[start[0] : end[0]])
                or not suspects.isdisjoint(self.names[start[1] : end[1]])
                or not suspects.isdisjoint(self.long_numbers[start[2] : end[2]])
            ):
                yield index

    def _collect(self, items: Iterable[Any], depth: int) -> None:
        if depth > MAX_DEPTH:
            raise too_deep()
        texts = self.texts
        for item in items:
            kind = type(item)
            if kind is str:
                texts.append(item)
            elif kind is int:
                if _SMALLEST_CARD <= item < _PAST_CARDS:
                    self.long_numbers.append(item)
            elif kind is dict:
                self.names.extend(item)
                if "value" in item or "Value" in item:
                    self.names.append(_name_of_pair(item) or "")
                self._collect(item.values(), depth + 1)
            elif kind is list:
                self._collect(item, depth + 1)
            elif kind not in _NO_SECRET:
                self._collect((_plain(item),), depth)


class RedactionPass:
    """One pass of redaction over the values of a field. `tally` counts by kind and place."""

    def __init__(self, redactor: Redactor, values: Sequence[Any], field: str) -> None:
        self.tally: Counter[tuple[str, Place]] = Counter()
        self._redactor = redactor
        self._field = field
        self._count = len(values)
        self._held = held = Inventory(values)
        self._found = redactor.redact(held.texts)
        self._secret_names = {
            name: kind
            for name in (*held.distinct_names, field)
            if isinstance(name, str) and (kind := labels.kind_named(name[-labels.LONGEST_NAME :]))
            if kind in redactor.kinds
        }
        self._numbers: set[int | str] = set()  # that are cards under some key
        if "card" in redactor.kinds:
            digits = filter(_is_long_number, filter(str.isdigit, held.texts))
            numbers: list[int | str] = [*held.long_numbers, *digits]
            self._numbers = {n for n in numbers if cards.is_card(str(n).encode(), b"card")}

    def suspects(self) -> Iterable[int]:
        """The indexes of the values that may change."""
        if self._field in self._secret_names:
            return range(self._count)
        suspects = {*self._found, *self._secret_names, *self._numbers}
        return self._held.holders(suspects) if suspects else ()

    def cleaned(self, value: Any) -> Any:
        """Only what changes is copied."""
        return self._clean(value, self._field, ())

    def _clean(self, value: Any, label: Any, place: Place) -> Any:
        inside = value if type(value) in _PLAIN else _plain(value)
        if type(inside) is dict:
            fields = self._clean_fields(inside, label, place)
            return value if fields is inside else fields
        if type(inside) is list:
            items = [self._clean(item, label, (*place, i)) for i, item in enumerate(inside)]
            return value if all(map(is_, items, inside)) else items
        result = self._redacted(inside, label) or self._named(inside, label)
        return self._counted(result, value, place)

    def _clean_fields(self, fields: dict[Any, Any], label: Any, place: Place) -> dict[Any, Any]:
        cleaned = {}
        is_same = True
        for index, (key, item) in enumerate(fields.items()):
            result = self._redacted(key if type(key) is str else _plain(key), label)
            here = (*place, (index, None if result else key))  # a secret names no place
            name = self._counted(result, key, here)
            if result and (name in cleaned or name in fields):
                name = f"{name} {index}"
            item_label = (key in _VALUE_KEYS and _name_of_pair(fields)) or key
            cleaned[name] = self._clean(item, item_label, here)
            is_same = is_same and name is key and cleaned[name] is item
        return fields if is_same else cleaned

    def _counted(self, result: Redacted | None, value: Any, place: Place) -> Any:
        if result is None:
            return value
        keys = tuple(step for step in place if isinstance(step, tuple))
        for kind, count in result.kinds.items():
            self.tally[kind, keys] += count
        return result.text

    def _redacted(self, leaf: Any, label: Any) -> Redacted | None:
        """What goes for its shape. A number alone in a field is judged with its key."""
        if type(leaf) is not str and type(leaf) is not int:
            return None
        if leaf not in self._numbers:
            result = self._found.get(leaf) if type(leaf) is str else None
            if result and self._is_partial(result, leaf, label):
                return None
            return result
        name = label[-64:] if isinstance(label, str) else ""
        is_id = type(leaf) is int and _NAMES_AN_ID.search(name)
        if not is_id and cards.is_card(str(leaf).encode(), name.encode(errors="replace")):
            return _whole("card")
        if isinstance(leaf, str):
            return Redactor((), self._redactor.patterns).redact([leaf]).get(leaf)
        return None

    def _is_partial(self, result: Redacted, text: Any, label: Any) -> bool:
        """Whether a shape, such as an address, is only part of what the key says is a secret."""
        return not marks.ANY_MARK.fullmatch(result.text.strip()) and bool(self._named(text, label))

    def _named(self, leaf: Any, label: Any) -> Redacted | None:
        """What goes for its key."""
        kind = self._secret_names.get(label)
        if kind is None:
            return None
        if type(leaf) is int:
            is_secret = leaf < _PAST_CARDS and labels.is_secret_number(str(leaf), kind)
        else:
            setting = Setting.ENVIRONMENT if label.isupper() else Setting.DATA
            is_secret = type(leaf) is str and labels.is_secret(
                leaf[: labels.LONGEST_JUDGED], kind, setting
            )
        return _whole(kind) if is_secret else None


def _whole(kind: str) -> Redacted:
    return Redacted(marks.redaction(kind), {kind: 1})


def _plain(value: Any) -> Any:
    """A dict, list, string or integer for what `value` holds; else None."""
    inside = contents(value)
    if isinstance(inside, Decimal) and str(inside).isdigit():
        return int(inside)
    if isinstance(inside, int) and not isinstance(inside, bool):
        return int(inside)
    return opened(inside)


def _name_of_pair(fields: dict[Any, Any]) -> str | None:
    return next((fields[key] for key in _NAME_KEYS if type(fields.get(key)) is str), None)


def _is_long_number(digits: str) -> bool:
    return cards.SHORTEST <= len(digits) <= cards.LONGEST and digits.isascii()
