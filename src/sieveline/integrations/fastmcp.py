"""Middleware for FastMCP: `server.add_middleware(Sieveline(policy))`."""

from collections.abc import Sequence
from typing import Any

from sieveline.engine.off_loop import off_loop
from sieveline.errors import missing_extra
from sieveline.integrations.answers import Client
from sieveline.integrations.schemas import output_schema
from sieveline.integrations.shaper import (
    PAGE_DESCRIPTION,
    Call,
    PolicySource,
    Shaper,
    error_result,
    page_parameters,
    withheld,
)
from sieveline.results.blocks import Block

try:
    from fastmcp.exceptions import FastMCPError, ToolError
    from fastmcp.server.dependencies import get_http_headers
    from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
    from fastmcp.tools import Tool, ToolResult
    from mcp import MCPError
    from mcp.types import CallToolRequestParams, CallToolResult, ListToolsRequest, ToolAnnotations

    from sieveline.integrations.mcp import as_data, as_exception
except ImportError as error:
    raise missing_extra("The FastMCP adapter", "fastmcp") from error

_IN_BACKGROUND = withheld("It runs as a background task, which only `sieveline proxy` can follow")


class Sieveline(Middleware):
    """Shapes the results of all of a server's tools, mounted and proxied ones included."""

    def __init__(self, policy: PolicySource = None) -> None:
        self._shaper = Shaper(policy)

    async def on_list_tools(
        self,
        context: MiddlewareContext[ListToolsRequest],
        call_next: CallNext[ListToolsRequest, Sequence[Tool]],
    ) -> Sequence[Tool]:
        page_tool = self._shaper.page_tool
        tools = [
            self._loosened(tool) for tool in await call_next(context) if tool.name != page_tool
        ]
        if page_tool:
            tools.append(
                Tool(
                    name=page_tool,
                    description=PAGE_DESCRIPTION,
                    parameters=page_parameters(),
                    annotations=ToolAnnotations(read_only_hint=True),
                )
            )
        return tools

    async def on_call_tool(
        self,
        context: MiddlewareContext[CallToolRequestParams],
        call_next: CallNext[CallToolRequestParams, ToolResult],
    ) -> ToolResult:
        client = Client.of(get_http_headers(include_all=True))
        call = Call(context.message.name, context.message.arguments or {}, client)
        if self._shaper.answers_itself(call):
            return _from_data(await off_loop(self._shaper.own_result, call))
        call = self._shaper.policy.begin(call)
        try:
            result: Any = await call_next(context)
        except FastMCPError as raised:  # the server sends its message as an error result
            message = str(raised)
            if reply := await off_loop(self._shaper.reply, lambda: [message], call, True):
                raise ToolError(reply.text) from None
            raise
        except MCPError as raised:
            if error := await off_loop(self._shaper.error, as_data(raised.error), call):
                raise as_exception(error) from None
            raise
        if isinstance(result, ToolResult) and not hasattr(result, "input_required"):
            shaped = await off_loop(self._shaper.result, _to_data(result), call)
            return _from_data(shaped) if shaped else result
        if not isinstance(result, ToolResult) and self._shaper.covers(call.tool):
            return _from_data(error_result(_IN_BACKGROUND))
        return result  # type: ignore[no-any-return]

    def _loosened(self, tool: Tool) -> Tool:
        schema = output_schema(self._shaper.policy, tool.name, tool.output_schema)
        is_same = schema == tool.output_schema
        return tool if is_same else tool.model_copy(update={"output_schema": schema})


def _to_data(result: ToolResult) -> Block:
    data = {
        "content": list(map(as_data, result.content)),
        "structuredContent": result.structured_content,
        "isError": result.is_error,
    }
    return data | {"_meta": result.meta} if result.meta else data


def _from_data(data: Block) -> ToolResult:
    """The data is JSON already, so the conversions of `ToolResult(...)` are passed over."""
    structured = data.get("structuredContent")
    return ToolResult.model_construct(
        content=CallToolResult.model_validate({"content": data["content"]}).content,
        structured_content=structured
        if isinstance(structured, dict | None)
        else {"result": structured},
        meta=data.get("_meta"),
        is_error=data.get("isError", False),
    )
