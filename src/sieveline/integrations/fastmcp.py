"""Middleware for FastMCP: `server.add_middleware(Sieveline(policy))`."""

import base64
import re
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from sieveline.engine.off_loop import off_loop
from sieveline.errors import missing_extra
from sieveline.integrations.answers import CALL, READ, Answers, Question
from sieveline.integrations.definitions import LIST
from sieveline.integrations.descriptions import DISCOVER, INITIALIZE, LIST_RESOURCES, LIST_TEMPLATES
from sieveline.integrations.shaper import (
    INTERNAL_ERROR,
    PolicySource,
    Shaper,
    error_result,
    withheld,
)
from sieveline.results.blocks import Block

try:
    from fastmcp.exceptions import FastMCPError, ResourceError, ToolError
    from fastmcp.resources import Resource, ResourceContent, ResourceResult, ResourceTemplate
    from fastmcp.server.dependencies import get_access_token, get_http_headers
    from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
    from fastmcp.tools import Tool, ToolResult
    from mcp.types import CallToolResult, ToolAnnotations

    from sieveline.integrations.mcp import as_data, shaped_by, shaping_errors, with_login
except ImportError as error:
    raise missing_extra("The FastMCP adapter", "fastmcp") from error

Context = MiddlewareContext[Any]
Next = CallNext[Any, Any]
Listed = TypeVar("Listed", Resource, ResourceTemplate)

_IN_BACKGROUND = withheld("It runs as a background task, which only `sieveline proxy` can follow")
# FastMCP names a nameless server anew at each start.
_RANDOM_ENDING = re.compile(r"(?<=^FastMCP)-[0-9a-f]{4}$")
_LISTED_FIELDS = {"name", "title", "description", "meta"}

# Set while a server's own code runs, whose reads of its resources are for no model.
_handling: ContextVar["Sieveline | None"] = ContextVar("sieveline_handling", default=None)


class Sieveline(Middleware):
    """Shapes a server's tool results and resources, mounted and proxied ones included."""

    def __init__(self, policy: PolicySource = None) -> None:
        self._shaper = Shaper(policy)
        self._answers = Answers(self._shaper)

    async def on_initialize(self, context: Context, call_next: Next) -> Any:
        return await self._greeting(INITIALIZE, context, await call_next(context))

    async def on_discover(self, context: Context, call_next: Next) -> Any:
        return await self._greeting(DISCOVER, context, await call_next(context))

    async def on_list_tools(self, context: Context, call_next: Next) -> Sequence[Tool]:
        page_tool = self._shaper.page_tool
        tools: list[Tool] = [tool for tool in await call_next(context) if tool.name != page_tool]
        if context.fastmcp_context:
            name = _RANDOM_ENDING.sub("", context.fastmcp_context.fastmcp.name)
            self._answers.descriptions.definitions.name_server(name)
        listed = [as_data(tool.to_mcp_tool()) for tool in tools]
        shaped = await shaped_by(
            self._answers.result, self._question(LIST, context), {"tools": listed}
        )
        if shaped is None:
            return tools
        if page_tool:
            tools.append(Tool(name=page_tool, parameters={}))
            listed.append({})
        return list(map(_with_definition, tools, listed, shaped["tools"]))

    async def on_list_resources(self, context: Context, call_next: Next) -> Sequence[Resource]:
        resources: Sequence[Resource] = await call_next(context)
        return await self._listing(LIST_RESOURCES, "resources", context, resources)

    async def on_list_resource_templates(
        self, context: Context, call_next: Next
    ) -> Sequence[ResourceTemplate]:
        templates: Sequence[ResourceTemplate] = await call_next(context)
        return await self._listing(LIST_TEMPLATES, "resourceTemplates", context, templates)

    async def on_call_tool(self, context: Context, call_next: Next) -> Any:
        name, arguments = context.message.name, context.message.arguments
        question = self._question(CALL, context, name=name, arguments=arguments)
        if self._answers.is_answered_here(question):
            return _from_data(await off_loop(self._answers.own_result, question))
        question = self._answers.begin(question)
        result = await self._handle(question, context, call_next)
        if isinstance(result, ToolResult) and not hasattr(result, "input_required"):
            shaped = await shaped_by(self._answers.result, question, _to_data(result))
            return _from_data(shaped) if shaped else result
        if not isinstance(result, ToolResult) and self._shaper.covers(name):
            return _from_data(error_result(_IN_BACKGROUND))
        return result

    async def on_read_resource(self, context: Context, call_next: Next) -> Any:
        if _handling.get() is self:
            return await call_next(context)
        uri = str(context.message.uri)
        question = self._answers.begin(self._question(READ, context, uri=uri))
        result = await self._handle(question, context, call_next)
        if hasattr(result, "input_required"):
            return result
        shaped = await shaped_by(self._answers.result, question, as_data(result.to_mcp_result(uri)))
        return _with_contents(result, shaped) if shaped else result

    async def on_get_prompt(self, context: Context, call_next: Next) -> Any:
        return await self._run_handler(context, call_next)

    def _question(self, method: str, context: Context, **params: Any) -> Question:
        request = context.fastmcp_context.request_context if context.fastmcp_context else None
        params["_meta"] = request and request.meta
        headers = get_http_headers(include_all=True)
        question = self._answers.question(method, params, request and request.request_id, headers)
        return with_login(question, get_access_token(), request and request.session)

    async def _handle(self, question: Question, context: Context, call_next: Next) -> Any:
        try:
            async with shaping_errors(self._answers, question):
                return await self._run_handler(context, call_next)
        except FastMCPError as raised:  # the server sends its message
            error = {"code": INTERNAL_ERROR, "message": str(raised)}
            shaped = await shaped_by(self._answers.error, question, error)
            if shaped is None:
                raise
            kind = ToolError if question.method == CALL else ResourceError
            raise kind(shaped["message"]) from None

    async def _run_handler(self, context: Context, call_next: Next) -> Any:
        outer = _handling.set(self)
        try:
            return await call_next(context)
        finally:
            _handling.reset(outer)

    async def _greeting(self, method: str, context: Context, result: Any) -> Any:
        shaped = await shaped_by(
            self._answers.result, self._question(method, context), as_data(result)
        )
        if shaped is None or isinstance(result, dict):
            return shaped or result
        return result.model_copy(update={"instructions": shaped["instructions"]})

    async def _listing(
        self, method: str, key: str, context: Context, items: Sequence[Listed]
    ) -> Sequence[Listed]:
        listed = [item.model_dump(mode="json", include=_LISTED_FIELDS) for item in items]
        shaped = await shaped_by(
            self._answers.result, self._question(method, context), {key: listed}
        )
        if shaped is None:
            return items
        pairs = zip(items, shaped[key], strict=True)
        return [item.model_copy(update=fields) for item, fields in pairs]


def _with_definition(tool: Tool, listed: Block, sent: Block) -> Tool:
    if sent == listed:
        return tool
    annotations = sent.get("annotations")
    fields = {
        "name": sent["name"],
        "title": sent.get("title"),
        "description": sent.get("description"),
        "parameters": sent["inputSchema"],
        "output_schema": sent.get("outputSchema"),
        "annotations": annotations and ToolAnnotations.model_validate(annotations),
    }
    if sent.get("_meta") != listed.get("_meta"):
        fields["meta"] = sent["_meta"]
    return tool.model_copy(update=fields)


def _with_contents(result: ResourceResult, shaped: Block) -> ResourceResult:
    contents = []
    for item in shaped["contents"]:
        content = item["text"] if "text" in item else base64.b64decode(item["blob"])
        contents.append(ResourceContent(content, item.get("mimeType"), item.get("_meta")))
    fields = {"contents": contents, "meta": shaped.get("_meta")}
    if result.cache_scope:
        fields["cache_scope"] = shaped["cacheScope"]
    return result.model_copy(update=fields)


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
    if not isinstance(structured, dict | None):
        structured = {"result": structured}
    return ToolResult.model_construct(
        content=CallToolResult.model_validate({"content": data["content"]}).content,
        structured_content=structured,
        meta=data.get("_meta"),
        is_error=data.get("isError", False),
    )
