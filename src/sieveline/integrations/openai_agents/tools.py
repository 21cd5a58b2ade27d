"""Wraps each kind of tool that runs in this process, and makes the page tool."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    Tool,
)
from agents.run_internal.tool_execution import normalize_apply_patch_result, normalize_shell_output

from sieveline.engine.off_loop import off_loop
from sieveline.errors import SievelineError
from sieveline.integrations.agent_calls import AgentCall
from sieveline.integrations.openai_agents.calls import SdkCalls
from sieveline.integrations.openai_agents.functions import arguments_in, shaped_function
from sieveline.integrations.shaper import PAGE_DESCRIPTION, page_parameters
from sieveline.integrations.values import ToolValue, awaited
from sieveline.recent import Recent
from sieveline.tokens.containers import as_dict

OtherTool = CustomTool | ShellTool | LocalShellTool | ApplyPatchTool

_MOST_COPIES = 1000
_EDITS = ("create_file", "update_file", "delete_file")


class ShapedTools:
    """Makes copies of tools, whose results are shaped."""

    def __init__(self, calls: SdkCalls) -> None:
        self._calls = calls
        # By the tool's id and its agent: the tool, its fields when it was copied, and the copy.
        self._copies: Recent[tuple[Tool, dict[str, Any], Tool]] = Recent(_MOST_COPIES)

    def for_agent(self, tools: Sequence[Tool], agent: str) -> list[Tool]:
        shaped = [self._shaped(tool, agent) for tool in tools]
        page_tool = self._calls.shaper.page_tool
        if page_tool and tools:
            shaped.append(self._page_tool(page_tool, agent))
        return shaped

    def _shaped(self, tool: Tool, agent: str) -> Tool:
        """A hosted tool runs at the provider, out of reach."""
        if isinstance(tool, FunctionTool):
            return shaped_function(tool, agent, self._calls)
        if not isinstance(tool, OtherTool) or hasattr(tool, "_sieveline"):
            return tool
        # The SDK resumes an approved call only with the very tool that it was made for.
        known = self._copies.get((id(tool), agent))
        if known is None or known[1] != vars(tool):
            known = tool, dict(vars(tool)), _copy_of(tool, agent, self._calls)
            self._copies.put((id(tool), agent), known)
        return known[2]

    def _page_tool(self, name: str, agent: str) -> FunctionTool:
        async def next_page(context: Any, text: str) -> str:
            arguments, call_id = arguments_in(text), context.tool_call_id
            with self._calls.begin(context, name, arguments, agent, call_id) as call:
                return (await off_loop(call.page)).text

        # A strict schema would make `lines` and `words` required.
        schema = page_parameters()
        return FunctionTool(name, PAGE_DESCRIPTION, schema, next_page, strict_json_schema=False)


def _copy_of(tool: OtherTool, agent: str, calls: SdkCalls) -> Any:
    runner = _ToolRunner(tool.name, agent, calls)
    shaped: Any = copy.copy(tool)
    shaped._sieveline = True
    if isinstance(tool, CustomTool):
        shaped.on_invoke_tool = partial(runner.run_custom, tool.on_invoke_tool)
    elif isinstance(tool, ApplyPatchTool):
        edits = {name: partial(runner.run_edit, tool.editor, name) for name in _EDITS}
        shaped.editor = SimpleNamespace(**edits)
    elif tool.executor is not None:
        run = runner.run_shell if isinstance(tool, ShellTool) else runner.run_local_shell
        shaped.executor = partial(run, tool.executor)
    return shaped


class _ToolRunner:
    """Runs a tool that is no function. The SDK sends the model the text of its exceptions."""

    def __init__(self, tool: str, agent: str, calls: SdkCalls) -> None:
        self._tool, self._agent, self._calls = tool, agent, calls

    async def run_custom(self, invoke: Callable[..., Any], context: Any, text: str) -> Any:
        run = partial(invoke, context, text)
        return await self._run(run, context, {"input": text}, context.tool_call_id)

    async def run_shell(self, execute: Callable[..., Any], request: Any) -> Any:
        arguments = as_dict(request.data.action) or {}
        run = partial(execute, request)
        return await self._run(run, request.ctx_wrapper, arguments, request.data.call_id)

    async def run_local_shell(self, execute: Callable[..., Any], request: Any) -> Any:
        """The SDK ends the run at this tool's exception, so a refusal is its output."""
        try:
            return await self.run_shell(execute, request)
        except _RefusedCallError as refused:
            return str(refused)

    async def run_edit(self, editor: Any, method: str, operation: ApplyPatchOperation) -> Any:
        async def run() -> Any:
            result = await awaited(getattr(editor, method)(operation))
            return normalize_apply_patch_result(result) or ApplyPatchResult()

        arguments = {"path": operation.path, "diff": operation.diff}
        return await self._run(run, operation.ctx_wrapper, arguments, operation.call_id)

    async def _run(
        self,
        run: Callable[[], Any],
        context: Any,
        arguments: Mapping[str, Any],
        call_id: str | None,
    ) -> Any:
        with self._calls.begin(context, self._tool, arguments, self._agent, call_id) as call:
            if words := await call.arefusal(partial(self._calls.earlier_results, context)):
                raise _RefusedCallError(words)
            try:
                result = await awaited(run())
            except Exception as error:
                reply = await call.areply([str(error) or type(error).__name__], is_error=True)
                if reply is None:
                    raise
                raise SievelineError(reply.text) from error
            return await _shaped_result(result, call)


class _RefusedCallError(SievelineError):
    pass


async def _shaped_result(result: Any, call: AgentCall) -> Any:
    if isinstance(result, ShellResult):
        return await _shaped_shell_result(result, call)
    if isinstance(result, ApplyPatchResult):
        reply = await call.areply([result.output or ""], result.status == "failed")
        return replace(result, output=reply.text) if reply else result
    reply = await call.areply([result if isinstance(result, str) else ToolValue(result, str)])
    return reply.text if reply else result


async def _shaped_shell_result(result: ShellResult, call: AgentCall) -> ShellResult:
    """The commands share one budget, so if anything changes their output is sent as one."""
    outputs = list(map(normalize_shell_output, result.output))
    streams = [text for output in outputs for text in (output.stdout, output.stderr)]
    reply = await call.areply(list(filter(None, streams)))
    if reply is None:
        return result
    merged = ShellCommandOutput(stdout=reply.text)
    outcomes = [output.outcome for output in outputs]
    failed = [outcome for outcome in outcomes if outcome.type != "exit" or outcome.exit_code]
    if outcomes:
        merged.outcome = (failed or outcomes)[0]
    return replace(result, output=[merged])
