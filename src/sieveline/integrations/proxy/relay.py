"""Decides what becomes of each message between one client and a server, on any transport."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from sieveline.errors import InputError
from sieveline.integrations.answers import (
    CALL,
    TASK_STATE,
    WATCHED,
    Answers,
    AnswerWithheld,
    Question,
)
from sieveline.integrations.members import field
from sieveline.integrations.proxy.messages import (
    INVALID_REQUEST,
    UNREADABLE,
    Message,
    encode,
    encode_or_fail,
    error_answer,
    id_at_edge,
    parse,
    refused,
    result_answer,
    starts_with_method,
)
from sieveline.integrations.proxy.pending import MOST_OPEN, OpenRequest, Pending
from sieveline.integrations.shaper import INTERNAL_ERROR, error_result, warn, withheld
from sieveline.tokens.json_text import dump

_KEYS = frozenset({"jsonrpc", "id", "method", "params", "result", "error"})
_NOT_JSON = "The message is not JSON that can be read"

# One of the proxy's own answers. One that is a run, and so may wait for the audit log, is put off.
OwnAnswer = Message | Callable[[], Message]


class Routed(NamedTuple):
    to_server: bytes | None  # bytes that came in and need no change are the same object
    message: Any = None  # as parsed
    own_answers: Sequence[OwnAnswer] = ()

    @property
    def may_wait(self) -> bool:
        return any(map(callable, self.own_answers))

    def to_client(self) -> bytes | None:
        answers = [answer() if callable(answer) else answer for answer in self.own_answers]
        return encode(answers, type(self.message) is list)


class Relay:
    """In observe mode every message goes on as it came, whatever it holds."""

    def __init__(self, answers: Answers, headers: Mapping[str, str] | None = None) -> None:
        self.pending = Pending()
        # A watched policy may enforce at any time, and for calls that are still in flight.
        self.enforces = answers.shaper.enforces or answers.shaper.policy.is_watched
        self._answers = answers
        self._headers = headers

    def from_client(self, data: bytes) -> Routed:
        parsed, has_one_reading = parse(data)
        if parsed is UNREADABLE:  # it is not pending, so it gets no answer from the server
            error = refused(data, data, _NOT_JSON) if self.enforces else None
            return Routed(None, None, [error]) if error else Routed(data)
        messages = parsed if type(parsed) is list else [parsed]
        replies: list[OwnAnswer] = []
        passed = [m for m in messages if type(m) is not dict or self._request(m, replies)]
        if not self.enforces:
            return Routed(data, parsed)
        if len(passed) == len(messages) and has_one_reading:
            return Routed(data, parsed, replies)
        try:
            return Routed(encode(passed, type(parsed) is list), parsed, replies)
        except InputError as error:
            return Routed(None, parsed, [*replies, *self.fail_all(str(error), passed)])

    def from_server(self, data: bytes) -> bytes | None:
        parsed, has_one_reading = parse(data)
        if type(parsed) not in (dict, list):
            if not self.enforces:
                return data
            return self.unreadable(data, data, _NOT_JSON)
        messages = parsed if type(parsed) is list else [parsed]
        passed = list(map(self._from_server, messages))
        is_same = all(new is old for new, old in zip(passed, messages, strict=True))
        if not self.enforces or (is_same and has_one_reading):
            return data
        texts = list(filter(None, map(encode_or_fail, filter(None, passed))))
        if not texts:
            return None
        return b"[%s]" % b",".join(texts) if type(parsed) is list else texts[0]

    def unreadable(self, head: bytes, tail: bytes, cause: str) -> bytes | None:
        """Drops a message. If it shows which request it answers, that request fails."""
        if head.isspace() or not head:
            return None
        warn("sieveline.message_dropped", cause=cause)
        answered = None if starts_with_method(head) else id_at_edge(head, tail)
        request = None if answered is None else self.pending.take(answered)
        return dump(refusal(request, cause)) if request else None

    def fail_all(self, cause: str, messages: list[Any]) -> list[Message]:
        taken = (self.pending.take(m.get("id")) for m in messages if type(m) is dict)
        return [error_answer(request.id, INVALID_REQUEST, cause) for request in taken if request]

    def _request(self, message: Message, replies: list[OwnAnswer]) -> bool:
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
        request = OpenRequest(message["id"], method, uri=field(params, "uri"))
        if self.enforces and request.id in self.pending:  # the two answers could be mixed up
            replies.append(error_answer(request.id, INVALID_REQUEST, "This id is already in use"))
            return False
        if method in WATCHED:
            question = self._answers.question(method, params, request.id, self._headers)
            if self._answers.is_answered_here(question):
                replies.append(partial(self._own_answer, request.id, question))
                return False
            request = request._replace(question=self._answers.begin(question))
        if (oldest := self.pending.add(request)) and self.enforces:
            cause = f"Given up, because {MOST_OPEN:,} newer requests are waiting"
            replies.append(error_answer(oldest.id, INTERNAL_ERROR, cause))
        return True

    def _own_answer(self, request_id: Any, question: Question) -> Message:
        return result_answer(request_id, self._answers.own_result(question))

    def _from_server(self, given: Any) -> Message | None:
        if type(given) is not dict:
            return None
        message: Message = given
        if not message.keys() <= _KEYS:  # some parsers would read "Result" as "result"
            kept = {k: v for k, v in message.items() if k in _KEYS or k.casefold() not in _KEYS}
            message = message if len(kept) == len(message) else kept
        if "result" in message or "error" in message:
            return self._answered(message)
        if type(method := message.get("method")) is not str:
            return None
        if method.startswith("notifications/tasks"):
            params = message.get("params")
            question = self._answers.question(TASK_STATE, params, None, self._headers)
            try:
                state = self._answers.result(question, params)
            except AnswerWithheld:
                return None
            return {**message, "params": state} if state else message
        return message

    def _answered(self, message: Message) -> Message | None:
        key = "result" if message.get("error") is None and "result" in message else "error"
        request = self.pending.take(message.get("id"))
        if request is None:
            return self._unasked(message, key)
        is_addressed = type(message.get("id")) is type(request.id)
        if request.question is None:
            # With its own request's id, no client can take it for a tool call's answer.
            return message if is_addressed else {**message, "id": request.id}
        shape = self._answers.result if key == "result" else self._answers.error
        try:
            shaped = shape(request.question, message[key])
        except AnswerWithheld as error:
            return error_answer(request.id, INTERNAL_ERROR, str(error))
        answer = {"jsonrpc": "2.0", "id": request.id, key: shaped or message[key]}
        is_same = not shaped and is_addressed and answer == message
        return message if is_same else answer

    def _unasked(self, message: Message, key: str) -> Message | None:
        """A second answer, or one to nothing. An error with no id is about a garbled request."""
        if key == "error" and message.get("id") is None and "result" not in message:
            if not any(request.awaits_a_result for request in self.pending.open()):
                return message
            return error_answer(None, INVALID_REQUEST, "The server could not read a request")
        if self.enforces:
            warn("sieveline.message_dropped", cause="It answers no open request")
        return None


def refusal(request: OpenRequest, cause: str) -> Message:
    """A tool call fails with a result, which its model gets to read."""
    if request.method == CALL:
        return result_answer(request.id, error_result(withheld(cause)))
    return error_answer(request.id, INTERNAL_ERROR, cause)
