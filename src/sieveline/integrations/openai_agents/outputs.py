"""Shapes what a function tool returns: a value, or parts of text, images and files."""

from collections.abc import Callable, Mapping
from typing import Any

from agents import ToolOutputFileContent, ToolOutputImage, ToolOutputText

from sieveline.integrations.agent_calls import AgentCall, Part
from sieveline.integrations.values import ToolValue, text_in_url
from sieveline.tokens.containers import as_dict

_FILE_KEYS = {
    "image": {"type", "image_url", "file_id", "detail"},
    "file": {"type", "file_data", "file_url", "file_id", "filename"},
}


async def shaped_output(
    result: Any, call: AgentCall, render: Callable[[Any], str], is_error: bool
) -> Any:
    """`render` gives the text that the SDK would send for a value."""
    parts, files = _content_parts(result)
    if not (parts or files):
        parts = [result if isinstance(result, str) else ToolValue(result, render)]
    names = [_fields(file).get("filename") for file in files]
    reply = await call.areply(parts, is_error, names, files)
    if reply is None:
        return result
    if reply.withheld or not files:
        return reply.text
    content = list(map(_renamed, files, reply.labels))
    if reply.text:
        content.insert(0, ToolOutputText(text=reply.text))
    return content


def _content_parts(result: Any) -> tuple[list[Part], list[Any]]:
    """The texts and files of a result made of content parts. Records with a `type` are not."""
    texts: list[Part] = []
    files = []
    for item in result if isinstance(result, list | tuple) else [result]:
        kind = str(item.get("type")) if type(item) is dict else None
        if isinstance(item, ToolOutputText):
            texts.append(item.text)
        elif kind == "text" and len(item) == 2 and type(item.get("text")) is str:
            texts.append(item["text"])
        elif isinstance(item, ToolOutputImage | ToolOutputFileContent) or _is_file(kind, item):
            text = text_in_url(_fields(item).get("file_data"))
            if text is None:
                files.append(item)
            else:
                texts.append(text)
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
    fields = _fields(file)
    if name == fields.get("filename"):
        return file
    return {**fields, "filename": name}
