"""`--url` before real servers that restart, close their streams, and want headers."""

import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import psutil
import pytest

from tests.support.everything import everything_over_http
from tests.support.proxies import HELLO, SERVER, environment, listening_proxy, stdio_proxy, text_of
from tests.support.servers import free_port, listening, running, wait_until
from tests.support.ts_client import ts_client


class Restartable:
    def __init__(self, process, port, ledger):
        self.process, self.port, self.ledger = process, port, ledger
        self.url = f"http://127.0.0.1:{port}/mcp"

    def restart(self):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        self.process.stdout.readline()
        wait_until(lambda: listening(self.port))

    def booked(self):
        return Counter(map(int, self.ledger.read_text().split()))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    port, ledger = free_port(), tmp_path_factory.mktemp("server") / "ledger"
    ledger.touch()
    command = [sys.executable, "-m", "tests.support.restartable_server", port, ledger]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(command, [port], env=environment(), **pipes) as process:
        yield Restartable(process, port, ledger)


@contextmanager
def session(policy, url):
    with stdio_proxy(policy, "--url", url) as client:
        client.initialize()
        yield client


def test_ten_restarts_under_steady_calls(policy, server):
    answers, stop = {}, threading.Event()

    def keep_calling():
        for first in count(0, 4):
            entries = range(first, first + 4)
            ids = [client.start("tools/call", name="book", arguments={"entry": n}) for n in entries]
            answers.update(zip(entries, map(client.answer, ids), strict=True))
            if stop.is_set():
                return

    def wait_for_recovery():
        later = len(answers) + 4  # past the calls that are in flight
        wait_until(lambda: "result" in answers.get(later, ()))

    with session(policy, server.url) as client, ThreadPoolExecutor() as pool:
        caller = pool.submit(keep_calling)
        try:
            for _ in range(10):
                wait_for_recovery()
                server.restart()
            wait_for_recovery()
        finally:
            stop.set()
        caller.result()
        assert psutil.Process(client.process.pid).children() == []
        client.process.stdin.close()
        assert client.process.wait(30) == 0
    booked = server.booked()
    assert set(booked.values()) == {1}
    for entry, answer in answers.items():
        if "result" in answer:
            assert (text_of(answer), booked[entry]) == (f"booked {entry}", 1)
        else:
            assert "may have been carried out" in answer["error"]["message"]
    assert sum("error" in answer for answer in answers.values()) <= 10 * 4


def test_a_call_that_a_restart_cuts_off_fails_and_is_not_repeated(policy, server):
    with session(policy, server.url) as client:
        number = client.start("tools/call", name="book", arguments={"entry": -1, "wait": 60})
        wait_until(lambda: server.booked()[-1])
        server.restart()
        assert "may have been carried out" in client.answer(number)["error"]["message"]
        assert text_of(client.call("book", entry=-2)) == "booked -2"
    assert server.booked()[-1] == 1


def test_streams_that_close_again_and_again_are_polled(policy, server):
    with session(policy, server.url) as client:
        assert text_of(client.call("hang_up", times=6)) == "still here"
        client.received.clear()
        wait_until(lambda: client.call("announce") and "updated" in str(client.received))


def test_a_client_polls_through_the_listener(policy, server):
    with listening_proxy(policy, "--url", server.url) as url, ts_client(url) as client:
        assert client.call_tool("hang_up", {"times": 4})["content"][0]["text"] == "still here"


def test_a_new_session_has_the_old_ones_subscriptions(policy):
    """This server answers 400, not 404, to a session that it does not know."""
    port, uri = free_port(), "demo://resource/dynamic/text/1"
    with stdio_proxy(policy, "--url", f"http://127.0.0.1:{port}/mcp") as client:
        with everything_over_http(port):
            client.ask("initialize", **HELLO | {"capabilities": {"sampling": {}}})
            client.send(method="notifications/initialized")
            client.ask("resources/subscribe", uri=uri)
            client.start("tools/call", name="trigger-sampling-request", arguments={"prompt": "a"})
            question = client.notification("sampling/createMessage")
        client.received.clear()
        with everything_over_http(port):
            assert text_of(client.call("echo", message="again")) == "Echo: again"
            assert (
                client.notification("notifications/cancelled")["params"]["requestId"]
                == question["id"]
            )
            client.notification("notifications/tools/list_changed")
            client.call("toggle-subscriber-updates")
            assert client.notification("notifications/resources/updated")["params"]["uri"] == uri


def test_a_tool_that_wants_a_header_is_called_before_any_listing(policy):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    port = free_port()
    with (
        running([*SERVER, port], [port], env=environment()),
        stdio_proxy(policy, "--url", f"http://127.0.0.1:{port}/mcp") as client,
    ):
        answer = client.ask("tools/call", name="echo", arguments={"text": "héllo"}, _meta=meta)
    assert text_of(answer) == "héllo"
    assert client.received == [answer]
