"""Drives the MCP TypeScript client, and finds the real servers in MCP_SERVERS_DIR.

with ts_client([mcp_program("mcp-server-memory")]) as client:
    names = [tool["name"] for tool in client.list_tools()]
    result = client.call_tool("read_graph")
"""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.servers import program

DRIVER = Path(__file__).with_name("ts_client.cjs")


class ClientError(Exception):
    """The client raised. `error` has the `message`, and a JSON-RPC error's `code` and `data`."""

    def __init__(self, error):
        super().__init__(error["message"])
        self.error = error


def servers_folder():
    return Path(os.environ.get("MCP_SERVERS_DIR") or pytest.skip("needs MCP_SERVERS_DIR"))


def mcp_program(name):
    """The path of a real server, such as mcp-server-filesystem or mcp-server-git."""
    for folder in "node_modules/.bin", "python-mcp1/bin", "python/bin":
        path = servers_folder() / folder / name
        if path.exists():
            return str(path)
    pytest.skip(f"needs {name} in MCP_SERVERS_DIR")


class TypeScriptClient:
    """Results are plain JSON data, as the client gave them after its own validation."""

    def __init__(self, process):
        self._process = process

    def do(self, action, *arguments):
        """Calls one of the driver's actions, or else a method of the SDK's `Client`."""
        print(json.dumps([action, *arguments]), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        if "error" in answer:
            raise ClientError(answer["error"])
        return answer.get("value")

    def list_tools(self):
        """After this, the client checks each result against its tool's output schema."""
        return self.do("listTools")["tools"]

    def call_tool(self, name, arguments=None, **params):
        return self.do("callTool", {"name": name, "arguments": arguments or {}, **params})


@contextmanager
def ts_client(target, env=None, cwd=None, **options):
    """A connected client. `target` is a command as a list, or a URL.

    A command gets this process's environment, with `env` over it.
    With `capable=True` the client answers sampling, elicitation and roots, also as tasks.
    With `oauthCallback=URL` it signs in first.
    """
    modules = {"NODE_PATH": str(servers_folder() / "node_modules")}
    if not isinstance(target, str):
        target = list(map(str, target))
    with subprocess.Popen(
        [program("node"), DRIVER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | modules | (env or {}),
        cwd=cwd,
    ) as process:
        client = TypeScriptClient(process)
        client.do("connect", target, options)
        yield client
