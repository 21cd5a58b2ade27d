"""Checks that turn a stage's parameters into one frozen, canonical form."""

import copy
import sys
from collections import deque
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from numbers import Real
from typing import Any

from sieveline.errors import PolicyError
from sieveline.tokens.containers import MAX_DEPTH
from sieveline.tokens.counting import Tokenizer
from sieveline.tokens.json_text import dump
from sieveline.tokens.names import tokenizer_named

Fields = str | Iterable[str]
Check = Callable[[Any], Any]


def refuse(value: Any, expected: str) -> PolicyError:
    # Strings are not repeated: one may be a tool argument, which errors must not carry.
    shown = repr(value) if value is None or type(value) in (bool, float) else type(value).__name__
    return PolicyError(f"must be {expected}, not {shown}")


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise refuse(value, "a string")
    return value


def field(value: Any) -> str:
    if not isinstance(value, str):
        raise refuse(value, "a field name")
    if not value:
        raise PolicyError("must be a field name, not an empty string")
    if value.count(".") >= MAX_DEPTH:
        raise PolicyError(f"must be a path of at most {MAX_DEPTH} steps")
    return value


def ordered(value: Any, expected: str) -> tuple[Any, ...]:
    """The items of a list, or a bare string as the only item."""
    if type(value) is list or type(value) is tuple:
        return tuple(value)
    if isinstance(value, str):
        return (value,)
    if isinstance(value, set | frozenset):
        raise PolicyError("must be a list, because a set has no stable order")
    if isinstance(value, Mapping | bytes) or not isinstance(value, Iterable):
        raise refuse(value, expected)
    return tuple(value)


def fields(value: Any) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(map(field, ordered(value, "a field name or a list of them"))))
    if not names:
        raise PolicyError("must name at least one field")
    return names


def members(value: Any) -> tuple[Any, ...]:
    """Values to look for, in a canonical order. A bare scalar is one value."""
    if isinstance(value, Mapping):
        raise PolicyError("must be a list of values, not a mapping")
    is_one = isinstance(value, str | bytes) or not isinstance(value, Iterable)
    items = [value] if is_one else list(value)
    try:
        distinct = {(type(item), item): item for item in items}.values()
    except TypeError:
        raise PolicyError("must hold plain values, not lists or mappings") from None
    if all(type(item) is str for item in distinct):
        return tuple(sorted(distinct))
    return tuple(sorted(distinct, key=lambda item: (type(item).__name__, dump(item))))


def amount(value: Any) -> int:
    """A number of tokens or records, rounded down."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise refuse(value, "a number")
    number: Any = value
    if not number >= 0:
        raise PolicyError("must be zero or more")
    return int(min(number, sys.maxsize))


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise refuse(value, "true or false")
    return value


def tokenizer(value: Any) -> Tokenizer | None:
    if isinstance(value, str):
        return tokenizer_named(value)
    if value is not None and not callable(value):
        raise refuse(value, "a function from text to a count, or a tokenizer's name")
    checked: Tokenizer | None = value
    return checked


def choice(*options: str) -> Check:
    def check(value: Any) -> str:
        if not isinstance(value, str) or value not in options:
            raise PolicyError(f"must be one of {', '.join(map(repr, options))}")
        return value

    return check


def optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def checked(owner: str, name: str, check: Check, value: Any) -> Any:
    """`check(value)`, with the stage and parameter named in its error."""
    try:
        return check(value)
    except PolicyError as error:
        raise PolicyError(f"{owner}: {name} {error}") from error.__cause__


def id_field(value: Any) -> str | tuple[str, ...] | None:
    names: tuple[str, ...] | None = checked("sieveline", "id_field", optional(fields), value)
    return names[0] if names and len(names) == 1 else names


def frozen(value: Any, depth: int = 0) -> Any:
    """A copy that later changes to `value` do not reach. A generator is read once."""
    if type(value) is str:
        return value
    if depth > MAX_DEPTH:
        raise PolicyError(f"a parameter is nested over {MAX_DEPTH} levels deep, or contains itself")
    if type(value) is dict:
        return {key: frozen(item, depth + 1) for key, item in value.items()}
    if isinstance(value, KeysView | ValuesView | ItemsView) or (
        isinstance(value, Iterator) and not hasattr(value, "read")
    ):
        value = list(value)
    if type(value) in (list, tuple):
        return type(value)([frozen(item, depth + 1) for item in value])
    return copy.copy(value) if isinstance(value, dict | list | set | deque | bytearray) else value
