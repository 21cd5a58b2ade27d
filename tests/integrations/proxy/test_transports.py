"""The real MCP client and server, with the proxy between them as a process of its own."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.support.proxies import HELLO, PROXY, PYTHONPATH, SERVER
from tests.support.servers import free_port, running
from tests.support.shaped_tools import (
    BUDGET,
    MARKER,
    PAGE_TOOL,
    assert_shaped,
    compact,
    handle_in,
    ids_in,
    runs_in,
)

ENVIRONMENT = {"PYTHONPATH": PYTHONPATH, "LIBRARY_SETTING": "kept"}


@contextmanager
def http_server(*options):
    port = free_port()
    with running([*SERVER, port, *options], [port], env=os.environ | ENVIRONMENT):
        yield f"http://127.0.0.1:{port}/mcp"


@pytest.fixture(scope="module")
def url():
    with http_server() as address:
        yield address


def on_stdio(*command):
    name, *arguments = map(str, command)
    key_folder = {"XDG_DATA_HOME": os.environ["XDG_DATA_HOME"]}  # the client passes few variables
    return StdioServerParameters(command=name, args=arguments, env=ENVIRONMENT | key_folder)


@contextmanager
def proxied(transport, policy, audit, url):
    command = [*PROXY, policy, "--audit", audit]
    if transport == "stdio":
        yield on_stdio(*command, "--", *SERVER)
    elif transport == "bridge":
        yield on_stdio(*command, "--url", url)
    else:
        port = free_port()
        with running([*command, "--url", url, "--listen", port], [port]):
            yield f"http://127.0.0.1:{port}/mcp"


async def view(client):
    """All that the policy leaves alone."""
    steps = []

    async def on_progress(*step):
        steps.append(step)

    tools = (await client.list_tools()).tools
    with pytest.raises(MCPError) as missing:
        await client.read_resource("notes://none")
    return {
        "server": (client.server_info, client.instructions, client.protocol_version),
        "capabilities": client.server_capabilities,
        "tools": [(t.name, t.description, t.input_schema) for t in tools if t.name != PAGE_TOOL],
        "echo": await client.call_tool("echo", {"text": "héllo"}),
        "progress": await client.call_tool("progress", progress_callback=on_progress),
        "steps": steps,
        "resource": await client.read_resource("notes://one"),
        "missing": missing.value.error,
    }


def texts(result):
    return [block.text for block in result.content]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["stdio", "bridge", "listen"])
def test_the_client_sees_the_same_server_apart_from_the_shaping(
    transport, mode, policy, url, tmp_path
):
    async def direct():
        async with Client(on_stdio(*SERVER) if transport == "stdio" else url, mode=mode) as client:
            return await view(client)

    async def through(target):
        async with Client(target, mode=mode) as client:
            seen = await view(client)
            first = await client.call_tool("search")
            assert_shaped(compact(first.structured_content))
            assert [json.loads(t) for t in texts(first)[:-1]] == first.structured_content["result"]
            assert texts(first)[-1] == first.structured_content["_notice"]
            assert sum(-(-len(text) // 4) for text in texts(first)) <= BUDGET
            page = await client.call_tool(PAGE_TOOL, {"handle": handle_in(texts(first)[-1])})
            assert ids_in(texts(page)[0])[0] == first.structured_content["result"][-1]["id"] + 1
            error = await client.call_tool("failing")
            assert error.is_error
            assert MARKER not in error.model_dump_json()
            waits = [{"text": str(n), "wait": 0.5 - n / 100} for n in range(50)]
            echoes = await asyncio.gather(*(client.call_tool("echo", each) for each in waits))
            assert [texts(echo) for echo in echoes] == [[str(n)] for n in range(50)]
            return seen

    async def both(target):
        return await asyncio.gather(direct(), through(target))

    with proxied(transport, policy, tmp_path / "audit.db", url) as target:
        expected, seen = asyncio.run(both(target))
    assert seen == expected
    assert (texts(seen["progress"]), seen["steps"]) == (["kept"], [(1, 2, "half")])
    assert len(runs_in(tmp_path / "audit.db")) == 57


@pytest.mark.parametrize("transport", ["stdio", "bridge", "listen"])
def test_a_20_mb_result_and_then_a_server_that_dies(transport, policy, tmp_path):
    async def talk(target):
        async with Client(target) as client:
            [text] = texts(await client.call_tool("large", {"megabytes": 20}))
            assert text == "plain words " * (20_000_000 // 12)
            with pytest.raises(MCPError):
                await asyncio.wait_for(client.call_tool("die"), 30)

    with ExitStack() as stack:
        url = None if transport == "stdio" else stack.enter_context(http_server("json"))
        asyncio.run(talk(stack.enter_context(proxied(transport, policy, tmp_path / "a.db", url))))


def call(number, name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}


def piped(command, *messages, **options):
    text = "".join(json.dumps(message) + "\n" for message in messages)
    options.setdefault("env", os.environ | ENVIRONMENT)
    command = list(map(str, command))
    return subprocess.run(command, input=text.encode(), capture_output=True, timeout=60, **options)


HANDSHAKE = [
    {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
]


@pytest.mark.parametrize("transport", ["stdio", "bridge"])
def test_answers_in_flight_arrive_after_the_input_closes(transport, policy, url):
    server = ["--", *SERVER] if transport == "stdio" else ["--url", url]
    done = piped([*PROXY, policy, *server], *HANDSHAKE, call(1, "echo", text="late", wait=0.5))
    answer = json.loads(done.stdout.splitlines()[-1])
    assert (done.returncode, answer["result"]["content"][0]["text"]) == (0, "late")
    assert [run["tool"] for run in runs_in(os.environ["SIEVELINE_AUDIT"])] == ["echo"]


def scripted(code):
    return ["--", sys.executable, "-c", f"import sys\n{code}"]


def test_stderr_and_the_exit_status_are_the_servers(policy):
    server = scripted("print('a banner'); print('to the log', file=sys.stderr); sys.exit(7)")
    done = piped([*PROXY, policy, *server])
    assert (done.returncode, done.stdout) == (7, b"")
    assert b"to the log" in done.stderr
    assert b"a banner" not in done.stderr


def test_the_server_gets_the_environment_but_for_our_secrets(policy):
    secrets = ["SIEVELINE_AUDIT_KEY", "SIEVELINE_OPENSEARCH_PASSWORD", "SIEVELINE_PROXY_HEADERS"]
    environment = os.environ | dict.fromkeys(secrets, "ours") | {"SERVER_TOKEN": "theirs"}
    server = scripted("import os; print(*os.environ.values(), sep='|', end='|', file=sys.stderr)")
    values = piped([*PROXY, policy, *server], env=environment).stderr.split(b"|")
    assert (b"theirs" in values, b"ours" in values) == (True, False)


def test_a_signal_reaches_the_server(policy):
    server = scripted('input(); print(\'{"method": "ready"}\', flush=True); input()')
    with running([*PROXY, policy, *server], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:
        proxy.stdin.write(b'{"method": "go"}\n')
        proxy.stdin.flush()
        assert proxy.stdout.readline() == b'{"method": "ready"}\n'
        proxy.terminate()
        assert proxy.wait(30) == 128 + signal.SIGTERM


def test_observe_mode_leaves_every_byte(observing):
    result = {"content": [{"type": "text", "text": MARKER}]}
    sent = f'banner\r\n{{ "id": 1.0,  "result": {json.dumps(result)} }}\n\xff'.encode("latin-1")
    server = scripted(f"input(); sys.stdout.buffer.write({sent!r})")
    assert piped([*PROXY, observing, *server], call(1, "search")).stdout == sent
    assert [run["enforced"] for run in runs_in(os.environ["SIEVELINE_AUDIT"])] == [False]


def test_a_message_over_the_limit_fails_its_call_and_no_other(policy):
    server = scripted(
        "input(); input()\n"
        """print('{"id":1,"result":{"content":"' + 'x' * (129 << 20) + '"}}')\n"""
        """print('{"id":2,"result":{"content":[]}}')"""
    )
    done = piped([*PROXY, policy, *server], call(1, "echo"), call(2, "echo"))
    refused, passed = map(json.loads, done.stdout.splitlines())
    assert "128 MiB" in refused["result"]["content"][0]["text"]
    assert (passed["id"], passed["result"]) == (2, {"content": []})


def test_a_captured_call_replays(policy):
    piped([*PROXY, policy, "--capture", "--", *SERVER], *HANDSHAKE, call(1, "search", count=5))
    replayed = piped([sys.executable, "-m", "sieveline", "audit", "replay"])
    assert (replayed.returncode, b"2 same" in replayed.stdout + replayed.stderr) == (0, True)


def test_a_request_over_the_limit_is_answered(policy):
    done = piped([*PROXY, policy, *scripted("sys.stdin.read()")], call(1, "a", b="x" * (129 << 20)))
    answer = json.loads(done.stdout)
    assert (answer["id"], "128 MiB" in answer["error"]["message"]) == (1, True)


def test_a_bound_value_is_asked_for_at_the_start(tmp_path):
    policy = tmp_path / "bound.toml"
    policy.write_text(
        '[[tools]]\nstages = [{ use = "allowlist", field = "a", allowed = { bound = "sources" } }]'
    )
    assert b"--bind sources=VALUE" in piped([*PROXY, policy, *scripted("")]).stderr
    assert piped([*PROXY, policy, "--bind", 'sources=["a"]', *scripted("")]).returncode == 0


def test_the_listener_checks_host_and_origin(policy, url, tmp_path):
    with proxied("listen", policy, tmp_path / "audit.db", url) as address, httpx.Client() as http:

        def status(**headers):
            accept = {"accept": "application/json, text/event-stream"}
            return http.post(address, json=HANDSHAKE[0], headers=accept | headers).status_code

        assert status() == status(origin="http://localhost:6274") == 200
        assert status(host="rebound.test") == 421
        assert status(origin="https://rebound.test") == status(origin="null") == 403


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either as"),
        (["--listen", "1", "--", "server"], "--url"),
        (["--url", "ftp://host.test"], "http://"),
        (["--url", "http://127.0.0.1", "--header", "Bearer hunter2"], "header 1"),
        (["--capture", "--no-audit", "--", "server"], "cannot go with"),
        (["--", "no-such-server"], "cannot be started"),
    ],
)
def test_bad_usage(arguments, message, policy):
    done = piped([*PROXY, policy, *arguments])
    assert done.returncode == 2
    assert message in done.stderr.decode()
    assert b"hunter2" not in done.stderr
