"""MCP content blocks: what a model reads of each, and what only its client does."""

import base64
import binascii
import re
import string
from contextlib import suppress
from typing import Any

from sieveline.tokens.counting import serialize

Block = dict[str, Any]

_TEXT_TYPE = re.compile(r"text/|application/(.*\+)?(json|x-ndjson|xml|(x-)?yaml|toml|javascript)")
_BASE64 = re.compile(r"(?:[\w+/-]{60,}+\r?\n)*+[\w+/-]*+=*\s*", re.ASCII)
_BASE64_LETTERS = (string.ascii_letters + string.digits + "+/-_").encode()
_PIECE = 1 << 16
_KINDS = {"resource": "resources", "resource_link": "resource links"}
_LINK_FIELDS = ("uri", "name", "title", "description", "mimeType", "size")
_RESOURCE_FIELDS = ("uri", "mimeType", "text")


def text_block(text: Any) -> Block:
    return {"type": "text", "text": text}


def blocks_in(content: Any) -> list[Block]:
    """`content` as blocks, however loosely the server wrote it."""
    if content is None:
        return []
    if not isinstance(content, list):
        content = [content]
    return list(map(_as_block, content))


def _as_block(item: Any) -> Block:
    if type(item) is dict:
        return _decoded(item)
    return text_block(serialize(item))


def is_text(block: Block) -> bool:
    return block.get("type") == "text" and type(block.get("text")) is str


def is_for_model(block: Block) -> bool:
    annotations = block.get("annotations")
    if type(annotations) is not dict:
        return True
    audience = annotations.get("audience")
    return not (isinstance(audience, list) and audience) or "assistant" in audience


def is_binary(block: Block) -> bool:
    """Whether it is an image, a sound or a file, in base64."""
    if block.get("type") in ("image", "audio"):
        return "text" not in block and is_base64(block.get("data"))
    resource = _resource_in(block)
    return "text" not in resource and is_base64(resource.get("blob"))


def kind_of(block: Block) -> str:
    return _KINDS.get(str(block.get("type")), "other content")


def text_of(block: Block) -> str:
    """What a model may read of a block. Some clients send any but a text block as its JSON."""
    return serialize(block["text"] if is_text(block) else block)


def split(block: Block) -> tuple[Block | None, Block]:
    """The record that stands for a block that is neither text nor binary, and a block's labels."""
    if is_text(block):
        return None, _without(block, "type", "text")
    resource = _resource_in(block)
    if is_binary(block) and resource:
        return None, {**block, "resource": _without(resource, "blob")}
    if is_binary(block):
        return None, _without(block, "data")
    if "text" in resource:
        labels = {**block, "resource": _without(resource, *_RESOURCE_FIELDS)}
        return _only(resource, *_RESOURCE_FIELDS), labels
    if block.get("type") == "resource_link":
        return _only(block, *_LINK_FIELDS), _without(block, *_LINK_FIELDS)
    return block, {}


def joined(block: Block, record: Block | None, labels: Block) -> list[Block]:
    """The reverse of `split`, for what is left of the two. Without either, the block is gone."""
    resource = _resource_in(block)
    if is_binary(block) and labels and resource:
        return [{**labels, "resource": {**_resource_in(labels), "blob": resource["blob"]}}]
    if is_binary(block) and labels:
        return [{**labels, "data": block["data"]}]
    if record is None:
        return []
    if "text" in resource and {"uri", "text"} <= record.keys():
        fields = _resource_in(labels) | _only(record, *_RESOURCE_FIELDS)
        return [{**labels, "type": "resource", "resource": fields}]
    if block.get("type") == "resource_link" and {"uri", "name"} <= record.keys():
        return [{**labels, "type": "resource_link", **_only(record, *_LINK_FIELDS)}]
    if record.keys() == block.keys():
        return [record]
    return [text_block(serialize(record))]


def _resource_in(block: Block) -> Block:
    resource = block.get("resource")
    if block.get("type") == "resource" and type(resource) is dict:
        return resource
    return {}


def _only(fields: Block, *names: str) -> Block:
    return {name: value for name, value in fields.items() if name in names}


def _without(fields: Block, *names: str) -> Block:
    return {name: value for name, value in fields.items() if name not in names}


def is_base64(data: Any) -> bool:
    if type(data) is not str:
        return False
    # No other thread runs during a match, so a long first line is passed over in pieces. Enough
    # of it is left for the pattern to take it as a full line.
    start = 0
    while len(data) - start > 2 * _PIECE and _is_unbroken_base64(data[start : start + _PIECE + 60]):
        start += _PIECE
    return _BASE64.fullmatch(data, start) is not None


def _is_unbroken_base64(text: str) -> bool:
    return text.isascii() and not text.encode().translate(None, _BASE64_LETTERS)


def text_in_file(media_type: Any, data: Any) -> str | None:
    """A text file is text to the model, even as bytes or base64. None for any other file."""
    if not _TEXT_TYPE.match(str(media_type).lower()):
        return None
    if is_base64(data):
        with suppress(binascii.Error):
            data = base64.urlsafe_b64decode(data + "==")
    if isinstance(data, bytes):
        return data.decode(errors="replace")
    return serialize(data)


def _decoded(block: Block) -> Block:
    resource = _resource_in(block)
    if "blob" not in resource or "text" in resource:
        return block
    text = text_in_file(resource.get("mimeType"), resource["blob"])
    if text is None:
        return block
    return {**block, "resource": {**_without(resource, "blob"), "text": text}}
