"""Wraps a function tool. MCP tools and sub-agents are function tools too."""

import copy
from collections.abc import Mapping
from contextvars import ContextVar
from functools import partial
from types import SimpleNamespace
from typing import Any

from agents import FunctionTool, ItemHelpers

from sieveline.errors import InputError
from sieveline.integrations.openai_agents.calls import SdkCalls
from sieveline.integrations.openai_agents.outputs import shaped_output
from sieveline.integrations.values import awaited
from sieveline.records.parsing import json_in

_failures: ContextVar[list[bool]] = ContextVar("sieveline_tool_failures")
_ANY_CALL: Any = SimpleNamespace(call_id="")


def shaped_function(tool: FunctionTool, agent: str, calls: SdkCalls) -> FunctionTool:
    if type(tool.on_invoke_tool) is _Invoker:
        return tool
    shaped = copy.copy(tool)
    if _loses_schema(tool, calls):
        shaped.output_json_schema = shaped._output_type_adapter = None
    shaped.on_invoke_tool = _Invoker(shaped.on_invoke_tool, tool, agent, calls)
    return shaped


def _loses_schema(tool: FunctionTool, calls: SdkCalls) -> bool:
    """A shaped result need not fit the tool's output schema, so the invoker applies that first."""
    may_change = calls.shaper.policy.is_watched or calls.shaper.covers(tool.name)
    return may_change and tool.output_json_schema is not None


def arguments_in(text: str) -> Mapping[str, Any]:
    """A text that is no JSON object is one argument, in which marks are still found."""
    try:
        parsed = json_in(text)
    except InputError:
        parsed = None
    return parsed if isinstance(parsed, Mapping) else {"input": text}


class _Invoker:
    """Stands in for a tool's `on_invoke_tool`, whose attributes the SDK reads."""

    def __init__(self, inner: Any, original: FunctionTool, agent: str, calls: SdkCalls) -> None:
        self._inner, self._original, self._agent, self._calls = inner, original, agent, calls
        # The SDK turns an exception into a string, and only this tells it from a result.
        on_error = getattr(inner, "_on_handled_error", None)
        if on_error is not None and getattr(on_error, "func", None) is not _note_failure:
            inner._on_handled_error = partial(_note_failure, on_error)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The SDK checks arguments before an approval only for invokers of its own class."""
        return type(self._inner) if hasattr(self._inner, "prepare_arguments") else _Invoker

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_inner":
            raise AttributeError(name)
        return getattr(self._inner, name)

    def __agents_bind_function_tool__(self, tool: FunctionTool) -> "_Invoker":
        bind = getattr(self._inner, "__agents_bind_function_tool__", None)
        return _Invoker(bind(tool), self._original, self._agent, self._calls) if bind else self

    async def __call__(self, context: Any, arguments: str) -> Any:
        tool, calls = self._original, self._calls
        call_id = getattr(context, "tool_call_id", None)
        with calls.begin(context, tool.name, arguments_in(arguments), self._agent, call_id) as call:
            if words := await call.arefusal(partial(calls.earlier_results, context)):
                return words
            failures: list[bool] = []
            outer = _failures.set(failures)
            try:
                result = await awaited(self._inner(context, arguments))
            finally:
                _failures.reset(outer)
            if result is None and tool._agent_instance is not None:
                return None  # the sub-agent is waiting for an approval
            render = partial(self._as_sdk_sends, context)
            if not failures and _loses_schema(tool, calls):
                result = render(result)
            return await shaped_output(result, call, render, bool(failures))

    def _as_sdk_sends(self, context: Any, value: Any) -> str:
        item = ItemHelpers.tool_call_output_item(
            getattr(context, "tool_call", None) or _ANY_CALL,
            value,
            output_json_schema=self._original.output_json_schema,
            output_type_adapter=self._original._output_type_adapter,
        )
        output: Any = item["output"]
        if isinstance(output, str):
            return output
        return "\n".join(part["text"] for part in output if "text" in part)


def _note_failure(on_error: Any, *details: Any) -> Any:
    _failures.get([]).append(True)
    return on_error(*details)
