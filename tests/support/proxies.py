"""Starts the proxy as a process, in each of its three forms, and talks to it line by line."""

import json
import os
import queue
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import free_port, running

ROOT = Path(__file__).parents[2]
PYTHONPATH = os.pathsep.join([str(ROOT / "src"), str(ROOT)])
SERVER = [sys.executable, "-m", "tests.support.mcp_server"]
PROXY = [sys.executable, "-m", "sieveline", "proxy"]
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


def environment(**more):
    return os.environ | {"PYTHONPATH": PYTHONPATH} | more


@contextmanager
def listening_proxy(*arguments):
    """The URL of a proxy that was started with `--listen`."""
    port = free_port()
    with running([*PROXY, *arguments, "--listen", port], [port], env=environment()):
        yield f"http://127.0.0.1:{port}/mcp"


class LineClient:
    """A stdio client that does nothing by itself, and keeps every message in order."""

    def __init__(self, process):
        self.process = process
        self.received = []
        self._lines = queue.SimpleQueue()
        self._last_id = 0
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def start(self, method, **params):
        self._last_id += 1
        self.send(id=self._last_id, method=method, params=params)
        return self._last_id

    def wait_for(self, check):
        found = next(filter(check, self.received), None)
        while found is None:
            self.received.append(json.loads(self._lines.get(timeout=30)))
            found = next(filter(check, self.received[-1:]), None)
        return found

    def answer(self, number):
        return self.wait_for(lambda m: m.get("id") == number and "method" not in m)

    def notification(self, method):
        found = self.wait_for(lambda message: message.get("method") == method)
        self.received.remove(found)
        return found

    def ask(self, method, **params):
        return self.answer(self.start(method, **params))

    def call(self, name, **arguments):
        return self.ask("tools/call", name=name, arguments=arguments)

    def initialize(self):
        welcome = self.ask("initialize", **HELLO)
        self.send(method="notifications/initialized")
        return welcome["result"]

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)


@contextmanager
def stdio_proxy(*arguments, **variables):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running([*PROXY, *arguments], env=environment(**variables), **pipes) as process:
        yield LineClient(process)


def text_of(answer):
    return "\n".join(block["text"] for block in answer["result"]["content"])
