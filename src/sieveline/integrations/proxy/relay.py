"""Decides what becomes of each message between one client and a server, on any transport."""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

from sieveline.errors import InputError
from sieveline.integrations.answers import CALL, TASK_STATE, WATCHED, Answers, Client
from sieveline.integrations.blocks import exact_json_in
from sieveline.integrations.proxy.framing import TOO_LARGE, Line
from sieveline.integrations.proxy.pending import MOST_OPEN, Pending, Request
from sieveline.integrations.shaper import INTERNAL_ERROR, error_result, warn, withheld
from sieveline.policy.extras import Block
from sieveline.tokens.json_text import dump, is_written_as

CONNECTION_CLOSED = -32000
INVALID_REQUEST = -32600

_KEYS = frozenset({"jsonrpc", "id", "method", "params", "result", "error"})
_ID = rb'"id"\s*:\s*(-?\d{1,30}|"[^"\\\x00-\x1f\x80-\xff]{0,200}")\s*'
_VERSION = rb'(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?'
_LEADING_ID = re.compile(
    rb"\s*\{\s*" + _VERSION + rb'(?:"method"\s*:\s*"[^"]*"\s*,\s*)?' + _ID + b","
)
_METHOD = re.compile(rb"\s*\{\s*(?:" + _VERSION + _ID + rb",\s*)?" + _VERSION + rb'"method"')
_TRAILING_ID = re.compile(_ID + rb'(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$')
_EDGE = 400
_NOT_JSON = "The message is not JSON that can be read"
_UNREADABLE: Any = object()


class Routed(NamedTuple):
    """Each is one JSON text. Bytes that came in and need no change are the same object."""

    to_server: bytes | None
    to_client: bytes | None = None
    message: Any = None  # as parsed


class Relay:
    """In observe mode every message goes on as it came, whatever it holds."""

    def __init__(self, answers: Answers, client: Client | None = None) -> None:
        self.pending = Pending()
        self.enforces = answers.shaper.enforces
        self._answers = answers
        self._client = client or Client()

    def from_client(self, data: bytes) -> Routed:
        parsed = _parse(data)
        if parsed is _UNREADABLE and self.enforces and (error := refused(data, data, _NOT_JSON)):
            return Routed(None, error)
        messages = parsed if type(parsed) is list else [parsed]
        replies: list[Block] = []
        passed = [m for m in messages if type(m) is not dict or self._request(m, replies)]
        if not self.enforces or parsed is _UNREADABLE:
            return Routed(data, None, parsed)  # what was not read is not pending, so gets no answer
        is_batch = type(parsed) is list
        if len(passed) == len(messages) and _has_one_reading(data, parsed):
            return Routed(data, _encode(replies, is_batch), parsed)
        try:
            return Routed(_encode(passed, is_batch), _encode(replies, is_batch), parsed)
        except InputError as error:
            return Routed(None, self.fail_all(str(error), passed), parsed)

    def from_server(self, data: bytes) -> bytes | None:
        parsed = _parse(data)
        if type(parsed) not in (dict, list):
            if not self.enforces:
                return data
            return self.unreadable(data, data, _NOT_JSON)
        messages = parsed if type(parsed) is list else [parsed]
        passed = list(map(self._from_server, messages))
        if not self.enforces:
            return data
        is_same = all(new is old for new, old in zip(passed, messages, strict=True))
        if is_same and _has_one_reading(data, parsed):
            return data
        texts = [text for message in passed if message and (text := _safely(message))]
        if not texts:
            return None
        return b"[%s]" % b",".join(texts) if type(parsed) is list else texts[0]

    def unreadable(self, head: bytes, tail: bytes, cause: str) -> bytes | None:
        """Drops a message. If it shows which request it answers, that request fails."""
        if head.isspace() or not head:
            return None
        warn("sieveline.message_dropped", cause=cause)
        answered = None if _METHOD.match(head[:_EDGE]) else _id_at_edge(head, tail)
        request = None if answered is None else self.pending.take(answered)
        return dump(refusal(request, cause)) if request else None

    def fail_all(self, cause: str, messages: list[Any]) -> bytes | None:
        taken = (self.pending.take(m.get("id")) for m in messages if type(m) is dict)
        errors = [error_answer(request.id, INVALID_REQUEST, cause) for request in taken if request]
        return _encode(errors, len(messages) > 1)

    def _request(self, message: Block, replies: list[Block]) -> bool:
        """Notes a request. False if it was answered here, and must not reach the server."""
        method, params = message.get("method"), message.get("params")
        if method == "notifications/cancelled" and type(params) is dict:
            self.pending.cancel(params.get("requestId"))
        if method is None or "id" not in message:
            return True
        if type(message["id"]) in (dict, list) or type(method) is not str:
            usable = None if type(message["id"]) in (dict, list) else message["id"]
            replies.append(error_answer(usable, INVALID_REQUEST, "The id or method is not valid"))
            return False
        request = Request(message["id"], method)
        if self.enforces and request.id in self.pending:  # the two answers could be mixed up
            replies.append(error_answer(request.id, INVALID_REQUEST, "This id is already in use"))
            return False
        if method in WATCHED:
            call = self._answers.call_in(method, params, self._client)
            request = request._replace(call=call, trace=_trace_in(params))
            if call and method == CALL and call.tool == self._answers.shaper.page_tool:
                with _joined(request.trace):
                    replies.append(_answer(request.id, self._answers.shaper.page_result(call)))
                return False
        if (oldest := self.pending.add(request)) and self.enforces:
            cause = f"Given up, because {MOST_OPEN:,} newer requests are waiting"
            replies.append(error_answer(oldest.id, INTERNAL_ERROR, cause))
        return True

    def _from_server(self, given: Any) -> Block | None:
        if type(given) is not dict:
            return None
        message: Block = given
        if not message.keys() <= _KEYS:  # some parsers would read "Result" as "result"
            kept = {k: v for k, v in message.items() if k in _KEYS or k.casefold() not in _KEYS}
            message = message if len(kept) == len(message) else kept
        if "result" in message or "error" in message:
            return self._answered(message)
        if type(method := message.get("method")) is not str:
            return None
        if method.startswith("notifications/tasks"):
            params = message.get("params")
            call = self._answers.call_in(TASK_STATE, params, self._client)
            try:
                state = self._answers.task_state(call, params)
            except RecursionError:
                return None
            return {**message, "params": state} if state else message
        return message

    def _answered(self, message: Block) -> Block | None:
        key = "result" if message.get("error") is None and "result" in message else "error"
        request = self.pending.take(message.get("id"))
        if request is None:
            return self._unasked(message, key)
        is_addressed = type(message.get("id")) is type(request.id)
        if request.method not in WATCHED:
            # With its own request's id, no client can take it for a tool call's answer.
            return message if is_addressed else {**message, "id": request.id}
        shape = self._answers.result if key == "result" else self._answers.error
        try:
            with _joined(request.trace):
                shaped = shape(request.method, request.call, message[key])
        except Exception as error:
            return refusal(request, type(error).__name__)
        answer = {"jsonrpc": "2.0", "id": request.id, key: shaped or message[key]}
        is_same = not shaped and is_addressed and answer == message
        return message if is_same else answer

    def _unasked(self, message: Block, key: str) -> Block | None:
        """A second answer, or one to nothing. An error with no id is about a garbled request."""
        if key == "error" and message.get("id") is None and "result" not in message:
            if not any(request.call for request in self.pending.open()):
                return message
            return error_answer(None, INVALID_REQUEST, "The server could not read a request")
        if self.enforces:
            warn("sieveline.message_dropped", cause="It answers no open request")
        return None


def error_answer(request_id: Any, code: int, words: str) -> Block:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": words}}


def refusal(request: Request, cause: str) -> Block:
    """A tool call fails with a result, which its model gets to read."""
    if request.method == CALL:
        return _answer(request.id, error_result(withheld(cause)))
    return error_answer(request.id, INTERNAL_ERROR, cause)


def refused(head: bytes, tail: bytes, cause: str) -> bytes | None:
    """The error for a request that cannot be read, so that its client does not wait for ever."""
    request_id = _id_at_edge(head, tail) if _METHOD.match(head[:_EDGE]) else None
    return None if request_id is None else dump(error_answer(request_id, INVALID_REQUEST, cause))


def refused_as_too_large(line: Line) -> bytes:
    error = refused(line.data, line.skip(), TOO_LARGE)
    return error or dump(error_answer(None, INVALID_REQUEST, TOO_LARGE))


def _answer(request_id: Any, result: Block) -> Block:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def _id_at_edge(head: bytes, tail: bytes) -> Any:
    """The id of a message that cannot be read whole, if it stands where SDKs put it."""
    found = _LEADING_ID.match(head[:_EDGE]) or _TRAILING_ID.search(tail[-_EDGE:])
    value = _parse(found[1]) if found else None
    return None if value is _UNREADABLE else value


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return _UNREADABLE


def _has_one_reading(data: bytes, parsed: Any) -> bool:
    """Parsers differ on repeated keys and bad UTF-8, and some end a line at a carriage return."""
    try:
        text = data.rstrip().decode()
    except UnicodeDecodeError:
        return False
    return "\r" not in text and (is_written_as(parsed, text) or exact_json_in(text) is not None)


def _encode(messages: list[Any], is_batch: bool) -> bytes | None:
    if not messages:
        return None
    return dump(messages if is_batch or len(messages) > 1 else messages[0])


def _safely(message: Block) -> bytes | None:
    try:
        return dump(message)
    except InputError as error:
        is_answer = "method" not in message and type(message.get("id")) in (str, int)
        return dump(error_answer(message["id"], INTERNAL_ERROR, str(error))) if is_answer else None


def _trace_in(params: Any) -> dict[str, str] | None:
    meta = params.get("_meta") if type(params) is dict else None
    if type(meta) is not dict or "traceparent" not in meta:
        return None
    return {k: v for k in ("traceparent", "tracestate") if type(v := meta.get(k)) is str}


def _joined(trace: dict[str, str] | None) -> AbstractContextManager[None]:
    return _under(trace) if trace else nullcontext()


@contextmanager
def _under(trace: dict[str, str]) -> Iterator[None]:
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    token = context.attach(TraceContextTextMapPropagator().extract(trace))
    try:
        yield
    finally:
        context.detach(token)
