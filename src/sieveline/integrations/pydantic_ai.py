"""A capability for Pydantic AI: `Agent(model, capabilities=[Sieveline(policy)])`."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from sieveline.engine.off_loop import off_loop
from sieveline.errors import missing_extra
from sieveline.integrations.shaper import PAGE_DESCRIPTION, Call, PolicySource, Shaper
from sieveline.integrations.values import texts_of
from sieveline.results.blocks import text_in_file

try:
    from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ModelRetry, ToolFailed, ToolFailedError, ToolRetryError
    from pydantic_ai.messages import (
        BinaryContent,
        TextContent,
        ToolCallPart,
        ToolReturn,
        ToolReturnPart,
        is_multi_modal_content,
    )
except ImportError as error:
    raise missing_extra("The Pydantic AI adapter", "pydantic-ai") from error


class Sieveline(AbstractCapability[Any]):
    """Shapes the results of all of an agent's tools, MCP ones included."""

    def __init__(self, policy: PolicySource) -> None:
        self._shaper = Shaper(policy)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_toolset(self) -> FunctionToolset[Any] | None:
        if self._shaper.page_tool is None:
            return None
        tool = Tool(self._next_page, name=self._shaper.page_tool, description=PAGE_DESCRIPTION)
        return FunctionToolset([tool], id=self._shaper.page_tool)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        if call.tool_name == self._shaper.page_tool:
            return await self._next_page(ctx, args.get("handle", ""))
        ours = _call(ctx, call.tool_name, args)
        try:
            result = await handler(args)
        except (ModelRetry, ToolFailed, ToolRetryError, ToolFailedError) as raised:
            raise await self._shaped_error(raised, ours) from raised.__cause__
        if isinstance(result, Iterator):  # reading it would leave nothing to send
            result = list(result)
        wrapper = result if isinstance(result, ToolReturn) else None
        value, files = _without_files(wrapper.return_value if wrapper else result)
        said, attached = _said_beside(wrapper)
        reply = await off_loop(self._shaper.reply, lambda: [*_texts(value, files), *said], ours)
        if reply is None:
            return result
        if reply.is_error:
            raise ToolFailed(reply.text)
        shaped = [*filter(None, [reply.text]), *files] if files else reply.text
        return (
            replace(wrapper, return_value=shaped, content=attached or None) if wrapper else shaped
        )

    async def _next_page(self, ctx: RunContext[Any], handle: str) -> str:
        call = _call(ctx, str(ctx.tool_name), {"handle": handle})
        reply = await off_loop(self._shaper.page_reply, call)
        if reply.is_error:
            raise ToolFailed(reply.text)
        return reply.text

    async def _shaped_error(
        self, raised: ModelRetry | ToolFailed | ToolRetryError | ToolFailedError, call: Call
    ) -> Exception:
        """The framework sends these exceptions' messages to the model."""
        if isinstance(raised, ModelRetry | ToolFailed):
            reply = await off_loop(self._shaper.reply, lambda: [raised.message], call, True)
            kind = ModelRetry if isinstance(raised, ModelRetry) else ToolFailed
            return kind(reply.text) if reply else raised
        part = raised.tool_retry if isinstance(raised, ToolRetryError) else raised.tool_failed
        reply = await off_loop(self._shaper.reply, lambda: texts_of(part.content), call, True)
        if reply:
            part.content = reply.text
            raised.args = (reply.text,)
        return raised


def _call(ctx: RunContext[Any], tool: str, arguments: Mapping[str, Any]) -> Call:
    return Call(tool, arguments, (ctx.user_id, ctx.conversation_id))


def _without_files(value: Any) -> tuple[Any, list[Any]]:
    if is_multi_modal_content(value := _opened(value)):
        return None, [value]
    if isinstance(value, list | tuple) and any(map(is_multi_modal_content, value)):
        items = list(map(_opened, value))
        files = list(filter(is_multi_modal_content, items))
        return [item for item in items if not is_multi_modal_content(item)], files
    return value, []


def _opened(item: Any) -> Any:
    """The text of an item that the model would read as text; any other item as it is."""
    if isinstance(item, BinaryContent):
        return text_in_file(item.media_type, item.data) or item
    return item.content if isinstance(item, TextContent) else item


def _texts(value: Any, files: list[Any]) -> list[str]:
    """The framework's own JSON, so that a result that passes is the one that was screened."""
    items = value if files and value else [value]
    parts = (ToolReturnPart("tool", item, "id") for item in items if item is not None)
    return [part.model_response_str() for part in parts]


def _said_beside(wrapper: ToolReturn | None) -> tuple[list[str], list[Any]]:
    """A `ToolReturn`'s `content` reaches the model too, as its texts and its files."""
    content = (wrapper and wrapper.content) or []
    items: list[Any] = [content] if isinstance(content, str) else list(map(_opened, content))
    return [i for i in items if isinstance(i, str)], [i for i in items if not isinstance(i, str)]
