"""Reads JSON and JSON Lines."""

import json
import os
import re
from typing import Any, BinaryIO

from sieveline.errors import InputError
from sieveline.records.results import MAX_INPUT_BYTES, too_large
from sieveline.tokens.containers import too_deep

# The standard parser, because faster ones round large integers or refuse half an emoji.
_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")


def read_result(stream: BinaryIO) -> Any:
    """The one JSON value in `stream`, a list if there are several, or None if there is none."""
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
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not valid {error.encoding}; save it as UTF-8") from None
    del data
    values = parse_values(text)
    if len(values) > 1:
        return values
    return values[0] if values else None


def parse_values(text: str) -> list[Any]:
    """Each of the JSON values that stand one after another in `text`."""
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
