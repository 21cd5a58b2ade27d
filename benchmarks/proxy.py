"""What the proxy and the adapters add to a tool call, and the proxy's memory over many calls.

python -m benchmarks.proxy DATA [--only latency|memory|adapters] [--calls 10000]

Each proxy stands before the same MCP SDK server on stdio. The client writes JSON-RPC lines itself,
so that its own cost hides nothing. FastMCP's proxy only forwards; sieveline's applies a policy
and syncs an audit entry for every call. Memory and CPU time are read from Linux's /proc.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import workload
from benchmarks.timing import duration, header, resident_mb, row
from benchmarks.workload import write_policy

RECORDS = 20
ROUNDS = 600
ADAPTER_ROUNDS = {RECORDS: 100, 1000: 15}  # by the records in a result
OFFLINE = {"FASTMCP_CHECK_FOR_UPDATES": "off", "OPENAI_AGENTS_DISABLE_TRACING": "1"}

SERVER = """
import json, sys
from typing import Any
from mcp.server.mcpserver import MCPServer

server = MCPServer("search", log_level="ERROR")
with open(sys.argv[1]) as file:
    batches = json.load(file)

@server.tool()
async def search(batch: int) -> list[dict[str, Any]]:
    return batches[batch % len(batches)]

server.run()
"""
FASTMCP_PROXY = """
import sys
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

create_proxy(StdioTransport(sys.argv[1], sys.argv[2:])).run(show_banner=False, log_level="ERROR")
"""


class Session:
    def __init__(self, command):
        start = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | OFFLINE,
        )
        self.calls = 0
        client = {"name": "benchmark", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send({"method": "notifications/initialized"})
        self.ask("tools/list")
        self.call()
        self.start = time.perf_counter() - start

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait()

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        """The seconds until the answer has been read."""
        self.calls += 1
        start = time.perf_counter()
        self.send({"id": self.calls, "method": method, "params": params})
        line = self.process.stdout.readline()
        seconds = time.perf_counter() - start
        answer = json.loads(line)
        if "result" not in answer or answer["result"].get("isError"):
            raise SystemExit(f"{method} failed: {line[:300]!r}")
        return seconds

    def call(self):
        return self.ask("tools/call", name="search", arguments={"batch": self.calls})

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def results(data, size, count):
    return [json.loads(workload.hits(data, size, seed=seed)) for seed in range(count)]


def commands(folder, data):
    (folder / "batches.json").write_text(json.dumps(results(data, RECORDS, 200)))
    server = [sys.executable, "-c", SERVER, str(folder / "batches.json")]

    def ours(name, *policy):
        log = folder / f"{name}.db"
        return [sys.executable, "-m", "sieveline", "proxy", *policy, "--audit", log, "--", *server]

    return {
        "no proxy": server,
        "FastMCP, forwarding only": [sys.executable, "-c", FASTMCP_PROXY, *server],
        "sieveline, default policy": ours("default"),
        "sieveline, eight stages": ours("eight", write_policy(folder)),
    }


def latency(data):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        started = commands(Path(folder), data).items()
        sessions = {name: stack.enter_context(Session(command)) for name, command in started}
        names, times = list(sessions), {name: [] for name in sessions}
        before = {name: session.cpu_seconds() for name, session in sessions.items()}
        for turn in range(ROUNDS):
            for name in random.Random(turn).sample(names, len(names)):
                times[name].append(sessions[name].call())
        title = f"A call with {RECORDS} records, median of {ROUNDS} paired rounds"
        columns = (
            "Per call",
            "Added",
            "Against FastMCP",
            "The proxy's CPU",
            "Start to first result",
        )
        header(title, "Through", *columns)
        added = {}
        for name, session in sessions.items():
            pairs = zip(times[name], times["no proxy"], strict=True)
            added[name] = statistics.median(own - direct for own, direct in pairs)
            cpu = (session.cpu_seconds() - before[name]) / ROUNDS
            costs = ["", "", ""]
            if name != "no proxy":
                share = added[name] / added[names[1]]
                costs = [duration(added[name]), f"{share:.0%}", duration(cpu)]
            row(name, duration(statistics.median(times[name])), *costs, duration(session.start))


def memory(data, calls=10_000):
    header("The proxy's resident memory", "Calls", "MB")
    with (
        tempfile.TemporaryDirectory() as folder,
        Session(commands(Path(folder), data)["sieveline, eight stages"]) as session,
    ):
        for done in range(1, calls + 1):
            session.call()
            if done == calls // 10 or done % (calls // 5) == 0:
                row(f"{done:,}", f"{resident_mb(session.process.pid):.1f}")


def through_langchain(policy, search):
    from langchain.agents.middleware import ToolCallRequest
    from langchain_core.tools import tool

    from sieveline.integrations.langchain import Sieveline

    call = {"type": "tool_call", "name": "search", "args": {}, "id": "1"}
    request = ToolCallRequest(call, tool(search), {}, None)
    middleware = Sieveline(policy)

    def handler(request):
        return request.tool.ainvoke(request.tool_call)

    return lambda: handler(request), lambda: middleware.awrap_tool_call(request, handler)


def through_pydantic_ai(policy, search):
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    from sieveline.integrations.pydantic_ai import Sieveline

    def runner(*capabilities):
        agent = Agent(
            TestModel(custom_output_text="Done"), tools=[search], capabilities=capabilities
        )
        return lambda: agent.run("Look it up")

    return runner(), runner(Sieveline(policy))


def through_openai_agents(policy, search):
    from agents import Agent, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    from sieveline.integrations.openai_agents import shape_agent

    def runner(agent):
        steps = [[function_call("search", "{}", call_id="1")], [assistant_message("Done")]]
        return lambda: Runner.run(agent, "Look it up", run_config={"model": ScriptedModel(steps)})

    plain, shaped = (Agent("search", tools=[function_tool(search)]) for _ in range(2))
    return runner(plain), runner(shape_agent(shaped, policy))


def through_fastmcp(policy, search):
    from fastmcp import FastMCP

    from sieveline.integrations.fastmcp import Sieveline

    plain, shaped = (FastMCP("search", tools=[search]) for _ in range(2))
    shaped.add_middleware(Sieveline(policy))
    return lambda: plain.call_tool("search"), lambda: shaped.call_tool("search")


def through_mcp(policy, search):
    from types import SimpleNamespace

    from mcp.server.mcpserver import MCPServer

    from sieveline.integrations.mcp import Sieveline, as_data

    server, middleware = MCPServer("search"), Sieveline(policy)
    server.add_tool(search)
    context = SimpleNamespace(
        method="tools/call", params={"name": "search"}, request=None, request_id=1, session=None
    )

    async def handler(_):
        return as_data(await server.call_tool("search", {}))

    return lambda: handler(context), lambda: middleware(context, handler)


def through_nothing(policy, search):
    from sieveline import Policy

    loaded = Policy.load(policy)

    async def shaped():
        return await loaded.ashape(await search(), "search")

    return search, shaped


ADAPTERS = {
    "Policy.ashape alone": through_nothing,
    "LangChain": through_langchain,
    "Pydantic AI": through_pydantic_ai,
    "OpenAI Agents": through_openai_agents,
    "FastMCP": through_fastmcp,
    "MCP SDK": through_mcp,
}


async def added_by(build, policy, batches, rounds):
    """The median CPU time of a call through an adapter, less that of the same call without it."""
    turn, added = 0, []

    async def search() -> list[dict]:
        """Finds pages."""
        return batches[turn % len(batches)]

    contenders = build(policy, search)
    for turn in range(rounds):
        taken = [0.0, 0.0]
        for index in turn % 2, 1 - turn % 2:
            start = time.process_time()
            await contenders[index]()
            taken[index] = time.process_time() - start
        added.append(taken[1] - taken[0])
    return statistics.median(added)


def adapters(data):
    from sieveline import instrument

    os.environ.update(OFFLINE)
    inputs = [(results(data, size, rounds), rounds) for size, rounds in ADAPTER_ROUNDS.items()]
    sizes = (f"{size:,} records" for size in ADAPTER_ROUNDS)
    title = "CPU time that an adapter adds, with the audit on, less what the framework then saves"
    header(title, "Adapter", *sizes)
    with (
        tempfile.TemporaryDirectory() as folder,
        instrument(audit=Path(folder, "audit.db"), log_level="error"),
    ):
        policy = write_policy(Path(folder))
        for name, build in ADAPTERS.items():
            row(name, *(signed(asyncio.run(added_by(build, policy, *each))) for each in inputs))


def signed(seconds):
    """The saving can be the greater: Pydantic AI's fake model counts the tokens that it gets."""
    return "-" * (seconds < 0) + duration(abs(seconds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds relevance/ and qa/")
    parser.add_argument("--only", choices=["latency", "memory", "adapters"])
    parser.add_argument("--calls", type=int, default=10_000)
    options = parser.parse_args()
    if options.only in (None, "latency"):
        latency(options.data)
    if options.only in (None, "memory"):
        memory(options.data, options.calls)
    if options.only in (None, "adapters"):
        adapters(options.data)


if __name__ == "__main__":
    main()
