"""Starts real programs for tests, on loopback, and stops them again."""

import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

HOST = "127.0.0.1"

_handed_out = set()


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            port = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def program(name):
    """The path of a program. The test is skipped if it is not installed."""
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


def wait_until(check, timeout=30, what=None):
    """The first true value of `check()`. A refused connection counts as not yet."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := check():
                return found
        time.sleep(0.05)
    raise AssertionError(f"waited {timeout} s for {what or check.__qualname__}")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def running(command, ports=(), timeout=30, **options):
    """Runs `command` for the length of the block, which begins once all `ports` answer."""
    name, *arguments = map(str, command)
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen([program(name), *arguments], **streams | options)

        def ready():
            if ports and process.poll() is not None:
                output.seek(0)
                raise AssertionError(f"{name} ended early:\n{output.read()[-4000:]}")
            return all(map(listening, ports))

        try:
            wait_until(ready, timeout, f"{name} to listen")
            yield process
        finally:
            process.kill()
            process.wait()


@contextmanager
def receiving(handle, port=0):
    """An HTTP server's URL. `handle(path, headers, body)` gets each POST, and returns a status,
    or a status, headers and perhaps a body, or None for 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = handle(self.path, self.headers, body) or 200
            status, headers, *parts = answer if isinstance(answer, tuple) else (answer, {})
            reply = b"".join(parts)
            self.send_response(status)
            for name, value in {"Content-Length": str(len(reply)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
