"""Which MCP answers carry a tool's result or schema, and what becomes of them."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from sieveline.integrations.schemas import output_schema
from sieveline.integrations.shaper import (
    INTERNAL_ERROR,
    PAGE_DESCRIPTION,
    Call,
    Shaper,
    error_result,
    page_parameters,
    withheld,
)
from sieveline.results.blocks import Block

V = TypeVar("V")

CALL, LIST, TASK_RESULT, TASK_STATE = "tools/call", "tools/list", "tasks/result", "tasks/get"
WATCHED = (CALL, LIST, TASK_RESULT, TASK_STATE)

_MOST_TASKS = 10_000
_CREDENTIALS = ("authorization", "x-api-key", "api-key")
_INTERIM_FIELDS = frozenset(
    {"resultType", "_meta", "content", "isError", "inputRequests", "requestState", "task", "taskId"}
    | {"status", "statusMessage", "createdAt", "lastUpdatedAt", "result", "error"}
    | {"ttl", "ttlMs", "pollInterval", "pollIntervalMs"}
)
_UNKNOWN_TASK = withheld("It belongs to a task that was not started here, or too long ago")


class Client(NamedTuple):
    """Who is calling over HTTP. On stdio there is one client, and both fields are None."""

    session: str | None = None
    credential: bytes | None = None

    @classmethod
    def of(cls, headers: Mapping[str, str] | None) -> "Client":
        if not headers:
            return cls()
        secrets = [headers.get(name) for name in _CREDENTIALS]
        return cls(headers.get("mcp-session-id"), hashlib.sha256(ascii(secrets).encode()).digest())


class Recent(Generic[V]):
    """A mapping that keeps only its newest entries. Threads can share it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._entries: OrderedDict[Hashable, V] = OrderedDict()
        self._lock = threading.Lock()

    def put(self, key: Hashable, value: V) -> V | None:
        """Returns the entry that had to make room, if any."""
        with self._lock:
            self._entries[key] = value
            return (
                self._entries.popitem(last=False)[1] if len(self._entries) > self._limit else None
            )

    def get(self, key: Hashable) -> V | None:
        return self._entries.get(key)

    def pop(self, key: Hashable) -> V | None:
        with self._lock:
            return self._entries.pop(key, None)

    def items(self) -> list[tuple[Hashable, V]]:
        with self._lock:
            return list(self._entries.items())


def whole_call(params: Any, client: Client) -> Call:
    """A `tools/call` request, with all of its arguments."""
    params = params if isinstance(params, Mapping) else {}
    arguments = params.get("arguments")
    return Call(
        str(params.get("name")), arguments if isinstance(arguments, Mapping) else {}, client
    )


class Answers:
    """Where a method returns None, the answer goes on as it came."""

    def __init__(self, shaper: Shaper) -> None:
        self.shaper = shaper
        self._tasks: Recent[Call] = Recent(_MOST_TASKS)

    def call_in(self, method: Any, params: Any, client: Client) -> Call | None:
        """The tool call whose result the answer to this request may hold."""
        params = params if isinstance(params, Mapping) else {}
        if method != CALL:
            task = params.get("taskId")
            return self._tasks.get((client.session, task)) if type(task) is str else None
        return self.shaper.policy.begin(whole_call(params, client))

    def result(self, method: str, call: Call | None, result: Any) -> Block | None:
        if method == LIST:
            return self._listed(result)
        if method == TASK_STATE:
            return self.task_state(call, result)
        if call is None:
            return error_result(_UNKNOWN_TASK) if self.shaper.enforces else None
        if type(result) is not dict:
            return self.shaper.result(result, call)
        task = result["task"] if type(result.get("task")) is dict else result
        if type(task.get("taskId")) is str and isinstance(call.client, Client):
            self._tasks.put((call.client.session, task["taskId"]), call)
        is_interim = "taskId" in task or result.get("resultType") == "input_required"
        # An older client knows no result types, and would read any content as the result.
        if is_interim and not result.get("content") and "structuredContent" not in result:
            known = {key: value for key, value in result.items() if key in _INTERIM_FIELDS}
            is_changed = self.shaper.enforces and known != result
            return self.task_state(call, known) or (known if is_changed else None)
        return self.shaper.result(result, call)

    def error(self, method: str, call: Call | None, error: Any) -> Block | None:
        if call is not None:
            return self.shaper.error(error, call)
        if method != TASK_RESULT or not self.shaper.enforces:
            return None
        code = error.get("code") if type(error) is dict else None
        return {"code": code if type(code) is int else INTERNAL_ERROR, "message": _UNKNOWN_TASK}

    def task_state(self, call: Call | None, state: Any) -> Block | None:
        """A finished task's state holds the tool's result or error."""
        if type(state) is not dict:
            return None
        changes = {}
        for key, shape in ("result", self.result), ("error", self.error):
            if state.get(key) is not None and (shaped := shape(TASK_RESULT, call, state[key])):
                changes[key] = shaped
        return state | changes if changes else None

    def _listed(self, result: Any) -> Block | None:
        if type(result) is not dict or type(result.get("tools")) is not list:
            return None
        page_tool = self.shaper.page_tool
        tools = [
            self._loosened(tool) if type(tool) is dict and "outputSchema" in tool else tool
            for tool in result["tools"]
            if not (page_tool and type(tool) is dict and tool.get("name") == page_tool)
        ]
        if page_tool and result.get("nextCursor") is None:
            tools.append(
                {
                    "name": page_tool,
                    "description": PAGE_DESCRIPTION,
                    "inputSchema": page_parameters(),
                    "annotations": {"readOnlyHint": True},
                }
            )
        return None if tools == result["tools"] else {**result, "tools": tools}

    def _loosened(self, tool: Block) -> Block:
        schema = output_schema(self.shaper.policy, str(tool.get("name")), tool["outputSchema"])
        return {**tool, "outputSchema": schema}
