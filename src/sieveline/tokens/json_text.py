"""The default serializer: compact JSON that is valid for any Python value."""

import binascii
import json
import math
import re
from collections.abc import Callable, Collection, Set
from datetime import date, time
from numbers import Number
from operator import countOf
from typing import Any

import orjson

from sieveline.tokens.containers import MAX_DEPTH, contents, has_own_text, too_deep
from sieveline.tokens.tables import distinct_names

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_WITHOUT_WORDS = (Number, date, time, bytes, bytearray)
_LEAVES = frozenset({str, int, float, bool, type(None)})
_WORTH_COPYING = 1 << 16  # bytes
_LONGEST_NUMBER_BITS = 14_000  # Python's JSON parser refuses numbers of over 4,300 digits


class WrittenNumber(float):
    """A number from JSON text that Python would spell otherwise, such as 1.10 or 1e400."""

    __slots__ = ("text",)
    text: str

    def __reduce__(self) -> tuple[Callable[[str], float], tuple[str]]:
        return read_number, (self.text,)


def read_number(text: str) -> float:
    """A JSON number with a fraction or an exponent, which is written back as it came."""
    number = float(text)
    if orjson.dumps(number) == text.encode():
        return number
    written = WrittenNumber(number)
    written.text = text
    return written


def dump(value: Any) -> bytes:
    """`value` as compact JSON in UTF-8."""
    data = _dump(value)
    # orjson's result holds on to a buffer of 4 KB or more, which adds up over many records.
    return memoryview(data).tobytes() if len(data) < _WORTH_COPYING else data


def _dump(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _as_written, orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError:
        return orjson.dumps(with_leaves(value, _leaf_for_orjson), _as_written)


def _as_written(value: Any) -> orjson.Fragment:
    if type(value) is not WrittenNumber:
        raise TypeError
    return orjson.Fragment(value.text)


def to_json(value: Any) -> str:
    return _dump(value).decode()


def is_written_as(value: Any, text: str | bytes) -> bool:
    """Whether `text` is `value` in the compact or the indented form that most writers give.

    It is several times as fast as parsing `text`, and shows that it has no repeated key.
    Bytes must be in the compact form.
    """
    try:
        if isinstance(text, bytes):
            return orjson.dumps(value) == text
        return orjson.dumps(value, None, orjson.OPT_INDENT_2 * (text[1:2] == "\n")).decode() == text
    except TypeError:
        return False


def characters(utf8: bytes) -> int:
    """`len(utf8.decode())`, without building the string."""
    if utf8.isascii():
        return len(utf8)
    import numpy  # ten times as fast as `bytes.translate`

    return len(utf8) - int(numpy.count_nonzero(numpy.frombuffer(utf8, numpy.int8) < -0x40))


def plain(value: Any) -> Any:
    """A copy of `value` that holds JSON's types only."""
    return with_leaves(value, json_leaf)


def printable(text: str) -> str:
    """`text` with any half of a surrogate pair spelled out, so that it encodes as UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def with_leaves(value: Any, leaf: Callable[[Any], Any], depth: int = 0) -> Any:
    """A copy of `value` in lists and dicts with string keys, and `leaf` applied to all else."""
    if type(value) in _LEAVES:
        return leaf(value)
    inside = contents(value)
    if not isinstance(inside, dict | list | Set):
        return leaf(inside)
    if depth >= MAX_DEPTH:
        raise too_deep()
    if isinstance(inside, dict):
        items = [with_leaves(item, leaf, depth + 1) for item in inside.values()]
        return dict(zip(_printable_names(inside), items, strict=True))
    items = [with_leaves(item, leaf, depth + 1) for item in inside]
    return sorted(items, key=dump) if isinstance(inside, Set) else items


def key_names(keys: Collection[Any]) -> list[str]:
    """The keys of a dict as JSON has them. 1 and "1" are two keys, so they get two names."""
    if countOf(map(type, keys), str) == len(keys):
        return list(keys)
    names: dict[str, None] = {}
    for key in map(plain, keys):
        name = key if isinstance(key, str) else to_json(key)
        while name in names:
            name += f"_{len(names)}"
        names[name] = None
    return list(names)


def _printable_names(keys: Collection[Any]) -> list[str]:
    names = key_names(keys)
    return names if "".join(names).isascii() else distinct_names(map(printable, names))


def json_leaf(value: Any) -> str | int | float | None:
    if value is None or type(value) is bool or type(value) is WrittenNumber:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if not isinstance(value, int):
        return _describe(value)
    if value.bit_length() > _LONGEST_NUMBER_BITS:
        from decimal import Decimal

        return format(Decimal(value), "f")
    return int(value)


def own_text(value: object) -> str | None:
    """The words that a URL, a path, an exception or the like is sent as. A repr is never sent."""
    if not has_own_text(type(value)) or isinstance(value, _WITHOUT_WORDS):
        return None
    return _ADDRESS.sub("", str(value))


def _leaf_for_orjson(value: Any) -> Any:
    """Spells out the integers and strings that are valid JSON but that orjson refuses."""
    scalar = json_leaf(value)
    try:
        orjson.dumps(scalar, _as_written)
    except TypeError:
        return orjson.Fragment(printable(json.dumps(scalar, ensure_ascii=False)))
    return scalar


def _describe(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        return binascii.b2a_base64(bytes(value), newline=False).decode()
    if isinstance(value, Number | range):
        return _ADDRESS.sub("", str(value))
    text = own_text(value)
    return class_mark(value) if text is None else text


def class_mark(value: object) -> str:
    """What stands for a value that has no text, or whose text cannot be had."""
    return f"<{type(value).__name__}>"
