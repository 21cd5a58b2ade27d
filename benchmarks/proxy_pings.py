"""How long a ping waits in the proxy while a 20 MB result is shaped, or the audit log is locked.

python -m benchmarks.proxy_pings [--http]

The server has its results ready and answers pings at once, so every wait is the proxy's. Pings go
one after another, 5 ms apart, from the call until its result has arrived. With --http, the proxy
reaches the server by --url.
"""

import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.timing import duration, header, row

SIZE = 20_000_000
ROUNDS = 3
LOCK_SECONDS = 2.0

SERVER = """
import http.server, json, pathlib, sys
results = {path.stem: path.read_bytes() for path in pathlib.Path(sys.argv[1]).glob("*.json")}

def answer(line):
    request = json.loads(line)
    result = results.get(request["params"].get("name"), b"{}")
    return b'{"jsonrpc":"2.0","id":%d,"result":' % request["id"], result, b"}\\n"

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    log_message = lambda *_: None

    def do_POST(self):
        pieces = answer(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-length", sum(map(len, pieces)))
        self.end_headers()
        self.wfile.writelines(pieces)

if "http" in sys.argv:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    server.serve_forever()
for line in sys.stdin:
    sys.stdout.buffer.writelines(answer(line))
    sys.stdout.flush()
"""


def results():
    lines = (f"12:00:{n % 60:02} INFO worker {n % 7} finished job {n}" for n in range(SIZE // 42))
    rows = [{"id": n, "title": f"Page {n} of the manual"} for n in range(SIZE // 48)]
    return {
        "log": {"content": [{"type": "text", "text": "\n".join(lines)}]},
        "rows as text": {"content": [{"type": "text", "text": json.dumps(rows[:-60_000])}]},
        "structured rows": {"content": [], "structuredContent": {"result": rows}},
        "image": {
            "content": [{"type": "image", "mimeType": "image/png", "data": "Ab1/" * (SIZE // 4)}]
        },
        "small": {"content": [{"type": "text", "text": "Done"}]},
    }


def pings_during(proxy, tool):
    """The call's seconds, and each ping's."""

    def send(number, method, **params):
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        proxy.stdin.write(json.dumps(message).encode() + b"\n")
        proxy.stdin.flush()

    began, taken, waits = time.perf_counter(), None, []
    send(1, "tools/call", name=tool)
    while taken is None:
        sent = time.perf_counter()
        send(2, "ping")
        while b'"id":2' not in proxy.stdout.readline()[:40]:
            taken = time.perf_counter() - began
        waits.append(time.perf_counter() - sent)
        time.sleep(0.005)
    return taken, waits


def with_locked_log(proxy, log):
    with closing(sqlite3.connect(log, check_same_thread=False)) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        threading.Timer(LOCK_SECONDS, other_writer.rollback).start()
        return pings_during(proxy, "small")


def report(name, rounds):
    taken, waits = max(rounds, key=lambda found: max(found[1]) / found[0])
    times = map(duration, (taken, statistics.median(waits), max(waits)))
    row(name, *times, f"{max(waits) / taken:.1%}")


@contextmanager
def serving(folder):
    """The proxy's arguments that name the server."""
    command = [sys.executable, "-c", SERVER, folder]
    if "--http" not in sys.argv:
        yield ["--", *command]
        return
    with subprocess.Popen([*command, "http"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield ["--url", server.stdout.readline().strip()]
        finally:
            server.kill()


def main():
    columns = "The call", "Median ping", "Slowest ping", "Of the call"
    header(f"Pings during a slow call, the worst of {ROUNDS} rounds", "Waiting for", *columns)
    with tempfile.TemporaryDirectory() as folder:
        names = []
        for name, result in results().items():
            Path(folder, f"{name}.json").write_text(json.dumps(result))
            names.append(name)
        log = Path(folder, "audit.db")
        command = [sys.executable, "-m", "sieveline", "proxy", "--audit", log]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with (
            serving(folder) as server,
            subprocess.Popen([*command, *server], 1 << 20, **pipes) as proxy,
        ):
            pings_during(proxy, "small")
            for name in names[:-1]:
                report(f"20 MB: {name}", [pings_during(proxy, name) for _ in range(ROUNDS)])
            report("A locked log", [with_locked_log(proxy, log) for _ in range(ROUNDS)])


if __name__ == "__main__":
    main()
