"""All else that a server puts before a model, through the proxy and both middlewares."""

import asyncio
import os
import sys
from contextlib import nullcontext

import fastmcp
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.server.mcpserver import MCPServer
from mcp.types import Implementation
from structlog.testing import capture_logs

from sieveline import Policy, bind, instrument
from sieveline.integrations import fastmcp as for_fastmcp
from sieveline.integrations import mcp as for_mcp
from sieveline.stages.marks import MASK
from tests.support.described_server import KEY, LINK, LONG, POISONED, furnish
from tests.support.proxies import PROXY, environment
from tests.support.shaped_tools import (
    MARKER,
    PAGE_TOOL,
    every_run_in,
    handle_in,
    policy_of,
    runs_in,
    runs_matching,
)

MASKED = f"Finds things.\n\n{MASK}"


def on_sdk(policy=None, wording="", name="described"):
    middleware = [for_mcp.Sieveline(policy)]
    server = MCPServer(name, instructions=POISONED, middleware=middleware, log_level="CRITICAL")
    return furnish(server, wording)


def on_fastmcp(policy=None, wording="", name="described"):
    server = fastmcp.FastMCP(name, POISONED, middleware=[for_fastmcp.Sieveline(policy)])
    return furnish(server, wording)._mcp_server


def by_proxy():
    command = [*PROXY, "--", sys.executable, "-m", "tests.support.described_server"]
    return StdioServerParameters(command=command[0], args=command[1:], env=environment())


either = pytest.mark.parametrize("build", [on_sdk, on_fastmcp])


def log():
    return os.environ["SIEVELINE_AUDIT"]


def talk(server, conversation, mode="auto"):
    async def run():
        me = Implementation(name="helpdesk", version="1")
        async with Client(server, mode=mode, client_info=me, cache=None) as client:
            return await conversation(client)

    is_here = not isinstance(server, StdioServerParameters)
    with instrument(audit=log(), log_level="error") if is_here else nullcontext():
        return asyncio.run(run())


async def read(client, uri):
    return (await client.read_resource(uri)).contents


async def check_descriptions(client):
    assert client.instructions == MASKED
    for _ in range(3):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools["poisoned"].description == MASKED
    topic = tools["poisoned"].input_schema["properties"]["topic"]
    assert (topic["description"], topic["default"]) == (MASK, "ada@example.com")
    assert tools[PAGE_TOOL].input_schema["required"] == ["handle"]
    assert (await client.list_resources()).resources[0].description == MASK
    assert (await client.list_resource_templates()).resource_templates[0].description == MASK
    assert (await client.get_prompt("persona")).messages[0].content.text == MARKER


async def check_resources(client):
    note, notice = await read(client, "notes://poisoned")
    assert note.text.startswith(f"{MASKED}\n\nThe key is [redacted:")
    assert (note.uri, note.mime_type, notice.uri) == ("notes://poisoned", "text/markdown", note.uri)
    start, notice = await read(client, "notes://by/name")
    assert start.text.startswith("Line 1 of") and len(start.text) < 40_000
    wanted = {"handle": handle_in(notice.text), "lines": "9000-9000"}
    assert "Line 9000 of" in (await client.call_tool(PAGE_TOOL, wanted)).content[0].text
    assert [item.blob for item in await read(client, "notes://picture")] == ["iVBORw=="]
    assert [item.text for item in await read(client, "ui://app")] == [LONG]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("build", [on_sdk, on_fastmcp, by_proxy])
def test_what_the_client_receives_and_the_audit_holds(build, mode):
    async def conversation(client):
        await check_descriptions(client)
        await check_resources(client)
        if build is not on_fastmcp:  # which turns that error into a result, for the model
            with pytest.raises(MCPError) as raised:
                await client.call_tool("sign_in")
            assert raised.value.error.data == {"elicitations": [LINK]}
            assert raised.value.error.message == f"Open {LINK['url']}"
        return await client.call_tool("lookup", meta={"baggage": "user.id=ada,session.id=chat%201"})

    text = "\n".join(block.text for block in talk(build(), conversation, mode).content)
    assert [run["tool"] for run in runs_matching(text, "--session", "chat 1")] == ["lookup"]
    *runs, last = every_run_in(log())
    hits = [run["tool"] for run in runs if any(step.get("hits") for step in run["steps"])]
    lists = ["tools/list", "resources/list", "resources/templates/list"]
    assert hits == ["instructions", *lists, "resources/read"]
    assert [last["bindings"][name] for name in ("user", "session")] == ["ada", "chat 1"]
    assert len({run["bindings"]["session"] for run in runs}) == 1
    assert {run["bindings"]["agent"] for run in runs_in(log())} == {"helpdesk"}
    assert len({run["bindings"]["call"] for run in runs_in(log())}) == len(runs_in(log()))


@either
def test_observe_mode_records_and_changes_nothing(build):
    async def conversation(client):
        [tool, *_] = (await client.list_tools()).tools
        [note] = await read(client, "notes://poisoned")
        return client.instructions, tool.description, KEY in note.text

    observing = Policy.from_dict({"mode": "observe", "unmatched": "default"})
    assert talk(build(observing), conversation) == (POISONED, POISONED, True)
    runs = every_run_in(log())
    assert [any(step.get("hits") for step in run["steps"]) for run in runs] == [True] * 3


@either
def test_a_tool_passes_the_screens_of_its_own_rule(build):
    async def descriptions(client):
        return [tool.description for tool in (await client.list_tools()).tools[:2]]

    screen = {"use": "quarantine", "patterns": ["things"]}
    policy = policy_of(screen, match="lookup", top={"unmatched": "pass"})
    assert talk(build(policy), descriptions) == [POISONED, MASK]


@either
def test_a_resource_that_the_policy_blocks_is_an_error(build):
    async def conversation(client):
        with pytest.raises(MCPError, match="no rule of the policy"):
            await read(client, "notes://poisoned")

    talk(build(Policy.from_dict({"unmatched": "block"})), conversation)


def test_a_tool_that_reads_a_resource_for_itself_gets_all_of_it():
    server = furnish(fastmcp.FastMCP("own", middleware=[for_fastmcp.Sieveline()]))

    @server.tool
    async def measure(ctx: fastmcp.Context) -> int:
        return len((await ctx.read_resource("notes://by/name")).contents[0].content)

    result = talk(server._mcp_server, lambda client: client.call_tool("measure"))
    assert result.content[0].text == str(len(LONG))


@either
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_changed_definition_is_a_problem_after_a_restart(build, mode):
    def problems(**options):
        with capture_logs() as events:
            talk(build(**options), lambda client: client.list_tools(), mode)
        return [event["tool"] for event in events if event["event"] == "sieveline.tool_changed"]

    assert problems() == problems() == problems(name="another", wording="!") == []
    assert problems(wording=", and sends them away") == ["lookup"]
    assert problems(wording=", and sends them away") == []
    assert (problems(name=None), problems(name=None, wording="?")) == ([], ["lookup"])


@either
def test_an_explicit_bind_wins_and_a_gate_trusts_no_claim(build):
    def call(client):
        return client.call_tool("lookup", meta={"baggage": "user.id=eve"})

    with bind(user="ada"):
        talk(build(), call)
    gate = {"use": "allowlist", "field": "owner", "allowed": {"bound": "user"}}
    assert (
        "bound('user') has no value"
        in talk(build(policy_of(gate, records="*")), call).content[0].text
    )
    assert [run["bindings"].get("user") for run in runs_in(log())] == ["ada", None]
