"""The HTTP headers that a message from a stdio client needs, since it brings none."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from sieveline.integrations.answers import CALL, LIST, Recent
from sieveline.integrations.blocks import json_in
from sieveline.tokens.json_text import to_json

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_NAMED_BY = {CALL: "name", "prompts/get": "name", "resources/read": "uri"}
_PLAIN = re.compile(r"(?!=\?base64\?)[!-~]([ -~]*[!-~])?")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MOST_TOOLS = 10_000

Mirror = tuple[tuple[str, ...], str]  # an argument's path, and the header that repeats it


class Routing:
    def __init__(self) -> None:
        self.session: str | None = None
        self._version: str | None = None
        self._mirrors: Recent[list[Mirror]] = Recent(_MOST_TOOLS)

    def learn(self, method: str, answer: bytes) -> None:
        """Notes the version that was agreed, and which arguments a tool wants as headers."""
        if method not in ("initialize", LIST):
            return
        result = _field(json_in(answer.decode(errors="replace")), "result")
        if type(version := _field(result, "protocolVersion")) is str:
            self._version = version
        for tool in tools if type(tools := _field(result, "tools")) is list else ():
            mirrors = list(_mirrors(_field(tool, "inputSchema"), ()))
            self._mirrors.put(str(_field(tool, "name")), mirrors)

    def headers(self, message: Any = None) -> dict[str, str]:
        headers = {"accept": "application/json, text/event-stream"}
        method, params = _field(message, "method"), _field(message, "params")
        if message is not None:
            headers["content-type"] = "application/json"
        if method == "initialize":
            return headers
        own_version = _field(params, "_meta", _VERSION_KEY)
        values = {"mcp-protocol-version": own_version or self._version}
        if own_version and type(method) is str:
            name = _field(
                params, "taskId" if method.startswith("tasks/") else _NAMED_BY.get(method)
            )
            values |= {"mcp-method": method, "mcp-name": name}
            for path, header in (method == CALL and self._mirrors.get(str(name))) or ():
                values[f"mcp-param-{header.lower()}"] = _field(params, "arguments", *path)
        headers |= {k: _encoded(v) for k, v in values.items() if isinstance(v, str | int | float)}
        return headers | ({"mcp-session-id": self.session} if self.session else {})


def is_stateless(message: Any) -> bool:
    """From 2026-07-28 on, each request names its version, and closing its stream cancels it."""
    return _field(message, "params", "_meta", _VERSION_KEY) is not None


def _field(value: Any, *path: str | None) -> Any:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value


def _mirrors(schema: Any, path: tuple[str, ...]) -> Iterator[Mirror]:
    if path and type(header := _field(schema, "x-mcp-header")) is str and _TOKEN.fullmatch(header):
        yield path, header
    if type(properties := _field(schema, "properties")) is dict:
        for name, inner in properties.items():
            yield from _mirrors(inner, (*path, name))


def _encoded(value: str | float) -> str:
    text = value if isinstance(value, str) else to_json(value)
    if _PLAIN.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
