"""MCP content blocks, which every integration uses for the parts of a tool result."""

import base64
import binascii
import json
import re
from contextlib import suppress
from typing import Any

from sieveline.errors import InputError
from sieveline.policy.extras import Block
from sieveline.policy.items import as_item, without_marks
from sieveline.records.parsing import parse_values
from sieveline.tokens.counting import serialize

_JSON_START = re.compile(r"[\s\ufeff]*[\[{]")
_TEXT_TYPE = re.compile(r"text/|application/(.*\+)?(json|x-ndjson|xml|(x-)?yaml|toml|javascript)")
_BASE64 = re.compile(r"(?:[\w+/-]{60,}+\r?\n)*+[\w+/-]*+=*\s*", re.ASCII)
_LINK_FIELDS = ("uri", "name", "title", "description", "mimeType", "size")
_RESOURCE_FIELDS = ("uri", "mimeType", "text")


def text_block(text: Any) -> Block:
    return {"type": "text", "text": text}


def blocks_in(content: Any) -> list[Block]:
    """`content` as blocks, however loosely the server wrote it."""
    items = content if isinstance(content, list) else [] if content is None else [content]
    return [_decoded(item) if type(item) is dict else text_block(serialize(item)) for item in items]


def is_text(block: Block) -> bool:
    return block.get("type") == "text" and type(block.get("text")) is str


def is_for_model(block: Block) -> bool:
    annotations = block.get("annotations")
    audience = annotations.get("audience") if type(annotations) is dict else None
    return not (isinstance(audience, list) and audience) or "assistant" in audience


def split_binary(block: Block) -> tuple[Block, str] | None:
    """An image, a sound or a file as its labels and its base64. None for any other block."""
    kind, resource = block.get("type"), block.get("resource")
    if kind in ("image", "audio") and is_base64(block.get("data")) and "text" not in block:
        return {**block, "data": ""}, block["data"]
    is_file = kind == "resource" and type(resource) is dict and "text" not in resource
    if is_file and is_base64(block["resource"].get("blob")):
        return {**block, "resource": {**block["resource"], "blob": ""}}, block["resource"]["blob"]
    return None


def join_binary(labels: Block, data: str) -> Block:
    if labels["type"] == "resource":
        return {**labels, "resource": {**labels["resource"], "blob": data}}
    return {**labels, "data": data}


def as_record(block: Block) -> Block | None:
    """The record that stands for a block in a result that holds no JSON."""
    if is_text(block):
        return {"text": block["text"]}
    if block.get("type") == "resource_link" and "uri" in block:
        return {name: block[name] for name in _LINK_FIELDS if name in block}
    resource = block.get("resource") if block.get("type") == "resource" else None
    if type(resource) is dict and "uri" in resource and "text" in resource:
        return {name: resource[name] for name in _RESOURCE_FIELDS if name in resource}
    return None


def as_block(record: Block) -> Block:
    """The reverse of `as_record`, for what the stages left of the record."""
    fields = without_marks(record)
    if "uri" in fields and "text" in fields and fields.keys() <= {*_RESOURCE_FIELDS}:
        return {"type": "resource", "resource": fields}
    if "uri" in fields and "name" in fields and fields.keys() <= {*_LINK_FIELDS}:
        return {"type": "resource_link", **fields}
    return text_block(as_item(record))


def json_in(text: str) -> Any:
    """The object or list that `text` spells in JSON or JSON Lines, or None."""
    if not _JSON_START.match(text):
        return None
    try:
        values = parse_values(text)
    except InputError:
        return None
    return values[0] if len(values) == 1 else values


def exact_json_in(text: str) -> Any:
    """`json_in`, for text that may be sent as it came. It must hold nothing that parsing loses."""
    if not _JSON_START.match(text):
        return None
    try:
        return _EXACT.decode(text)
    except (ValueError, RecursionError):
        return None


def _unique(pairs: list[tuple[str, Any]]) -> Block:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


_EXACT = json.JSONDecoder(object_pairs_hook=_unique)


def is_base64(data: Any) -> bool:
    return type(data) is str and _BASE64.fullmatch(data) is not None


def text_in_file(media_type: Any, data: Any) -> str | None:
    """A text file is text to the model, even as bytes or base64. None for any other file."""
    if not _TEXT_TYPE.match(str(media_type).lower()):
        return None
    if is_base64(data):
        with suppress(binascii.Error):
            data = base64.urlsafe_b64decode(data + "==")
    return data.decode(errors="replace") if isinstance(data, bytes) else serialize(data)


def _decoded(block: Block) -> Block:
    resource = block.get("resource")
    if type(resource) is not dict or "blob" not in resource or "text" in resource:
        return block
    if (text := text_in_file(resource.get("mimeType"), resource["blob"])) is None:
        return block
    fields = {name: value for name, value in resource.items() if name != "blob"}
    return {**block, "resource": {**fields, "text": text}}
