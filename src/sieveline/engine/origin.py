"""The service and host on which a run took place, and the MCP request that it answers."""

import os
import sys
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from sieveline.tokens.json_text import printable


class Origin(NamedTuple):
    service: str
    host: str


class McpRequest(NamedTuple):
    method: str
    id: str | None
    protocol_version: str | None


mcp_request: ContextVar[McpRequest | None] = ContextVar("sieveline_mcp_request", default=None)


def this_process() -> Origin:
    """As OpenTelemetry's variables name it, or else by the program's and the machine's names."""
    return _origin(os.environ.get("OTEL_SERVICE_NAME"), os.environ.get("OTEL_RESOURCE_ATTRIBUTES"))


@lru_cache(maxsize=1)
def _origin(service_name: str | None, resource_attributes: str | None) -> Origin:
    import platform

    pairs = (pair.partition("=") for pair in (resource_attributes or "").split(","))
    resource = {name.strip(): unquote(value.strip()) for name, _, value in pairs}
    service = service_name or resource.get("service.name") or _program_name()
    host = resource.get("host.name") or platform.node()
    return Origin(printable(service), printable(host))


def _program_name() -> str:
    folder, script = os.path.split(sys.argv[0] if sys.argv else "")
    if script == "__main__.py":
        return os.path.basename(folder)
    if script in ("", "-", "-c", "-m"):
        return "python"
    return script.removesuffix(".py")
