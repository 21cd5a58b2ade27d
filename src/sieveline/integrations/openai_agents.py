"""An adapter for the OpenAI Agents SDK: `shape_agent(agent, policy)`."""

import copy
import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache, partial, wraps
from typing import Any, TypeVar

import orjson

from sieveline.engine.off_loop import off_loop
from sieveline.errors import missing_extra
from sieveline.integrations.shaper import (
    PAGE_DESCRIPTION,
    Call,
    PolicySource,
    Shaper,
    page_parameters,
)
from sieveline.integrations.values import text_in_url, texts_of
from sieveline.records.parsing import json_in
from sieveline.tokens.containers import as_dict

try:
    from agents import (
        Agent,
        CustomTool,
        FunctionTool,
        Handoff,
        RunContextWrapper,
        Tool,
        ToolOutputFileContent,
        ToolOutputImage,
        ToolOutputText,
    )
except ImportError as error:
    raise missing_extra("The OpenAI Agents adapter", "openai-agents") from error

A = TypeVar("A", bound=Agent[Any])

_FILE_KEYS = {
    "image": {"type", "image_url", "file_id", "detail"},
    "file": {"type", "file_data", "file_url", "file_id", "filename"},
}
_failures: ContextVar[list[bool]] = ContextVar("sieveline_tool_failures")


def shape_agent(agent: A, policy: PolicySource) -> A:
    """Shapes the function and MCP tools of `agent`, of its clones, and of those it hands off to.

    It changes the agent itself and returns it. A handoff target with its own policy keeps that.
    """
    return _attach(agent, _Shaping(Shaper(policy)))


def _attach(agent: A, shaping: "_Shaping") -> A:
    # The SDK has no hook for all tools. A subclass, unlike an attribute, survives `clone()`.
    base: Any = getattr(agent, "_sieveline_base", None) or type(agent)
    agent.__class__ = shaping.subclass(base)
    return agent


class _Shaping:
    def __init__(self, shaper: Shaper) -> None:
        self.shaper = shaper
        self.subclass = cache(self._subclass)
        self._page_tools = [self._page_tool(shaper.page_tool)] if shaper.page_tool else []

    def _subclass(self, base: Any) -> Any:
        async def get_all_tools(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> Any:
            for target in agent.handoffs:
                self._follow(target)
            tools = await base.get_all_tools(agent, run_context)
            return [*map(self._wrapped, tools), *(self._page_tools if tools else ())]

        return type(
            base.__name__, (base,), {"get_all_tools": get_all_tools, "_sieveline_base": base}
        )

    def _follow(self, target: Any) -> None:
        if isinstance(target, Agent) and not hasattr(target, "_sieveline_base"):
            _attach(target, self)
        elif isinstance(target, Handoff) and not hasattr(target.on_invoke_handoff, "_sieveline"):
            hand_off = target.on_invoke_handoff

            @wraps(hand_off)
            async def followed(context: RunContextWrapper[Any], arguments: str) -> Any:
                self._follow(agent := await hand_off(context, arguments))
                return agent

            vars(followed)["_sieveline"] = True
            target.on_invoke_handoff = followed

    def _wrapped(self, tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool | CustomTool):
            return tool
        tool = copy.copy(tool)
        tool.on_invoke_tool = _Invoker(self.shaper, tool.name, tool.on_invoke_tool)
        has_rule = self.shaper.policy.rule_for(tool.name) or self.shaper.policy.unmatched == "block"
        if isinstance(tool, FunctionTool) and self.shaper.enforces and has_rule:
            tool.output_json_schema = tool._output_type_adapter = None  # it would not fit them
        return tool

    def _page_tool(self, name: str) -> FunctionTool:
        async def next_page(context: Any, arguments: str) -> str:
            return (await off_loop(self.shaper.page_reply, _call(context, name, arguments))).text

        return FunctionTool(name, PAGE_DESCRIPTION, page_parameters(), next_page)


class _Invoker:
    """Stands in for a tool's `on_invoke_tool`, whose attributes the SDK reads."""

    def __init__(self, shaper: Shaper, tool: str, inner: Callable[..., Any]) -> None:
        self._shaper, self._tool, self._inner = shaper, tool, inner
        # The SDK turns an exception into a string, and only this tells it from a result.
        if (on_error := getattr(inner, "_on_handled_error", None)) is not None:

            def noting(*details: Any) -> Any:
                _failures.get([]).append(True)
                return on_error(*details)

            vars(inner)["_on_handled_error"] = noting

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
        return _Invoker(self._shaper, self._tool, bind(tool)) if bind else self

    async def __call__(self, context: Any, arguments: str) -> Any:
        failures: list[bool] = []
        outer = _failures.set(failures)
        try:
            result = self._inner(context, arguments)
            result = await result if inspect.isawaitable(result) else result
        finally:
            _failures.reset(outer)
        texts, files = _parts(result)
        call = _call(context, self._tool, arguments)
        read = (lambda: texts) if texts or files else partial(texts_of, result)
        labels = [_fields(file).get("filename") for file in files]
        if not (texts or files or self._shaper.policy.rule_for(self._tool) or _is_plain(result)):
            labels = [str(result)]  # what the SDK sends, which may say more than the fields do
        reply = await off_loop(self._shaper.reply, read, call, bool(failures), labels)
        if reply is None:
            return result
        if reply.withheld or not files:
            return reply.text
        named = map(_renamed, files, reply.labels)
        return [ToolOutputText(text=reply.text), *named] if reply.text else list(named)


def _call(context: Any, tool: str, arguments: str) -> Call:
    parsed = json_in(arguments)
    group = getattr(getattr(context, "run_config", None), "group_id", None)
    return Call(tool, parsed if isinstance(parsed, Mapping) else {}, group)


def _parts(result: Any) -> tuple[list[str], list[Any]]:
    """The texts and files of a result made of content parts. Records with a `type` are not."""
    texts, files = [], []
    for item in result if isinstance(result, list | tuple) else [result]:
        kind = str(item.get("type")) if type(item) is dict else None
        if isinstance(item, ToolOutputText):
            texts.append(item.text)
        elif kind == "text" and len(item) == 2 and type(item.get("text")) is str:
            texts.append(item["text"])
        elif isinstance(item, ToolOutputImage | ToolOutputFileContent) or _is_file(kind, item):
            text = text_in_url(_fields(item).get("file_data"))
            files.append(item) if text is None else texts.append(text)
        else:
            return [], []
    return texts, files


def _is_file(kind: str | None, item: Any) -> bool:
    if kind not in _FILE_KEYS or not item.keys() <= _FILE_KEYS[kind]:
        return False
    return any(item.get(key) for key in ("image_url", "file_id", "file_data", "file_url"))


def _fields(file: Any) -> Mapping[str, Any]:
    return as_dict(file) or {}


def _renamed(file: Any, name: str | None) -> Any:
    return file if name == _fields(file).get("filename") else {**_fields(file), "filename": name}


def _is_plain(value: Any) -> bool:
    """Whether `str(value)` holds the same strings as its JSON."""
    try:
        orjson.dumps(
            value, None, orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_SUBCLASS
        )
    except TypeError:
        return False
    return True
