"""Finds each tool result on its way to the model."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, ToolCall, ToolMessage, convert_to_messages
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.types import Command

from sieveline.engine.off_loop import off_loop
from sieveline.integrations.agent_calls import AgentCall, agent_call, require_members, user_in
from sieveline.integrations.langchain.messages import (
    is_shaped,
    marked_as_shaped,
    shaped_message,
)
from sieveline.integrations.langchain.returned import ReturnedValues
from sieveline.integrations.shaper import (
    PAGE_DESCRIPTION,
    PolicySource,
    Reply,
    Shaper,
    page_parameters,
)

Outcome = ToolMessage | Command[Any]
Response = ModelResponse[Any] | ExtendedModelResponse[Any]

_HOOKS = ("wrap_tool_call", "awrap_tool_call", "wrap_model_call", "awrap_model_call")


class Sieveline(AgentMiddleware[Any, Any]):
    """Shapes the results of all of an agent's tools. List it before other middleware."""

    def __init__(self, policy: PolicySource = None) -> None:
        require_members("LangChain", {AgentMiddleware: _HOOKS, BaseTool: ("_run", "_arun")})
        self._shaper = Shaper(policy)
        self.tools = [_page_tool(self._shaper.page_tool)] if self._shaper.page_tool else []

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Outcome]
    ) -> Outcome:
        with self._call(request.tool_call, request.runtime) as call:
            if self._is_for_a_page(request):
                return _answer(request, call.page())
            if words := call.refusal(partial(_earlier_results, request)):
                return _answer(request, Reply(words, is_error=True))
            returned = ReturnedValues()
            outcome = handler(returned.watching(request))
            return _shaped_outcome(outcome, request, call, returned)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Outcome]]
    ) -> Outcome:
        with self._call(request.tool_call, request.runtime) as call:
            if self._is_for_a_page(request):
                return _answer(request, await off_loop(call.page))
            if words := await call.arefusal(partial(_earlier_results, request)):
                return _answer(request, Reply(words, is_error=True))
            returned = ReturnedValues()
            outcome = await handler(returned.watching(request))
            return await off_loop(_shaped_outcome, outcome, request, call, returned)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> Response:
        missed = _missed_results(request)
        if not missed:
            return handler(request)
        request, update = self._with_shaped(request, missed)
        return ExtendedModelResponse(handler(request), update)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> Response:
        missed = _missed_results(request)
        if not missed:
            return await handler(request)
        request, update = await off_loop(self._with_shaped, request, missed)
        return ExtendedModelResponse(await handler(request), update)

    def _with_shaped(
        self, request: ModelRequest[Any], missed: Mapping[int, ToolCall]
    ) -> tuple[ModelRequest[Any], Command[Any]]:
        """The request with those results shaped, and the update that keeps them so."""
        messages: list[Any] = list(request.messages)
        for index, tool_call in missed.items():
            with self._call(tool_call, request.runtime) as call:
                messages[index] = shaped_message(messages[index], call)
        stored = {message.id for message in request.state["messages"]}
        kept = [messages[index] for index in missed if messages[index].id in stored]
        return request.override(messages=messages), Command(update={"messages": kept})

    def _call(self, tool_call: ToolCall, runtime: Any) -> AbstractContextManager[AgentCall]:
        config = getattr(runtime, "config", None) or ensure_config()
        options = config.get("configurable", {})
        signed_in = getattr(getattr(runtime, "server_info", None), "user", None)
        context = getattr(runtime, "context", None)
        names = {
            "user": getattr(signed_in, "identity", None) or user_in(context) or user_in(options),
            "session": str(options.get("thread_id") or ""),
            "agent": config.get("metadata", {}).get("lc_agent_name"),
            "call": tool_call["id"],
        }
        return agent_call(self._shaper, tool_call["name"], tool_call["args"], names)

    def _is_for_a_page(self, request: ToolCallRequest) -> bool:
        """A watched policy may have renamed the tool since the agent was given it."""
        return request.tool_call["name"] in (self._shaper.page_tool, *(t.name for t in self.tools))


def _shaped_outcome(
    outcome: Any, request: ToolCallRequest, call: AgentCall, returned: ReturnedValues
) -> Outcome:
    """Finds this call's message, which a `Command` holds in its update."""

    def visit(value: Any) -> Any:
        fields = value if type(value) is dict else getattr(value, "__dict__", {})
        if fields.get("tool_call_id", ...) == request.tool_call["id"]:
            message = cast("ToolMessage", convert_to_messages([value])[0])
            return shaped_message(message, call, returned.source_of(message))
        if isinstance(value, Command):
            return replace(value, update=visit(value.update))
        if type(value) is dict and "messages" in value:
            return {**value, "messages": visit(value["messages"])}
        if "messages" in fields:  # a state object
            state = copy(value)
            vars(state)["messages"] = visit(fields["messages"])
            return state
        if type(value) in (list, tuple):
            return type(value)(map(visit, value))
        return value

    shaped: Outcome = visit(outcome)
    return shaped


def _missed_results(request: ModelRequest[Any]) -> dict[int, ToolCall]:
    """By position, the calls of the newest results that did not come by `wrap_tool_call`."""
    missed: dict[str, int] = {}
    for index in reversed(range(len(request.messages))):
        message = request.messages[index]
        if isinstance(message, ToolMessage) and not is_shaped(message):
            missed[message.tool_call_id] = index
        elif isinstance(message, AIMessage):
            # The answer to a structured output is LangChain's own, and no tool's.
            tools = {tool.name for tool in request.tools if isinstance(tool, BaseTool)}
            calls = [c for c in message.tool_calls if c["name"] in tools and c["id"] in missed]
            return {missed[str(call["id"])]: call for call in calls}
    return {}


def _earlier_results(request: ToolCallRequest) -> Sequence[Any]:
    state = request.state if isinstance(request.state, Mapping) else vars(request.state)
    return [m.content for m in state.get("messages", ()) if isinstance(m, ToolMessage)]


def _answer(request: ToolCallRequest, reply: Reply) -> ToolMessage:
    call = request.tool_call
    status = "error" if reply.is_error else "success"
    message = ToolMessage(reply.text, tool_call_id=call["id"], name=call["name"], status=status)
    return marked_as_shaped(message)


def _page_tool(name: str) -> BaseTool:
    def unreached(**_: str) -> str:
        raise RuntimeError(f"{name} is answered by the Sieveline middleware, not by itself")

    schema = page_parameters()
    return StructuredTool(
        name=name, description=PAGE_DESCRIPTION, args_schema=schema, func=unreached
    )
