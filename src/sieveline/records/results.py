"""Holds a whole tool result to the limits, and gives it the form in which it is sent."""

from collections.abc import Set
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from sieveline.errors import InputError
from sieveline.tokens.containers import MAX_DEPTH, SEQUENCES, as_dict, too_deep
from sieveline.tokens.json_text import json_leaf, with_leaves

MAX_INPUT_BYTES = 256 * 1024 * 1024

_SCALARS = frozenset({int, float, bool, type(None)})
_COMPARABLE = (int, float, Decimal, date, time, timedelta)
_WORTH_REMEMBERING = 1024  # characters


def too_large() -> InputError:
    return InputError(f"the input is over the limit of {MAX_INPUT_BYTES >> 20} MiB")


def as_sent(result: Any) -> Any:
    """Objects that the serializer would turn into text become text now, where gates see it."""
    walk = _Walk()
    walk.size(result)
    return result if walk.is_json else with_leaves(result, _leaf_as_sent)


def check_limits(result: Any) -> None:
    _Walk().size(result)


def _leaf_as_sent(leaf: Any) -> Any:
    return leaf if isinstance(leaf, _COMPARABLE) else json_leaf(leaf)


class _Walk:
    """Refuses a result past the limits. Shared parts count in full, but are walked only once."""

    def __init__(self) -> None:
        self.is_json = True
        self._sizes: dict[int, tuple[int, Any]] = {}  # the value is held, so that its id stays

    def size(self, value: Any, depth: int = 0) -> int:
        """At most the length of the JSON for `value`."""
        if id(value) in self._sizes:
            return self._sizes[id(value)][0]
        inside = value
        if type(value) is not dict and type(value) is not list:
            self.is_json &= type(value) is str or type(value) in _SCALARS
            inside = list(value) if isinstance(value, (*SEQUENCES, Set)) else as_dict(value)
            if inside is None:
                return _checked(len(value)) if isinstance(value, str | bytes | bytearray) else 0
        if depth >= MAX_DEPTH:
            raise too_deep()
        size = 2 * len(inside)
        if type(inside) is dict:
            try:
                size += len("".join(inside))
            except TypeError:
                self.is_json = False
            inside = inside.values()
        for item in inside:
            if type(item) is str:
                size += len(item)
            elif type(item) not in _SCALARS:
                size += self.size(item, depth + 1)
        if size > _WORTH_REMEMBERING:
            self._sizes[id(value)] = _checked(size), value
        return size


def _checked(size: int) -> int:
    if size > MAX_INPUT_BYTES:
        raise too_large()
    return size
