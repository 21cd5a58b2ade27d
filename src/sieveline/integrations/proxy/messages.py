"""Reads and writes JSON-RPC messages."""

import re
from typing import Any, NamedTuple

from sieveline.errors import InputError
from sieveline.integrations.proxy.framing import TOO_LARGE, Line
from sieveline.integrations.shaper import INTERNAL_ERROR
from sieveline.records.parsing import decoder, quickly_parsed
from sieveline.tokens.json_text import dump

Message = dict[str, Any]

CONNECTION_CLOSED = -32000
INVALID_REQUEST = -32600
UNREADABLE: Any = object()

_ID = rb'"id"\s*:\s*(-?\d{1,30}|"[^"\\\x00-\x1f\x80-\xff]{0,200}")\s*'
_VERSION = rb'(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?'
_LEADING_ID = re.compile(
    rb"\s*\{\s*" + _VERSION + rb'(?:"method"\s*:\s*"[^"]*"\s*,\s*)?' + _ID + b","
)
_METHOD = re.compile(rb"\s*\{\s*(?:" + _VERSION + _ID + rb",\s*)?" + _VERSION + rb'"method"')
_TRAILING_ID = re.compile(_ID + rb'(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$')
_EDGE = 400


class Parsed(NamedTuple):
    value: Any  # or UNREADABLE
    # Parsers differ on repeated keys and bad UTF-8, and some end a line at a carriage return.
    has_one_reading: bool = False


class _RepeatedKey(Exception):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> Message:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _RepeatedKey
    return fields


# A hook in Python also lets other threads run while a large message is parsed.
_STRICT = decoder(_unique)
_LENIENT = decoder(lambda pairs: dict(pairs))


def parse(data: bytes) -> Parsed:
    line = data.rstrip(b"\r\n")
    try:
        return Parsed(quickly_parsed(line) or _STRICT.decode(line.decode()), b"\r" not in line)
    except (_RepeatedKey, ValueError, RecursionError):
        pass
    try:
        return Parsed(_LENIENT.decode(data.decode("utf-8-sig", "replace")))
    except (ValueError, RecursionError):
        return Parsed(UNREADABLE)


def starts_with_method(head: bytes) -> bool:
    """Whether this is a request or a notification, in the order of fields that SDKs write."""
    return _METHOD.match(head[:_EDGE]) is not None


def id_at_edge(head: bytes, tail: bytes) -> Any:
    """The id of a message that is not read whole, if it stands where SDKs put it."""
    found = _LEADING_ID.match(head[:_EDGE]) or _TRAILING_ID.search(tail[-_EDGE:])
    if not found:
        return None
    value = parse(found[1]).value
    return None if value is UNREADABLE else value


def result_answer(request_id: Any, result: Message) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def error_answer(request_id: Any, code: int, words: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": words}}


def refused(head: bytes, tail: bytes, cause: str) -> Message | None:
    """The error for a request that cannot be read, so that its client does not wait for ever."""
    request_id = id_at_edge(head, tail) if starts_with_method(head) else None
    if request_id is None:
        return None
    return error_answer(request_id, INVALID_REQUEST, cause)


def refused_as_too_large(line: Line) -> bytes:
    error = refused(line.data, line.skip(), TOO_LARGE)
    return dump(error or error_answer(None, INVALID_REQUEST, TOO_LARGE))


def encode(messages: list[Any], is_batch: bool) -> bytes | None:
    if not messages:
        return None
    return dump(messages if is_batch or len(messages) > 1 else messages[0])


def encode_or_fail(message: Message) -> bytes | None:
    """An answer that cannot be written becomes an error. Any other such message is dropped."""
    try:
        return dump(message)
    except InputError as error:
        if "method" in message or type(message.get("id")) not in (str, int):
            return None
        return dump(error_answer(message["id"], INTERNAL_ERROR, str(error)))
