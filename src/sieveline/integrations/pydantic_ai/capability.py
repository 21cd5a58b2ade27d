"""Finds each tool result on its way to the model."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import (
    CallToolsNode,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    RunContext,
    Tool,
    ToolApproved,
    ToolDefinition,
    ToolDenied,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, Instrumentation
from pydantic_ai.exceptions import SkipToolExecution, ToolFailed
from pydantic_ai.messages import ModelRequest, ToolCallPart, ToolReturnPart
from pydantic_ai.tool_manager import ToolManager

from sieveline.engine.off_loop import off_loop
from sieveline.integrations.agent_calls import (
    AgentCall,
    agent_call,
    may_be_minted,
    require_members,
    user_in,
)
from sieveline.integrations.pydantic_ai.returns import ERRORS, shaped_error, shaped_result
from sieveline.integrations.shaper import PAGE_DESCRIPTION, PolicySource, Shaper, page_parameters
from sieveline.recent import Recent

_HOOKS = ("before_tool_validate", "after_tool_validate", "wrap_tool_execute", "before_node_run")
_MOST_CALLS = 10_000


class Sieveline(AbstractCapability[Any]):
    """Shapes the results of all of an agent's tools, MCP and deferred ones included."""

    def __init__(self, policy: PolicySource = None) -> None:
        members = {
            AbstractCapability: (*_HOOKS, "get_ordering"),
            CallToolsNode: ("tool_call_results",),
            RunContext: ("tool_manager",),
            ToolManager: ("resolve_deferred_tool_calls",),
        }
        require_members("Pydantic AI", members)
        self._shaper = Shaper(policy)
        self._page_tool = self._shaper.page_tool
        self._minted_ids: Recent[str] = Recent(_MOST_CALLS)  # of conversations, by tool call

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """Around other capabilities, whose results it must see; within the tool's span."""
        return CapabilityOrdering(position="outermost", wrapped_by=[Instrumentation])

    def get_toolset(self) -> FunctionToolset[Any] | None:
        name = self._page_tool
        if name is None:
            return None
        schema = page_parameters()
        tool = Tool.from_schema(self._next_page, name, PAGE_DESCRIPTION, schema, takes_ctx=True)
        return FunctionToolset([tool], id=name)

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        """No hook sees what a handler of deferred calls answers, so its caller is wrapped.

        Each step of a run has a tool manager of its own, and validates before it defers.
        """
        manager = ctx.tool_manager
        if manager is not None and not isinstance(manager.resolve_deferred_tool_calls, partial):
            resolve = partial(self._resolve, ctx, manager.resolve_deferred_tool_calls)
            vars(manager)["resolve_deferred_tool_calls"] = resolve
        return args

    async def after_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        """A call is refused here, before it is approved or handed to another program."""
        if call.tool_name != self._page_tool:
            with self._call(ctx, call, call.args_as_dict()) as ours:
                words = await ours.arefusal(lambda: [part.content for part in _results_in(ctx)])
            if words:
                raise ToolFailed(words)
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        if call.tool_name == self._page_tool:
            return await self._next_page(ctx, **args)
        with self._call(ctx, call, args) as ours:
            try:
                result = await handler(args)
            except SkipToolExecution as skipped:
                skipped.result = await shaped_result(skipped.result, ours)
                raise
            except ERRORS as error:
                raise await shaped_error(error, ours) from error.__cause__
            return await shaped_result(result, ours)

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """Shapes the `deferred_tool_results` that a run is resumed with."""
        if isinstance(node, CallToolsNode) and node.tool_call_results:
            answers = {key: v for key, v in node.tool_call_results.items() if v != "skip"}
            shaped = await self._shaped_answers(ctx, node.model_response.tool_calls, answers)
            node.tool_call_results = node.tool_call_results | shaped
        return node

    async def _resolve(
        self,
        ctx: RunContext[Any],
        resolve: Callable[..., Awaitable[DeferredToolResults | None]],
        requests: DeferredToolRequests,
        **options: Any,
    ) -> DeferredToolResults | None:
        results = await resolve(requests, **options)
        if results is None:
            return None
        calls = [*requests.calls, *requests.approvals]
        return replace(results, calls=await self._shaped_answers(ctx, calls, results.calls))

    async def _shaped_answers(
        self, ctx: RunContext[Any], calls: Sequence[ToolCallPart], answers: Mapping[str, Any]
    ) -> dict[str, Any]:
        """An approved call has yet to run, and a denial is no tool's result."""
        shaped = dict(answers)
        for call in calls:
            answer = answers.get(call.tool_call_id, ToolApproved())
            if isinstance(answer, ToolApproved | ToolDenied):
                continue
            is_retry_prompt = getattr(answer, "part_kind", None) == "retry-prompt"
            shape = shaped_error if is_retry_prompt or isinstance(answer, ERRORS) else shaped_result
            with self._call(ctx, call, call.args_as_dict()) as ours:
                try:
                    shaped[call.tool_call_id] = await shape(answer, ours)
                except ToolFailed as withheld:
                    shaped[call.tool_call_id] = withheld
        return shaped

    async def _next_page(self, ctx: RunContext[Any], /, **arguments: Any) -> str:
        call = ToolCallPart(str(ctx.tool_name), arguments, str(ctx.tool_call_id))
        session = self._session_of_handle(ctx, str(arguments.get("handle")))
        with self._call(ctx, call, arguments, session) as ours:
            reply = await off_loop(ours.page)
        if reply.is_error:
            raise ToolFailed(reply.text)
        return reply.text

    def _session_of_handle(self, ctx: RunContext[Any], handle: str) -> str | None:
        """A history that was stored without its ids gets a new one with each turn."""
        if may_be_minted(ctx.conversation_id):
            for part in _results_in(ctx):
                if handle in str(part.content):
                    return self._minted_ids.get((ctx.user_id, part.tool_call_id))
        return None

    def _call(
        self,
        ctx: RunContext[Any],
        call: ToolCallPart,
        arguments: Mapping[str, Any],
        session: str | None = None,
    ) -> AbstractContextManager[AgentCall]:
        session = session or ctx.conversation_id
        if may_be_minted(session):
            self._minted_ids.put((ctx.user_id, call.tool_call_id), str(session))
        names = {
            "user": ctx.user_id or user_in(ctx.deps),
            "session": session,
            "agent": ctx.agent and ctx.agent.name,
            "call": call.tool_call_id,
        }
        return agent_call(self._shaper, call.tool_name, arguments, names)


def _results_in(ctx: RunContext[Any]) -> list[ToolReturnPart]:
    requests = [message for message in ctx.messages if isinstance(message, ModelRequest)]
    return [p for request in requests for p in request.parts if isinstance(p, ToolReturnPart)]
