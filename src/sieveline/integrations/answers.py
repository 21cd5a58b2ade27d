"""Which MCP answers hold something that a model reads, and what becomes of them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sieveline.errors import SievelineError
from sieveline.integrations import resources
from sieveline.integrations.callers import Caller, Callers, ClientKey
from sieveline.integrations.descriptions import DESCRIBING, INITIALIZE, Descriptions
from sieveline.integrations.masking import Masker
from sieveline.integrations.members import field
from sieveline.integrations.shaper import (
    INTERNAL_ERROR,
    Call,
    Shaper,
    cause_of,
    error_result,
    warn,
    withheld,
)
from sieveline.recent import Recent
from sieveline.results.blocks import Block, text_block, text_of

CALL, READ, TASK_RESULT, TASK_STATE = "tools/call", "resources/read", "tasks/result", "tasks/get"
# Prompts and sampling requests are meant as instructions, so they are not among these.
WATCHED = frozenset({CALL, READ, TASK_RESULT, TASK_STATE, *DESCRIBING})
URL_ELICITATION_REQUIRED = -32042

_MOST_TASKS = 10_000
_IMMEDIATE_RESPONSE_KEY = "io.modelcontextprotocol/model-immediate-response"
_INTERIM_FIELDS = frozenset(
    {"resultType", "_meta", "content", "isError", "inputRequests", "requestState", "task", "taskId"}
    | {"status", "statusMessage", "createdAt", "lastUpdatedAt", "result", "error"}
    | {"ttl", "ttlMs", "pollInterval", "pollIntervalMs"}
)
_UNKNOWN_TASK = withheld("It belongs to a task that was not started here, or too long ago")


class AnswerWithheld(SievelineError):
    """An answer that is no tool's result could not be made fit to send. The client gets this."""


class Question(NamedTuple):
    """A watched request."""

    method: str
    caller: Caller
    call: Call | None = None  # whose result the answer may hold
    uri: Any = None


class Answers:
    """Where a method returns None, the answer goes on as it came.

    `address` is a digest of how a proxy reaches its server.
    """

    def __init__(self, shaper: Shaper, address: str | None = None) -> None:
        self.shaper = shaper
        self.callers = Callers()
        self._masker = Masker(shaper.policy)
        self.descriptions = Descriptions(shaper, self._masker, address)
        self._tasks: Recent[Question] = Recent(_MOST_TASKS)

    def question(
        self, method: str, params: Any, request_id: Any, headers: Mapping[str, str] | None = None
    ) -> Question:
        if method == INITIALIZE:
            self.callers.note_hello(ClientKey.of(headers), params)
        caller = self.callers.caller(method, request_id, field(params, "_meta"), headers)
        if method in DESCRIBING:
            return Question(method, caller._replace(names={**caller.names, "call": None}))
        if method == READ:
            uri = field(params, "uri")
            return Question(method, caller, Call(READ, {"uri": uri}, caller.client), uri)
        if method == CALL:
            arguments = field(params, "arguments")
            arguments = arguments if type(arguments) is dict else {}
            tool = str(field(params, "name"))
            return Question(method, caller, Call(tool, arguments, caller.client))
        started = self._tasks.get((caller.client.session, str(field(params, "taskId"))))
        if started is None:
            return Question(method, caller)
        return Question(method, caller._replace(names=started.caller.names), started.call)

    def begin(self, question: Question) -> Question:
        """The question as it is kept until its answer comes: see `Policy.begin`."""
        if question.call is None:
            return question
        return question._replace(call=self.shaper.policy.begin(question.call))

    def is_answered_here(self, question: Question) -> bool:
        """Whether it is for `own_result`, and must not reach the server. This never waits."""
        if question.method != CALL or question.call is None:
            return False
        return self.shaper.answers_itself(question.call)

    def own_result(self, question: Question) -> Block:
        assert question.call
        with question.caller.attached(self.shaper.policy):
            return self.shaper.own_result(question.call)

    def result(self, question: Question, result: Any) -> Block | None:
        """It can raise `AnswerWithheld`, as `error` can."""
        return self._guarded(self._result, question, result)

    def error(self, question: Question, error: Any) -> Block | None:
        return self._guarded(self._error, question, error)

    def _guarded(
        self, shape: Callable[[Question, Any], Block | None], question: Question, answer: Any
    ) -> Block | None:
        try:
            with question.caller.attached(self.shaper.policy):
                return shape(question, answer)
        except AnswerWithheld:
            raise
        except Exception as error:
            kind, enforces = type(error).__name__, self.shaper.enforces
            warn("sieveline.shaping_failed", tool=question.method, error=kind, enforced=enforces)
            if not enforces:
                return None
            cause = cause_of(error)
            raise AnswerWithheld(f"sieveline withheld the server's answer. {cause}") from None

    def _result(self, question: Question, result: Any) -> Block | None:
        if question.method == INITIALIZE:
            self.callers.note_welcome(question.caller.client, result)
        if question.method in DESCRIBING:
            return self.descriptions.screened(question.method, result, question.caller.client)
        if question.method == TASK_STATE:
            return self._task_state(question, result)
        if question.call is None:
            return error_result(_UNKNOWN_TASK) if self.shaper.enforces else None
        task_id = field(result, "task", "taskId") or field(result, "taskId")
        if type(task_id) is str:
            self._tasks.put((question.caller.client.session, task_id), question)
        is_interim = task_id or field(result, "resultType") == "input_required"
        # An older client knows no result types, and would read any content as the result.
        if is_interim and not result.get("content") and "structuredContent" not in result:
            return self._interim(question, question.call, result)
        if question.method == READ:
            return self._resource(question, question.call, result)
        return self.shaper.result(result, question.call)

    def _error(self, question: Question, error: Any) -> Block | None:
        code = field(error, "code")
        if question.call is None:
            if question.method != TASK_RESULT or not self.shaper.enforces:
                return None
            if type(code) is not int:
                code = INTERNAL_ERROR
            return {"code": code, "message": _UNKNOWN_TASK}
        if code == URL_ELICITATION_REQUIRED and field(error, "data", "elicitations"):
            return self._masked(error, question.call)  # its link is for the user, token and all
        return self.shaper.error(error, question.call)

    def _interim(self, question: Question, call: Call, result: Block) -> Block | None:
        """A task that has begun, or a request for input."""
        known = {key: value for key, value in result.items() if key in _INTERIM_FIELDS}
        words = field(known, "_meta", _IMMEDIATE_RESPONSE_KEY)
        if words is not None:
            shaped = self.shaper.result({"content": [text_block(words)]}, call)
            if shaped:
                words = "\n".join(map(text_of, shaped["content"]))
                known["_meta"] = {**known["_meta"], _IMMEDIATE_RESPONSE_KEY: words}
        sent = self._task_state(question, known) or known
        return sent if self.shaper.enforces and sent != result else None

    def _task_state(self, question: Question, state: Any) -> Block | None:
        """A finished task's state holds the tool's result or error."""
        outcome = question._replace(method=TASK_RESULT)
        changes = {}
        for key, shape in ("result", self._result), ("error", self._error):
            if field(state, key) is not None and (shaped := shape(outcome, state[key])):
                changes[key] = shaped
        return state | changes if changes else None

    def _resource(self, question: Question, call: Call, result: Any) -> Block | None:
        if resources.is_app_page(result):
            return self._masked(result, call)
        shaped = self.shaper.result(resources.as_tool_result(result), call)
        if shaped is None:
            return None
        if shaped.get("isError"):  # only an error can tell a client that this is not the resource
            raise AnswerWithheld("\n".join(map(text_of, shaped["content"])))
        return resources.as_resource_result(shaped, question.uri)

    def _masked(self, answer: Block, call: Call) -> Block | None:
        [masked] = self._masker.masked([answer], call)
        return None if masked is answer else dict(masked)
