"""Middleware for LangChain agents: `create_agent(model, tools, middleware=[Sieveline(policy)])`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from functools import wraps
from typing import Any, cast

from sieveline.engine.off_loop import off_loop
from sieveline.errors import missing_extra
from sieveline.integrations.shaper import (
    PAGE_DESCRIPTION,
    Call,
    PolicySource,
    Reply,
    Shaper,
    as_policy,
    page_parameters,
)
from sieveline.integrations.values import text_in_url, texts_of
from sieveline.results.blocks import is_base64, text_block, text_in_file
from sieveline.tokens.counting import serialize

try:
    from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
    from langchain_core.documents import Document
    from langchain_core.messages import ToolMessage, convert_to_messages
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.types import Command
except ImportError as error:
    raise missing_extra("The LangChain adapter", "langchain") from error

Outcome = ToolMessage | Command[Any]

_LABELS = {"type", "id", "index", "extras", "annotations", "cache_control"}
_LABELS |= {"mime_type", "filename", "source_type"}
_PAYLOADS = {"base64", "url", "file_id", "image_url", "data", "source", "file", "input_audio"}
_FILES = ("image", "image_url", "audio", "input_audio", "video", "file")

# What the tool returned, before LangChain made text of it.
_returned: ContextVar[list[Any]] = ContextVar("sieveline_returned")


class Sieveline(AgentMiddleware[Any, Any]):
    """Shapes the results of all of an agent's tools. List it before other middleware."""

    def __init__(self, policy: PolicySource) -> None:
        self._shaper = Shaper(policy)
        self._watched: dict[str, tuple[BaseTool, BaseTool]] = {}
        self.tools = [_page_tool(self._shaper.page_tool)] if self._shaper.page_tool else []

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Outcome]
    ) -> Outcome:
        if request.tool_call["name"] == self._shaper.page_tool:
            return self._next_page(request)
        returned: list[Any] = []
        outer = _returned.set(returned)
        try:
            outcome = handler(self._watching(request))
        finally:
            _returned.reset(outer)
        return self._shape(outcome, request, returned)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Outcome]]
    ) -> Outcome:
        if request.tool_call["name"] == self._shaper.page_tool:
            return await off_loop(self._next_page, request)
        returned: list[Any] = []
        outer = _returned.set(returned)
        try:
            outcome = await handler(self._watching(request))
        finally:
            _returned.reset(outer)
        return await off_loop(self._shape, outcome, request, returned)

    def _watching(self, request: ToolCallRequest) -> ToolCallRequest:
        if (tool := request.tool) is None:
            return request
        known = self._watched.get(tool.name)
        if known is None or known[0] is not tool:
            known = self._watched[tool.name] = tool, _noting_results(tool)
        return request.override(tool=known[1])

    def _next_page(self, request: ToolCallRequest) -> ToolMessage:
        call = request.tool_call
        empty = ToolMessage("", tool_call_id=call["id"], name=call["name"])
        return _rewritten(empty, self._shaper.page_reply(_call(request)), [])

    def _shape(self, outcome: Any, request: ToolCallRequest, returned: list[Any]) -> Outcome:
        """Finds this call's message, which a `Command` holds in its update."""

        def visit(value: Any) -> Any:
            fields = value if type(value) is dict else getattr(value, "__dict__", {})
            if fields.get("tool_call_id", ...) == request.tool_call["id"]:
                [message] = convert_to_messages([value])
                return self._shape_message(cast("ToolMessage", message), request, returned) or value
            if isinstance(value, Command):
                return replace(value, update=visit(value.update))
            if type(value) is dict:
                return {key: visit(v) if key == "messages" else v for key, v in value.items()}
            if "messages" in fields:  # a state object
                vars(value := copy(value))["messages"] = visit(fields["messages"])
            return type(value)(map(visit, value)) if type(value) in (list, tuple) else value

        shaped: Outcome = visit(outcome)
        return shaped

    def _shape_message(
        self, message: ToolMessage, request: ToolCallRequest, returned: list[Any]
    ) -> ToolMessage | None:
        call, content = _call(request), message.content
        blocks = content if isinstance(content, list) and all(map(_is_block, content)) else []
        texts = list(map(_text_of, blocks))
        files = [block for block, text in zip(blocks, texts, strict=True) if text is None]

        def read() -> list[str]:
            if blocks:
                return [text for text in texts if text is not None]
            # What is not JSON, such as a date or a Document, makes LangChain send a repr.
            raw = returned[-1] if returned and self._shaper.policy.rule_for(call.tool) else ""
            is_text = isinstance(content, str) and not content.startswith(('[{"', '{"'))
            is_repr = is_text and not isinstance(raw, str) and content == str(raw)
            return texts_of(_as_records(raw) if is_repr else content)

        labelled = [*files, *(b for b, text in zip(blocks, texts, strict=True) if text is not None)]
        labels = list(map(_labels_of, labelled))
        reply = self._shaper.reply(read, call, message.status == "error", labels)
        return _rewritten(message, reply, files) if reply else None


def shape_documents(
    documents: Sequence[Document], policy: PolicySource, tool: str | None = None, **arguments: Any
) -> list[Document]:
    """Shapes a retriever's documents, as records of `id`, `page_content` and `metadata`.

    Fields that stages add go into `metadata`. Any notice comes last, as a document of its own.
    """
    shaped = as_policy(policy).shape(_as_records(list(documents)), tool, arguments)
    if shaped.untouched:
        return list(documents)
    kept = [] if shaped.is_error else list(map(_as_document, shaped.value))
    notice = [Document(shaped.notice, metadata={"sieveline": "notice"})] if shaped.notice else []
    return kept + notice


def _as_records(value: Any) -> Any:
    if isinstance(value, Document):
        fields = {"page_content": value.page_content, "metadata": value.metadata}
        return fields if value.id is None else {"id": value.id, **fields}
    return list(map(_as_records, value)) if isinstance(value, list | tuple) else value


def _as_document(record: Mapping[str, Any]) -> Document:
    added = {k: v for k, v in record.items() if k not in ("id", "page_content", "metadata")}
    metadata = {**record.get("metadata", {}), **added}
    return Document(record.get("page_content", ""), id=record.get("id"), metadata=metadata)


def _call(request: ToolCallRequest) -> Call:
    config = getattr(request.runtime, "config", None) or {}
    thread = str(config.get("configurable", {}).get("thread_id"))
    return Call(request.tool_call["name"], request.tool_call["args"], thread)


def _is_block(item: Any) -> bool:
    """Records that have a `type`, as those of a listing have, are not blocks."""
    if not isinstance(item, dict):
        return isinstance(item, str)
    if type(item.get("id", "")) is not str:
        return False
    own = item.keys() - _LABELS
    if item.get("type") == "text":
        return own == {"text"} and type(item["text"]) is str
    return item.get("type") in _FILES and len(own) == 1 and own <= _PAYLOADS


def _text_of(block: Any) -> str | None:
    """None for an image or another binary file. Providers nest a file's fields in several ways."""
    if isinstance(block, str):
        return block
    [key] = block.keys() - _LABELS
    fields = block | block[key] if isinstance(block[key], dict) else block
    if fields["type"] in ("text", "content"):
        return serialize(fields.get("text") or fields.get("data") or fields.get("content") or "")
    data = fields.get("base64") or fields.get("data") or fields.get("file_data")
    if data is None or str(data).startswith("data:"):
        return text_in_url(data or fields.get("url"))
    media_type = fields.get("mime_type") or fields.get("media_type")
    return text_in_file(media_type if is_base64(data) else "text/plain", data)


def _labels_of(block: Any) -> dict[str, Any]:
    return {k: v for k, v in block.items() if k in _LABELS} if isinstance(block, dict) else {}


def _rewritten(message: ToolMessage, reply: Reply, files: list[Any]) -> ToolMessage:
    content: Any = reply.text
    if files and not reply.withheld:
        content = [text_block(reply.text)] if reply.text else []  # providers refuse empty text
        for file, labels in zip(files, reply.labels, strict=False):
            content.append(labels | {key: file[key] for key in file.keys() - _LABELS})
    status = "error" if reply.is_error else message.status
    return message.model_copy(update={"content": content, "status": status})


def _noting_results(tool: BaseTool) -> BaseTool:
    """A copy that runs the same tool, and notes what it returns."""

    def note(result: Any) -> Any:
        has_artifact = tool.response_format == "content_and_artifact" and isinstance(result, tuple)
        _returned.get([]).append(result[0] if has_artifact and result else result)
        return result

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        return note(tool._run(*args, **kwargs))

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        return note(await tool._arun(*args, **kwargs))

    watched = tool.model_copy()
    vars(watched).update(_run=run, _arun=arun)
    return watched


def _page_tool(name: str) -> BaseTool:
    def unreached(handle: str) -> str:
        raise RuntimeError(f"{name} is answered by the Sieveline middleware, not by itself")

    schema = page_parameters()
    return StructuredTool(
        name=name, description=PAGE_DESCRIPTION, args_schema=schema, func=unreached
    )
