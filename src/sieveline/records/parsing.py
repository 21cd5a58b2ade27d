"""Reads JSON and JSON Lines."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import orjson

from sieveline.errors import InputError
from sieveline.records.memory import require_memory_to_parse
from sieveline.records.results import MAX_INPUT_BYTES, check_limits, too_large
from sieveline.tokens.containers import too_deep
from sieveline.tokens.json_text import is_written_as, read_number


def _with_every_key(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Readers take a repeated key's last value. The others stay too, so that screens see them."""
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return fields
    last = {key: index for index, (key, _) in enumerate(pairs)}
    named = {}
    for index, (key, value) in enumerate(pairs):
        name = key
        while name in fields and last.get(name) != index:
            name += f" (earlier, #{index})"
        named[name] = value
    return named


def decoder(make_object: Callable[[list[tuple[str, Any]]], Any]) -> json.JSONDecoder:
    """The standard parser, because faster ones round large integers or refuse half an emoji."""
    return json.JSONDecoder(
        object_pairs_hook=make_object, parse_float=read_number, parse_constant=read_number
    )


_DECODER = decoder(_with_every_key)
_LONGEST_FOR_ORJSON = 1 << 20  # it holds up other threads, and crashes if memory runs out
_JSON_START = re.compile(r"[\s\ufeff]*[\[{]")
_JSON_LINE_START = re.compile(r"[\s\ufeff]*\{")
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")


def read_text(stream: BinaryIO) -> str:
    if stream.seekable():  # a file that is too large is refused unread
        start, end = stream.tell(), stream.seek(0, os.SEEK_END)
        if end - stream.seek(start) > MAX_INPUT_BYTES:
            raise too_large()
    data = bytearray()
    while chunk := stream.read(1 << 20):
        data += chunk
        if len(data) > MAX_INPUT_BYTES:
            raise too_large()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not valid {error.encoding}; save it as UTF-8") from None


def quickly_parsed(text: str | bytes) -> Any:
    """What `text` spells, if the faster parser can be shown to have lost nothing. Else None."""
    if len(text) > _LONGEST_FOR_ORJSON:
        return None
    with suppress(ValueError):
        value = orjson.loads(text)
        if is_written_as(value, text):
            return value
    return None


def json_in(text: str) -> Any:
    """The one object or list that `text` spells, or None."""
    if not _JSON_START.match(text):
        return None
    value = quickly_parsed(text)
    if value is not None:
        return value
    require_memory_to_parse(text)
    try:
        value, end = _DECODER.raw_decode(text, _skip(text, 0))
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        return None
    check_limits(value)
    return value if _skip(text, end) == len(text) else None


def json_lines_in(text: str) -> list[Any] | None:
    """The objects of a text that is JSON Lines, or None."""
    if _JSON_LINE_START.match(text):
        with suppress(InputError):
            values = parse_values(text)
            check_limits(values)
            return values
    return None


def parse_values(text: str) -> list[Any]:
    """Each of the JSON values that stand one after another in `text`."""
    require_memory_to_parse(text)
    values = []
    position = 0
    try:
        while (position := _skip(text, position)) < len(text):
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"not valid JSON or JSON Lines at {place}: {_cause(error)}") from None
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        raise InputError("the input holds a number of more than 4,300 digits") from None
    return values


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 3]
    if rest == "```":
        return "remove the Markdown fence around it"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(","):
        return "remove the trailing comma"
    return error.msg


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_VALUES.match(text, position)
    return gap.end() if gap else position
