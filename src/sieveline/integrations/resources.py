"""Turns the answer to `resources/read` into a tool's result and back, to be shaped alike."""

from typing import Any

from sieveline.integrations.members import field
from sieveline.results.blocks import Block

_APP_TYPES = ("text/html;profile=mcp-app", "text/html+skybridge")


def as_tool_result(read: Any) -> Block:
    """A text becomes a text block, which keeps its other fields as labels."""
    fields = dict(read) if type(read) is dict else {"contents": read}
    contents = fields.pop("contents", None) or []
    items = contents if type(contents) is list else [contents]
    return {**fields, "content": list(map(_as_block, items))}


def as_resource_result(shaped: Block, uri: Any) -> Block:
    fields = {key: value for key, value in shaped.items() if key != "content"}
    if "cacheScope" in fields:
        fields["cacheScope"] = "private"  # its notice may hold this client's handle
    return {"contents": [_as_contents(block, uri) for block in shaped["content"]], **fields}


def is_app_page(read: Any) -> bool:
    """Whether it is a user interface, which a host runs, and which a cut would break."""
    contents = field(read, "contents")
    if type(contents) is not list or not contents:
        return False
    return all(
        str(field(item, "uri")).startswith("ui://")
        and str(field(item, "mimeType")).replace(" ", "") in _APP_TYPES
        for item in contents
    )


def _as_block(item: Any) -> Any:
    if type(item) is not dict:
        return item
    if type(item.get("text")) is str:
        return {**item, "type": "text"}
    return {"type": "resource", "resource": item}


def _as_contents(block: Block, uri: Any) -> Block:
    if type(block.get("resource")) is dict:
        return {"uri": uri, **block["resource"]}
    fields = {key: value for key, value in block.items() if key != "type"}
    if "uri" not in fields:  # the notice
        return {"uri": uri, "mimeType": "text/plain", **fields}
    return fields
