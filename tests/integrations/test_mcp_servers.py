"""The MCP SDK's server and FastMCP, each with its middleware, under an agent's fake model."""

import asyncio
import json

import fastmcp
import pytest
from fastmcp.exceptions import ToolError
from mcp import Client, MCPError
from mcp.server.mcpserver import MCPServer
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ToolReturnPart
from pydantic_ai.models.test import TestModel as FakeModel

from sieveline import tokens
from sieveline.integrations import fastmcp as for_fastmcp
from sieveline.integrations import mcp as for_mcp
from tests.support.mcp_server import Hit
from tests.support.shaped_tools import (
    BUDGET,
    MARKER,
    PAGE_TOOL,
    assert_observed,
    assert_shaped,
    handle_in,
    hits,
    ids_in,
    parent_of_run,
    runs_in,
)


def search() -> list[Hit]:
    return hits()


def refusing() -> str:
    raise MCPError(code=-32021, message=MARKER)


def on_sdk(policy):
    server = MCPServer("library", middleware=[for_mcp.Sieveline(policy)], log_level="CRITICAL")
    server.tool()(search)
    server.tool()(refusing)
    return server


def on_fastmcp(policy):
    def failing() -> str:
        raise ToolError("No access for ada@example.com")

    server = fastmcp.FastMCP("library", tools=[search, refusing, failing])
    server.add_middleware(for_fastmcp.Sieveline(policy))
    return server


either = pytest.mark.parametrize("build", [on_sdk, on_fastmcp])


def talk(server, conversation, mode="auto"):
    async def run():
        async with Client(getattr(server, "_mcp_server", server), mode=mode) as client:
            return await conversation(client)

    return asyncio.run(run())


@either
def test_what_the_model_receives(build, policy, audit):
    agent = Agent(FakeModel(call_tools=["search"]), toolsets=[MCPToolset(build(policy))])
    parts = [
        part for message in agent.run_sync("Look it up").all_messages() for part in message.parts
    ]
    [text] = [part.model_response_str() for part in parts if isinstance(part, ToolReturnPart)]
    [run] = runs_in(audit)
    assert assert_shaped(text) <= run["tokens_after"] <= BUDGET


@either
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_text_half_and_its_next_page(build, mode, policy, audit):
    async def conversation(client):
        assert PAGE_TOOL in [tool.name for tool in (await client.list_tools()).tools]
        first = [block.text for block in (await client.call_tool("search")).content]
        page = await client.call_tool(PAGE_TOOL, {"handle": handle_in(first[-1])})
        return first, [block.text for block in page.content]

    first, second = talk(build(policy), conversation, mode)
    assert_shaped(*first)
    assert ids_in(second[0])[0] == ids_in("".join(first))[-1] + 1
    assert runs_in(audit)[1]["tokens_after"] == sum(map(tokens.estimate, second))


@either
def test_observe_mode(build, observing, audit):
    async def conversation(client):
        return (await client.list_tools()).tools, await client.call_tool("search")

    tools, result = talk(build(observing), conversation)
    assert PAGE_TOOL not in [tool.name for tool in tools]
    assert "required" in tools[0].output_schema
    assert result.structured_content == {"result": hits()}
    assert_observed(audit)


@either
def test_a_protocol_error_is_screened(build, policy):
    async def conversation(client):
        with pytest.raises(MCPError) as raised:
            await client.call_tool("refusing")
        return raised.value.error

    error = talk(build(policy), conversation)
    assert error.code == -32021
    assert error.message.startswith("[withheld: possible prompt injection]\nMasked as")


@either
def test_the_run_lies_under_the_tools_span(build, policy, audit, provider, monkeypatch):
    tracer = provider.get_tracer("server")
    monkeypatch.setattr("mcp.shared._otel._tracer", tracer)
    monkeypatch.setattr("fastmcp.server.telemetry.get_tracer", lambda *_: tracer)
    talk(build(policy), lambda client: client.call_tool("search"))
    assert parent_of_run(provider) == "tools/call search"


def test_fastmcps_own_client(policy):
    async def conversation():
        async with fastmcp.Client(on_fastmcp(policy)) as client:
            with pytest.raises(ToolError, match=r"No access for \[redacted:email\]"):
                await client.call_tool("failing")
            return await client.call_tool("search")

    result = asyncio.run(conversation())
    assert result.data == json.loads(result.content[0].text)
