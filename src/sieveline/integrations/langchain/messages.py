"""Shapes one LangChain tool message, whose content is a text or a list of blocks."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import ToolMessage

from sieveline.integrations.agent_calls import AgentCall, Part
from sieveline.integrations.shaper import META_KEY, Reply
from sieveline.integrations.values import ToolValue, text_in_url
from sieveline.records.parsing import json_in
from sieveline.results.blocks import is_base64, text_block, text_in_file
from sieveline.tokens.counting import serialize
from sieveline.tokens.json_text import to_json

_LABELS = {"type", "id", "index", "extras", "annotations", "cache_control"}
_LABELS |= {"mime_type", "filename", "source_type", "title", "context", "citations"}
_PAYLOADS = {"base64", "url", "file_id", "image_url", "data", "source", "file", "input_audio"}
_FILES = ("image", "image_url", "audio", "input_audio", "video", "file", "document")
_ONLY_OF_DOCUMENTS = {"title", "context", "citations"}


def shaped_message(
    message: ToolMessage, call: AgentCall, returned: ToolValue | None = None
) -> ToolMessage:
    """`returned` is the value that LangChain made the message's text of, if that is known."""
    content: Any = message.content
    blocks = content if isinstance(content, list) and _are_blocks(content) else []
    citable = list(filter(_is_citable, blocks))
    others = [(block, _text_of(block)) for block in blocks if not _is_citable(block)]
    files = [block for block, text in others if text is None]
    textual = [block for block, text in others if text is not None]
    parts: list[Part] = [ToolValue(citable, to_json)] if citable else []
    parts += [text for _, text in others if text is not None]
    if returned:
        parts = [returned]
    elif isinstance(content, str):
        parts = [content]
    elif not blocks:
        parts = [ToolValue(content, _text_of_list)]
    labels = list(map(_labels_of, [*files, *textual]))
    reply = call.reply(parts, message.status == "error", labels, files)
    if reply is None:
        return marked_as_shaped(message)
    status = "error" if reply.is_error else message.status
    content = _content_of(reply, files, bool(citable))
    return marked_as_shaped(message, content=content, status=status)


def marked_as_shaped(message: ToolMessage, **changes: Any) -> ToolMessage:
    """Checkpoints keep a message's metadata, and models are not sent it."""
    metadata = {**message.response_metadata, META_KEY: "shaped"}
    return message.model_copy(update={**changes, "response_metadata": metadata})


def is_shaped(message: ToolMessage) -> bool:
    return META_KEY in message.response_metadata


def _text_of_list(items: list[Any]) -> str:
    is_texts = all(isinstance(item, str) for item in items)
    return "\n".join(items) if is_texts else to_json(items)


def _are_blocks(items: Sequence[Any]) -> bool:
    """Strings alone are a list of names."""
    has_block = any(isinstance(item, dict) for item in items)
    return has_block and all(_is_citable(item) or _is_block(item) for item in items)


def _is_block(item: Any) -> bool:
    """Records that have a `type`, as those of a listing have, are not blocks."""
    if not isinstance(item, dict):
        return isinstance(item, str)
    if type(item.get("id", "")) is not str:
        return False
    own = item.keys() - _LABELS
    if item.get("type") == "document":
        return own == {"source"} and type(item["source"]) is dict and "type" in item["source"]
    if item.keys() & _ONLY_OF_DOCUMENTS:
        return False
    if item.get("type") == "text":
        return own == {"text"} and type(item["text"]) is str
    return item.get("type") in _FILES and len(own) == 1 and own <= _PAYLOADS


def _is_citable(item: Any) -> bool:
    """Whether it is a search result or a text document. Stages read these as records."""
    if type(item) is not dict:
        return False
    if item.get("type") == "search_result":
        is_whole = item.keys() - _LABELS == {"source", "content"} and "title" in item
        return is_whole and type(item["content"]) is list
    if item.get("type") != "document" or not _is_block(item):
        return False
    source = item["source"]
    return source["type"] in ("text", "content") and bool(source.keys() & {"data", "content"})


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
    if not is_base64(data):
        media_type = "text/plain"
    return text_in_file(media_type, data)


def _labels_of(block: Any) -> dict[str, Any]:
    if not isinstance(block, dict):
        return {}
    return {key: value for key, value in block.items() if key in _LABELS}


def _content_of(reply: Reply, files: list[Any], had_citable: bool) -> str | list[Any]:
    if reply.withheld:
        return reply.text
    blocks, text = _citable_in(reply.text) if had_citable else ([], reply.text)
    if not (blocks or files):
        return text
    if text:  # providers refuse empty text
        blocks.append(text_block(text))
    for file, labels in zip(files, reply.labels, strict=False):
        blocks.append(labels | {key: file[key] for key in file.keys() - _LABELS})
    return blocks


def _citable_in(text: str) -> tuple[list[Any], str]:
    """The records that `text` starts with, if the stages left them blocks, and the rest of it."""
    first_line, _, rest = text.partition("\n")
    records = json_in(first_line)
    if type(records) is list and records and all(map(_is_citable, records)):
        return records, rest
    return [], text
