"""A secret in records, arguments and exceptions reaches no span, log or audit file."""

import asyncio
import json
import os
import subprocess
import sys

import agents
import fastmcp
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool, ToolException
from mcp import Client
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from sieveline import instrument
from sieveline.integrations import fastmcp as for_fastmcp
from sieveline.integrations import langchain as for_langchain
from sieveline.integrations import mcp as for_mcp
from sieveline.integrations import pydantic_ai as for_pydantic_ai
from sieveline.integrations.openai_agents import shape_agent
from tests.support.otlp import Collector
from tests.support.servers import wait_until
from tests.support.shaped_tools import MARKER, runs_in

SECRET = "the heron flies at 7"
POLICY = """
[[tools]]
stages = [
  { use = "quarantine" },
  { use = "rescore", query = { arg = "q" }, fields = ["title"] },
  { use = "select", fields = ["id", "title"] },
  { use = "trim_to_budget", max_tokens = 200 },
]
"""
RESULTS = {
    "records": [{"id": 1, "title": SECRET}, {"id": 2, "title": f"{MARKER} {SECRET}", SECRET: 1}],
    "another shape": {SECRET: [{"title": SECRET}]},
}
CALLS = [{"q": SECRET, "kind": kind} for kind in (*RESULTS, "exception")]


def raising(error):
    def search(q: str, kind: str):
        """A tool."""
        if kind not in RESULTS:
            raise error(SECRET)
        return RESULTS[kind]

    return search


def by_langchain(policy, arguments):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    call = {"name": "search", "args": arguments, "id": "1"}
    model = Model(messages=iter([AIMessage("", tool_calls=[call]), "Done"]))
    tool = StructuredTool.from_function(raising(ToolException), handle_tool_error=True)
    agent = create_agent(model, [tool], middleware=[for_langchain.Sieveline(policy)])
    agent.invoke({"messages": ["Look it up"]})


def by_pydantic_ai(policy, arguments):
    parts = iter([ToolCallPart("search", arguments), TextPart("Done")])
    model = FunctionModel(lambda *_: ModelResponse([next(parts)]))
    shaping = [for_pydantic_ai.Sieveline(policy)]
    pydantic_ai.Agent(model, tools=[raising(ToolFailed)], capabilities=shaping).run_sync("Look")


def by_openai_agents(policy, arguments):
    call = function_call("search", json.dumps(arguments), call_id="1")
    model = ScriptedModel([[call], [assistant_message("Done")]])
    tool = agents.function_tool(raising(OSError), failure_error_function=lambda _, e: str(e))
    agent = shape_agent(agents.Agent("librarian", model=model, tools=[tool]), policy)
    asyncio.run(agents.Runner.run(agent, "Look it up", run_config={"tracing_disabled": True}))


async def ask(server, arguments):
    async with Client(server) as client:
        await client.call_tool("search", arguments)


def by_fastmcp(policy, arguments):
    shaping = [for_fastmcp.Sieveline(policy)]
    server = fastmcp.FastMCP("library", tools=[raising(OSError)], middleware=shaping)
    asyncio.run(ask(server._mcp_server, arguments))


def by_mcp(policy, arguments):
    server = MCPServer("library", middleware=[for_mcp.Sieveline(policy)], log_level="CRITICAL")
    server.add_tool(raising(ToolError))
    asyncio.run(ask(server, arguments))


def by_proxy(policy, arguments):
    params = {"name": "search", "arguments": arguments}
    answer = {"id": 1, "error": {"code": 1, "message": SECRET}}
    if data := RESULTS.get(arguments["kind"]):
        answer = {"id": 1, "result": {"content": [{"type": "text", "text": json.dumps(data)}]}}
    server = [sys.executable, "-c", "import sys; input(); print(*sys.argv[1:], sep='\\n')"]
    command = [sys.executable, "-m", "sieveline", "proxy", policy, "--", *server]
    request = json.dumps({"id": 1, "method": "tools/call", "params": params}) + "\n"
    command += [SECRET, json.dumps(answer)]
    subprocess.run(command, input=request, text=True, stdout=subprocess.DEVNULL, check=True)


def is_a_calls_run(span):
    return span.name == "sieveline.run" and span.attributes["gen_ai.tool.name"] == "search"


@pytest.mark.parametrize(
    "call", [by_proxy, by_langchain, by_pydantic_ai, by_openai_agents, by_fastmcp, by_mcp]
)
def test_no_secret_is_recorded(call, tmp_path, monkeypatch, capfd):
    policy, audit = tmp_path / "policy.toml", os.environ["SIEVELINE_AUDIT"]
    policy.write_text(POLICY)
    with Collector() as collector:
        for pair in collector.env().items():
            monkeypatch.setenv(*pair)
        with instrument(audit=audit):
            for arguments in CALLS:
                call(policy, arguments)
        wait_until(lambda: sum(map(is_a_calls_run, collector.spans)) == 3)
        wait_until(lambda: collector.logs and collector.points)
    assert [run.get("error") for run in runs_in(audit)] == [None, None, None]
    # A framework's own log of a tool's exception is not ours to change.
    logged = [line for line in capfd.readouterr().err.splitlines() if '"sieveline.' in line]
    assert any("missing_field" in line for line in logged)
    assert "heron" not in repr([collector.spans, collector.logs, collector.points, logged])
    assert b"heron" not in b"".join(file.read_bytes() for file in tmp_path.glob("*.db*"))
