"""The text that a client received is found in the audit, with who it was for."""

import hashlib
import os
from pathlib import Path

import httpx
import pytest

import sieveline
from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy.relay import Relay
from sieveline.integrations.shaper import Shaper
from sieveline.tokens.json_text import dump
from tests.support.proxies import HELLO, SERVER, environment, listening_proxy, stdio_proxy, text_of
from tests.support.servers import free_port, running
from tests.support.shaped_tools import runs_matching
from tests.support.telemetry import Memory


def test_each_start_of_a_stdio_proxy_is_one_session():
    sessions = []
    for word in "first", "second":
        with stdio_proxy("--", *SERVER) as client:
            client.initialize()
            texts = [
                text_of(client.call("echo", text=word)),
                text_of(client.call("search", count=len(word))),
            ]
        [unchanged], [masked] = map(runs_matching, texts)
        assert (unchanged["agent"], unchanged["call"], masked["call"]) == ("test", "2", "3")
        assert runs_matching(texts[1], "--session", unchanged["session"]) == [masked]
        sessions.append(masked["session"])
    assert runs_matching(texts[1], "--session", sessions[0]) == []
    assert runs_matching(texts[1].replace("Page", "page", 1)) == []


def test_an_http_session_is_stored_as_a_digest_and_an_explicit_bind_wins():
    port = free_port()
    options = [
        "--bind",
        "tenant=acme",
        "--bind",
        "user=ada",
        "--url",
        f"http://127.0.0.1:{port}/mcp",
    ]
    headers = {"accept": "application/json, text/event-stream", "baggage": "user.id=eve"}
    with (
        running([*SERVER, port, "json"], [port], env=environment()),
        listening_proxy(*options) as url,
        httpx.Client(headers=headers) as http,
    ):
        hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO}
        session = http.headers["mcp-session-id"] = http.post(url, json=hello).headers[
            "mcp-session-id"
        ]
        call = hello | {"id": 1, "method": "tools/call", "params": {"name": "search"}}
        [run] = runs_matching(text_of(http.post(url, json=call).json()))
    digest = hashlib.sha256(session.encode()).hexdigest()[:32]
    assert (run["session"], run["user"], run["agent"]) == (digest, "ada", "test")
    log = Path(os.environ["SIEVELINE_AUDIT"])
    assert not any(session.encode() in file.read_bytes() for file in log.parent.glob("*.db*"))


@pytest.mark.parametrize(
    ("meta", "headers", "version"),
    [
        ({}, None, "2025-06-18"),
        ({}, {"mcp-protocol-version": "2025-11-25"}, "2025-11-25"),
        ({"io.modelcontextprotocol/protocolVersion": "2026-07-28"}, None, "2026-07-28"),
    ],
)
def test_a_runs_span_names_its_mcp_request(meta, headers, version):
    relay, memory = Relay(Answers(Shaper()), headers), Memory()

    def exchange(number, method, params, result):
        message = {"jsonrpc": "2.0", "id": number}
        relay.from_client(dump(message | {"method": method, "params": params}))
        relay.from_server(dump(message | {"result": result}))

    with sieveline.instrument(*memory.providers):
        exchange(1, "initialize", HELLO, {"protocolVersion": "2025-06-18"})
        exchange(2, "tools/call", {"name": "search", "_meta": meta}, {"content": []})
        sieveline.Policy.default().shape("not through MCP")
    *_, through, outside = (span.attributes for span in memory.spans("sieveline.run"))
    names = "mcp.method.name", "jsonrpc.request.id", "mcp.protocol.version"
    assert [through[name] for name in names] == ["tools/call", "2", version]
    assert not outside.keys() & names
