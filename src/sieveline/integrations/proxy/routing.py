"""The HTTP headers that a message from a stdio client needs, since it brings none."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from sieveline.integrations.answers import CALL
from sieveline.integrations.callers import VERSION_KEY
from sieveline.integrations.members import field
from sieveline.recent import Recent
from sieveline.tokens.json_text import to_json

SESSION_HEADER = "mcp-session-id"

_NAMED_BY = {CALL: "name", "prompts/get": "name", "resources/read": "uri"}
_PLAIN = re.compile(r"(?!=\?base64\?)[!-~]([ -~]*[!-~])?")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MOST_TOOLS = 10_000

Mirror = tuple[tuple[str, ...], str]  # an argument's path, and the header that repeats it


class Routing:
    def __init__(self) -> None:
        self.session: str | None = None
        self.version: Any = None  # as agreed by `initialize`
        self._mirrors: Recent[list[Mirror]] = Recent(_MOST_TOOLS)

    def learn_tools(self, listing: Any) -> None:
        """Notes which arguments each tool wants as headers."""
        tools = field(listing, "tools")
        for tool in tools if type(tools) is list else ():
            mirrors = list(_mirrors(field(tool, "inputSchema"), ()))
            self._mirrors.put(str(field(tool, "name")), mirrors)

    def headers(self, message: Any = None) -> dict[str, str]:
        headers = {"accept": "application/json, text/event-stream"}
        if message is not None:
            headers["content-type"] = "application/json"
        if field(message, "method") == "initialize":
            return headers
        values = {"mcp-protocol-version": self.version}
        if is_stateless(message):
            values = self._repeated_from(message)
        for name, value in values.items():
            if isinstance(value, str | int | float):
                headers[name] = _encoded(value)
        if self.session:
            headers[SESSION_HEADER] = self.session
        return headers

    def _repeated_from(self, message: Any) -> dict[str, Any]:
        method, params = str(field(message, "method")), field(message, "params")
        name = field(params, "taskId" if method.startswith("tasks/") else _NAMED_BY.get(method))
        values = {
            "mcp-protocol-version": field(params, "_meta", VERSION_KEY),
            "mcp-method": field(message, "method"),
            "mcp-name": name,
        }
        if method == CALL:
            for path, header in self._mirrors.get(str(name)) or ():
                values[f"mcp-param-{header.lower()}"] = field(params, "arguments", *path)
        return values


def is_stateless(message: Any) -> bool:
    """From 2026-07-28 on, each request names its version, and closing its stream cancels it."""
    return field(message, "params", "_meta", VERSION_KEY) is not None


def _mirrors(schema: Any, path: tuple[str, ...]) -> Iterator[Mirror]:
    header, properties = field(schema, "x-mcp-header"), field(schema, "properties")
    if path and type(header) is str and _TOKEN.fullmatch(header):
        yield path, header
    if type(properties) is dict:
        for name, inner in properties.items():
            yield from _mirrors(inner, (*path, name))


def _encoded(value: str | float) -> str:
    text = value if isinstance(value, str) else to_json(value)
    if _PLAIN.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
