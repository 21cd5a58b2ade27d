"""The default serializer: compact JSON that is valid for any Python value."""

import binascii
import json
import math
import re
import sys
from collections.abc import Callable, Set
from datetime import date, time
from enum import Enum
from numbers import Number
from typing import Any

import orjson

from sieveline.tokens.containers import MAX_DEPTH, SEQUENCES, as_dict, contents, too_deep

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_WITHOUT_WORDS = (Number, date, time, bytes, bytearray)
_UTF8_CONTINUATIONS = bytes(range(0x80, 0xC0))
_WORTH_COPYING = 1 << 16  # bytes
_LONGEST_NUMBER_BITS = 14_000  # Python's JSON parser refuses numbers of over 4,300 digits


class WrittenNumber(float):
    """A number from JSON text that Python would spell otherwise, such as 1.10 or 1e400."""

    __slots__ = ("text",)
    text: str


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
        return orjson.dumps(with_leaves(value, _leaf_for_orjson))


def _as_written(value: Any) -> orjson.Fragment:
    if type(value) is not WrittenNumber:
        raise TypeError
    return orjson.Fragment(value.text)


def to_json(value: Any) -> str:
    return _dump(value).decode()


def is_written_as(value: Any, text: str) -> bool:
    """Whether `text` is `value` in the compact or the indented form that most writers give.

    It is several times as fast as parsing `text`, and shows that it has no repeated key.
    """
    try:
        return orjson.dumps(value, None, orjson.OPT_INDENT_2 * (text[1:2] == "\n")).decode() == text
    except TypeError:
        return False


def characters(utf8: bytes) -> int:
    """`len(utf8.decode())`, without building the string."""
    if utf8.isascii():
        return len(utf8)
    if "numpy" not in sys.modules:  # ten times as fast, but not worth its import for this alone
        return len(utf8.translate(None, _UTF8_CONTINUATIONS))
    import numpy

    return len(utf8) - int(numpy.count_nonzero(numpy.frombuffer(utf8, numpy.int8) < -0x40))


def plain(value: Any) -> Any:
    """A copy of `value` that holds JSON's types only."""
    return with_leaves(value, json_leaf)


def printable(text: str) -> str:
    """`text` with any half of a surrogate pair spelled out, so that it encodes as UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def with_leaves(value: Any, leaf: Callable[[Any], Any], depth: int = 0) -> Any:
    """A copy of `value` in lists and dicts with string keys, and `leaf` applied to all else."""
    if isinstance(value, Enum):
        return with_leaves(value.value, leaf, depth)
    if value is None or isinstance(value, str | int | float):
        return leaf(value)
    fields = as_dict(value)
    if fields is None and not isinstance(value, (*SEQUENCES, Set)):
        inside = contents(value)
        return leaf(value) if inside is value else with_leaves(inside, leaf, depth)
    if depth >= MAX_DEPTH:
        raise too_deep()
    if fields is None:
        items = [with_leaves(item, leaf, depth + 1) for item in value]
        return sorted(items, key=dump) if isinstance(value, Set) else items
    converted: dict[str, Any] = {}
    for key, item in fields.items():
        name = plain(key)
        name = printable(name) if isinstance(name, str) else to_json(name)
        while name in converted:  # 1 and "1" are two keys, and both values must survive
            name += f"_{len(converted)}"
        converted[name] = with_leaves(item, leaf, depth + 1)
    return converted


def json_leaf(value: Any) -> str | int | float | None:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, int) and value.bit_length() > _LONGEST_NUMBER_BITS:
        from decimal import Decimal

        return format(Decimal(value), "f")
    return value if value is None or isinstance(value, str | int) else _describe(value)


def own_text(value: object) -> str | None:
    """The words that a URL, a path, an exception or the like is sent as. A repr is never sent."""
    if type(value).__str__ is object.__str__ or isinstance(value, _WITHOUT_WORDS):
        return None
    return _ADDRESS.sub("", str(value))


def _leaf_for_orjson(value: Any) -> Any:
    """Spells out the integers and strings that are valid JSON but that orjson refuses."""
    if type(value) is WrittenNumber:
        return _as_written(value)
    scalar = json_leaf(value)
    try:
        orjson.dumps(scalar)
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
    return f"<{type(value).__name__}>" if text is None else text
