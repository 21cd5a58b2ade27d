"""Middleware for LangChain agents: `create_agent(model, tools, middleware=[Sieveline(policy)])`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from typing import Any

from sieveline.engine.listeners import off_loop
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
from sieveline.integrations.values import texts_of

try:
    from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
    from langchain_core.documents import Document
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.types import Command
except ImportError as error:
    raise missing_extra("The LangChain adapter", "langchain") from error

Outcome = ToolMessage | Command[Any]

_LABELS = {"type", "id", "index", "extras", "annotations", "cache_control", "mime_type", "filename"}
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
            if isinstance(value, ToolMessage) and value.tool_call_id == request.tool_call["id"]:
                return self._shape_message(value, request, returned)
            if isinstance(value, Command):
                return replace(value, update=visit(value.update))
            if type(value) is dict:
                return {key: visit(v) if key == "messages" else v for key, v in value.items()}
            return type(value)(map(visit, value)) if type(value) in (list, tuple) else value

        shaped: Outcome = visit(outcome)
        return shaped

    def _shape_message(
        self, message: ToolMessage, request: ToolCallRequest, returned: list[Any]
    ) -> ToolMessage:
        files: list[Any] = []
        call = _call(request)
        has_rule = self._shaper.policy.rule_for(call.tool) is not None

        def read() -> list[str]:
            content = message.content
            if isinstance(content, str):
                # What is not JSON, such as a date or a Document, makes LangChain send a repr.
                raw = returned[-1] if returned and has_rule else ""
                may_be_repr = not isinstance(raw, str) and not content.startswith(('[{"', '{"'))
                return texts_of(
                    _as_records(raw) if may_be_repr and content == str(raw) else content
                )
            if not all(map(_is_block, content)):  # records that have a `type`, as a listing has
                return texts_of(content)
            files.extend(b for b in content if isinstance(b, dict) and b["type"] != "text")
            texts = (b if isinstance(b, str) else b.get("text") for b in content)
            return [text for text in texts if text is not None]

        reply = self._shaper.reply(read, call, message.status == "error")
        return _rewritten(message, reply, files) if reply else message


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
    if not isinstance(item, dict):
        return isinstance(item, str)
    own = item.keys() - _LABELS
    if item.get("type") == "text":
        return own == {"text"} and type(item["text"]) is str and type(item.get("id", "")) is str
    return item.get("type") in _FILES and len(own - {"source_type"}) == 1 and bool(own & _PAYLOADS)


def _rewritten(message: ToolMessage, reply: Reply, files: list[Any]) -> ToolMessage:
    has_files = files and not reply.withheld
    content = [{"type": "text", "text": reply.text}, *files] if has_files else reply.text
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
