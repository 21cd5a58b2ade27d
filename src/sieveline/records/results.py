"""Holds a whole tool result to the limits, and gives it the form in which it is sent."""

from collections.abc import Callable, Iterable, Set
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from operator import is_
from typing import Any

from sieveline.errors import InputError
from sieveline.records.memory import require_memory
from sieveline.tokens.containers import MAX_DEPTH, contents, lazy_items, too_deep
from sieveline.tokens.json_text import WrittenNumber, dump, json_leaf, key_names

MAX_INPUT_BYTES = 256 * 1024 * 1024

_SCALARS = frozenset({int, float, bool, type(None), WrittenNumber})
_ORDERED_UNLIKE_THEIR_TEXT = (Decimal, date, time, timedelta)
_WORTH_REMEMBERING = 1024  # characters
_MOST_CHECKED_QUICKLY = 1 << 21  # values; parts that are shared would multiply without end
_SIZE_OF_A_YIELDED_ITEM = 32  # the memory that it takes, so that an endless generator is refused


def too_large() -> InputError:
    return InputError(f"the input is over the limit of {MAX_INPUT_BYTES >> 20} MiB")


def as_sent(result: Any, keeps_leaves: bool = False) -> Any:
    """`result` in dicts, lists and leaves. If it is plain JSON already, it is the same object.

    Generators and cursors are read, once. What the serializer would turn into text becomes text
    now, where stages see it; only decimals, dates and times stay, so that they can be ordered.
    `keeps_leaves` is for a result that goes back to Python code, with its UUIDs and paths.
    """
    if _is_plain_and_within_limits(result):
        return result
    return _Conversion(lazy_items, keeps_leaves).of(result)


def check_limits(result: Any) -> None:
    """Refuses what `as_sent` would refuse, but uses up no generator."""
    if not _is_plain_and_within_limits(result):
        _Conversion(lambda _: None, keeps_leaves=True).of(result)


def _leaf_as_sent(leaf: Any) -> Any:
    if type(leaf) in _SCALARS or isinstance(leaf, _ORDERED_UNLIKE_THEIR_TEXT):
        return leaf
    return float(leaf) if isinstance(leaf, float) else json_leaf(leaf)


def _is_plain_and_within_limits(result: Any) -> bool:
    """Goes a level at a time, which spares a call for each container. False means "not sure"."""
    level: Iterable[Any] = (result,)
    size = key_size = values = 0
    for _ in range(MAX_DEPTH):
        dicts, lists = [], []
        for item in level:
            kind = type(item)
            if kind is str:
                size += len(item)
            elif kind in _SCALARS:
                continue
            elif kind is dict:
                dicts.append(item)
            elif kind is list:
                lists.append(item)
            else:
                return False
        if not dicts and not lists:
            if size + key_size + 2 * values > MAX_INPUT_BYTES:
                return False
            require_memory(size, values)
            return True
        fields = sum(map(len, dicts))
        values += fields + sum(map(len, lists))
        if values > _MOST_CHECKED_QUICKLY:
            return False
        if fields:
            try:
                key_size += fields * max(map(str.__len__, set().union(*dicts)))
            except TypeError:  # a key that is not a string
                return False
        level = chain.from_iterable(chain(map(dict.values, dicts), lists))
    return False


class _Conversion:
    """Refuses a result past the limits. Shared parts count in full, but are read only once."""

    def __init__(
        self, read_lazy: Callable[[Any], Iterable[Any] | None], keeps_leaves: bool
    ) -> None:
        self._keeps_leaves = keeps_leaves
        self._read_lazy = read_lazy
        # By id: the converted value, its size, and the original, held so that its id stays.
        self._known: dict[int, tuple[Any, int, Any]] = {}
        self._values = 0

    def of(self, result: Any) -> Any:
        converted, size = self.convert(result, 0)
        require_memory(size, self._values)
        return converted

    def convert(self, value: Any, depth: int) -> tuple[Any, int]:
        """`value` as it is sent, and about the length of its JSON."""
        if id(value) in self._known:
            return self._known[id(value)][:2]
        inside = contents(value)
        yielded = None
        if not isinstance(inside, dict | list | Set):
            yielded = self._read_lazy(inside)
            if yielded is None:
                leaf = inside if self._keeps_leaves else _leaf_as_sent(inside)
                return leaf, _checked(len(leaf)) if isinstance(leaf, str) else 0
        if depth >= MAX_DEPTH:
            raise too_deep()
        converted: Any
        if type(inside) is dict:
            converted, size = self._convert_fields(inside, depth)
        elif yielded is not None:
            converted, size = self._convert_items(yielded, depth, _SIZE_OF_A_YIELDED_ITEM)
        else:
            converted, size = self._convert_items(inside, depth)
            if isinstance(inside, Set):
                converted.sort(key=dump)
            elif all(map(is_, converted, inside)):
                converted = inside
        if yielded is not None or size > _WORTH_REMEMBERING:
            self._known[id(value)] = converted, size, value
        return converted, size

    def _convert_fields(self, fields: dict[Any, Any], depth: int) -> tuple[dict[str, Any], int]:
        items, size = self._convert_items(fields.values(), depth)
        names = key_names(fields)
        size = _checked(size + sum(map(len, names)))
        if all(map(is_, items, fields.values())) and all(map(is_, names, fields)):
            return fields, size
        return dict(zip(names, items, strict=True)), size

    def _convert_items(
        self, items: Iterable[Any], depth: int, size_of_each: int = 2
    ) -> tuple[list[Any], int]:
        converted, size = [], 0
        for item in items:
            size += size_of_each
            if type(item) is str:
                size += len(item)
            elif type(item) not in _SCALARS:
                item, inner_size = self.convert(item, depth + 1)
                size += inner_size
            if size > MAX_INPUT_BYTES:
                raise too_large()
            converted.append(item)
        self._values += len(converted)
        return converted, size


def _checked(size: int) -> int:
    if size > MAX_INPUT_BYTES:
        raise too_large()
    return size
