"""An MCP server to put the proxy in front of. With a port, it serves HTTP."""

import os
import sys
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult, TextContent
from pydantic import Field
from typing_extensions import TypedDict

from tests.support.shaped_tools import MARKER, hits


class Hit(TypedDict):
    id: int
    title: str
    url: str


def build(**options):
    server = MCPServer("library", instructions="Search first.", log_level="CRITICAL", **options)

    @server.tool()
    def search(count: int = 40) -> list[Hit]:
        return hits(count)

    @server.tool()
    async def echo(
        text: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Text"})], wait: float = 0
    ) -> str:
        await anyio.sleep(wait)
        return text

    @server.tool()
    async def progress(ctx: Context) -> str:
        await ctx.report_progress(1, 2, "half")
        return os.environ.get("LIBRARY_SETTING", "unset")

    @server.tool(structured_output=False)
    def large(megabytes: int) -> str:
        return "plain words " * (megabytes * 1_000_000 // 12)

    @server.tool()
    def failing() -> CallToolResult:
        return CallToolResult(content=[TextContent(type="text", text=MARKER)], is_error=True)

    @server.tool()
    def die() -> str:
        os._exit(7)

    @server.resource("notes://one")
    def note() -> str:
        return "A note"

    return server


if __name__ == "__main__":
    if len(sys.argv) > 1:
        build().run("streamable-http", port=int(sys.argv[1]), json_response="json" in sys.argv)
    else:
        build().run()
