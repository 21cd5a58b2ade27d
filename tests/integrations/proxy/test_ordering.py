"""A slow result holds up nothing else, and overtakes nothing that it must not."""

import os
import sqlite3
import threading
from contextlib import closing, contextmanager

import httpx
import pytest

from sieveline.integrations.proxy.ordering import Scheduler, pace_of
from sieveline.integrations.proxy.pending import OpenRequest, Pending
from tests.support.proxies import HELLO, SERVER, environment, listening_proxy, stdio_proxy, text_of
from tests.support.servers import free_port, running
from tests.support.shaped_tools import PAGE_TOOL, compact, handle_in


@contextmanager
def locked_log():
    with closing(sqlite3.connect(os.environ["SIEVELINE_AUDIT"])) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture(scope="module")
def url():
    port = free_port()
    with running([*SERVER, port], [port], env=environment()):
        yield f"http://127.0.0.1:{port}/mcp"


@pytest.mark.parametrize("transport", ["stdio", "bridge"])
def test_a_ping_is_answered_while_the_log_is_locked(transport, policy, url):
    server = ["--", *SERVER] if transport == "stdio" else ["--url", url]
    with stdio_proxy(policy, *server) as client:
        client.initialize()
        page = {"handle": handle_in(text_of(client.call("search")))}
        with locked_log():
            calls = [client.start("tools/call", name="search") for _ in range(40)]
            calls.append(client.start("tools/call", name=PAGE_TOOL, arguments=page))
            for _ in range(20):
                assert client.ask("ping")["result"] == {}
            assert not {message.get("id") for message in client.received} & set(calls)
        assert all("of the manual" in text_of(client.answer(number)) for number in calls)


def test_the_listener_answers_a_ping_while_the_log_is_locked(policy, url):
    def request(number, method, **params):
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        return http.send(http.build_request("POST", address, json=message), stream=True)

    accept = {"accept": "application/json, text/event-stream"}
    with listening_proxy(policy, "--url", url) as address, httpx.Client(headers=accept) as http:
        welcome = request(0, "initialize", **HELLO)
        welcome.read()
        http.headers["mcp-session-id"] = welcome.headers["mcp-session-id"]
        request(1, "tools/call", name="search").read()
        with locked_log():
            calls = [request(number, "tools/call", name="search") for number in range(2, 42)]
            assert b'"result":{}' in request(42, "ping").read()
        assert all(b"of 40 records" in call.read() for call in calls)


ANSWER = {"id": 1, "result": {}}
TASK = {"id": 1, "result": {"task": {"taskId": "t"}}}


def note(method, **params):
    return {"method": f"notifications/{method}", "params": params}


@pytest.mark.parametrize(
    ("method", "slow", "later", "overtakes"),
    [
        ("tools/call", ANSWER, {"id": 2, "result": {}}, True),
        ("tools/call", ANSWER, {"id": 1, "method": "ping"}, True),
        ("tools/call", ANSWER, note("progress"), True),
        ("tools/call", ANSWER, note("tools/list_changed"), True),
        ("prompts/get", {"result": "x" * 100_000, "id": 1}, {"id": 2, "result": {}}, True),
        ("tools/list", ANSWER, note("tools/list_changed"), False),
        ("tools/call", TASK, note("tasks/status", taskId="t"), False),
        (
            "resources/read",
            {"id": 1, "result": "x" * 100_000},
            note("resources/updated", uri="a"),
            False,
        ),
    ],
)
def test_what_may_overtake_a_slow_answer(method, slow, later, overtakes):
    pending, scheduler, released, sent = Pending(), Scheduler(), threading.Event(), []
    pending.add(OpenRequest(1, method, uri="a"))
    pending.add(OpenRequest(2, "ping"))
    paces = [pace_of(compact(message).encode(), pending) for message in (slow, later)]
    scheduler.run(lambda: released.wait(10) and sent.append(slow), paces[0])
    scheduler.run(lambda: sent.append(later), paces[1])
    released.set()
    scheduler.wait_until_idle()
    assert sent == ([later, slow] if overtakes else [slow, later])
