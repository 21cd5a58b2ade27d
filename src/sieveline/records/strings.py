"""Finds and replaces the string leaves of nested values. Reprs are never read."""

from collections.abc import Callable, Set
from operator import is_
from typing import Any

from sieveline.tokens.containers import MAX_DEPTH, contents, too_deep
from sieveline.tokens.json_text import WrittenNumber, dump, own_text

# From the top of a value down to a leaf. A step is a list's index, or a dict's (index, key).
Place = tuple[int | tuple[int, Any], ...]

_NO_TEXT = frozenset({int, float, bool, type(None), WrittenNumber})


def strings_in(value: Any, keys: bool = False) -> list[str]:
    """Every string in `value`, in order; with `keys`, its dicts' keys too."""
    found: list[str] = []
    _collect((value,), found, keys, 0)
    return found


def _collect(items: Any, found: list[str], keys: bool, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise too_deep()
    for item in items:
        kind = type(item)
        if kind is str:
            found.append(item)
        elif kind not in _NO_TEXT:
            inside = item if kind is dict or kind is list else opened(item)
            if type(inside) is dict:
                if keys:
                    _collect(inside, found, keys, depth + 1)
                _collect(inside.values(), found, keys, depth + 1)
            elif type(inside) is list:
                _collect(inside, found, keys, depth + 1)
            elif isinstance(inside, str):
                found.append(inside)


def replace_strings(
    value: Any, change: Callable[[str, Place], str], keys: bool = False, place: Place = ()
) -> Any:
    """`value` with each string passed through `change`. Only what changes is copied."""
    if type(value) in _NO_TEXT:
        return value
    inside = value if type(value) in (str, dict, list) else opened(value)
    if inside is None:
        return value
    if isinstance(inside, str):
        text = change(inside, place)
        return value if text == inside else text
    if len(place) >= MAX_DEPTH:
        raise too_deep()
    if isinstance(inside, list):
        items = [replace_strings(item, change, keys, (*place, i)) for i, item in enumerate(inside)]
        return value if all(map(is_, items, inside)) else items
    fields = {}
    same = True
    for index, (key, item) in enumerate(inside.items()):
        here = (*place, (index, key))
        name = _replace_in_key(key, change, here) if keys else key
        if name != key and (name in fields or name in inside):
            name = f"{name} {index}"
        fields[name] = replace_strings(item, change, keys, here)
        same = same and name == key and fields[name] is item
    return value if same else fields


def _replace_in_key(key: Any, change: Callable[[str, Place], str], place: Place) -> Any:
    if isinstance(key, str):
        return change(key, place)
    changed = replace_strings(key, change, True, place)
    # A changed tuple has become a list, which cannot be a key.
    return changed if changed is key or isinstance(changed, str) else dump(changed).decode()


def opened(value: Any) -> str | list[Any] | dict[Any, Any] | None:
    """What the serializer would find in a value that is not one of JSON's own types."""
    inside = contents(value)
    if isinstance(inside, dict | list):
        return inside
    if isinstance(inside, str):
        return str.__str__(inside)
    if isinstance(inside, Set):
        return sorted(inside, key=dump)
    return own_text(inside)
