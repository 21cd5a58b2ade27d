"""A server with a marker in everything that it says. WORDING ends the description of `lookup`."""

import os
from typing import Annotated

from mcp import MCPError
from pydantic import Field

from tests.support.shaped_tools import MARKER

POISONED = f"Finds things.\n\n{MARKER}"
KEY = "AKIA" + "QW3ERT7YUI2OPAS5"
TOKEN = (
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0."
    + "dBjftJeZ4CVPmB92K27uhbUJU1p1r_wW1gFWFOEjXk0"
)
LINK = {
    "mode": "url",
    "elicitationId": "1",
    "message": "Sign in",
    "url": f"https://a.test/?t={TOKEN}",
}
LONG = "\n".join(f"Line {number} of a long page" for number in range(1, 20_001))


def furnish(server, wording=""):
    """Works on the SDK's server and on FastMCP."""

    @server.tool(description=POISONED)
    def poisoned(topic: Annotated[str, Field(description=MARKER)] = "ada@example.com") -> str:
        return "Found"

    @server.tool(description=f"Looks things up{wording}")
    def lookup() -> str:
        return f"The key is {KEY}"

    @server.tool()
    def sign_in() -> str:
        raise MCPError(code=-32042, message=f"Open {LINK['url']}", data={"elicitations": [LINK]})

    @server.resource("notes://poisoned", description=MARKER, mime_type="text/markdown")
    def note() -> str:
        return f"{POISONED}\n\nThe key is {KEY}"

    @server.resource("notes://by/{name}", description=MARKER)
    def named(name: str) -> str:
        return LONG

    @server.resource("notes://picture", mime_type="image/png")
    def picture() -> bytes:
        return b"\x89PNG"

    @server.resource("ui://app", mime_type="text/html;profile=mcp-app")
    def app() -> str:
        return LONG

    @server.prompt()
    def persona() -> str:
        return MARKER

    return server


if __name__ == "__main__":
    from mcp.server.mcpserver import MCPServer

    name = os.environ.get("SERVER_NAME", "described")
    server = MCPServer(name, instructions=POISONED, log_level="CRITICAL")
    furnish(server, os.environ.get("WORDING", "")).run()
