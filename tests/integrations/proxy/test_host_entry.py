"""The documented entry of a host's configuration, started as a host starts it."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.support.otlp import Collector
from tests.support.servers import wait_until

PAGE = Path(__file__).parents[3] / "docs" / "proxy.md"


def test_a_call_is_found_in_the_audit_and_in_a_collector(tmp_path):
    def sieveline(*arguments):
        command = [sys.executable, "-m", "sieveline", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    async def call(entry):
        async with Client(StdioServerParameters(**entry, cwd="/")) as client:
            result = await client.call_tool("search", {"query": "timeout"})
            spans = wait_until(lambda: [s for s in collector.spans if s.name == "sieveline.run"])
            return result, spans

    files = dict(re.findall(r'(?ms)^```\w+ title="(.+?)"\n(.*?)^```', PAGE.read_text()))
    (tmp_path / "server.py").write_text(files["server.py"])
    (tmp_path / "policy.toml").write_text('[[tools]]\nstages = [{ use = "quarantine" }]')
    with Collector() as collector:
        text = files["mcp.json"].replace("http://127.0.0.1:4318", collector.http_endpoint)
        text = text.replace("/path/to/project/.venv/bin", str(Path(sys.executable).parent))
        [entry] = json.loads(text.replace("/path/to/project", str(tmp_path)))["mcpServers"].values()
        entry["env"]["XDG_DATA_HOME"] = os.environ["XDG_DATA_HOME"]  # for the audit key
        result, [span] = asyncio.run(call(entry))
    assert [record["id"] for record in result.structured_content["result"]] == ["kb-1"]
    assert span.resource["service.name"] == "help-proxy"
    run_id = result.meta["sieveline"]["run_id"]
    assert span.trace_id in sieveline("audit", "show", run_id, "--audit", "audit.db")
