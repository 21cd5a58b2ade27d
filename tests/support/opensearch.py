"""Real OpenSearch nodes on loopback, from the conda-forge package in $OPENSEARCH_PREFIX."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import urllib3

from tests.support.servers import HOST, free_port, wait_until

NOBODY = 65534  # OpenSearch refuses to run as root
QUICK_START = "-Xms384m -Xmx384m -XX:TieredStopAtLevel=1"


def call(method, url, body=None):
    """The parsed answer to a request, which must succeed."""
    try:
        response = urllib3.request(method, url, json=body, retries=False, timeout=90)
    except urllib3.exceptions.HTTPError as error:
        raise OSError(str(error)) from error
    if response.status >= 300:
        raise OSError(f"{method} {url}: {response.status} {response.data[:500]!r}")
    return json.loads(response.data)


class Node:
    def __init__(self, prefix, home, java_options):
        self.name = home.name
        self.port, self.transport_port = free_port(), free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.settings = {
            "node.name": self.name,
            "cluster.name": home.parent.name,
            "network.host": HOST,
            "http.port": self.port,
            "transport.port": self.transport_port,
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        self._home, self._process = home, None
        self._environment = {
            "PATH": os.defpath,
            "HOME": str(home),
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
            "OPENSEARCH_TMPDIR": str(home / "tmp"),
            "OPENSEARCH_JAVA_OPTS": java_options,
        }
        _make_home(prefix / "libexec/opensearch", home)

    def start(self):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        with open(self._home / "output", "a") as output:
            self._process = subprocess.Popen(
                [self._home / "bin/opensearch", *(f"-E{k}={v}" for k, v in self.settings.items())],
                env=self._environment,
                cwd=self._home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **user,
            )

    def wait(self, nodes=1):
        def healthy():
            if self._process.poll() is not None:
                raise AssertionError((self._home / "output").read_text()[-4000:])
            wanted = f"wait_for_status=yellow&wait_for_nodes={nodes}&timeout=1s"
            return call("GET", f"{self.url}/_cluster/health?{wanted}")

        wait_until(healthy, 300, "OpenSearch to start")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def cluster(size=1, java_options=QUICK_START):
    """The nodes of a new cluster, which are killed and removed at the end."""
    prefix = os.environ.get("OPENSEARCH_PREFIX") or pytest.skip("needs OPENSEARCH_PREFIX")
    with tempfile.TemporaryDirectory(prefix="opensearch-") as folder, ExitStack() as stack:
        os.chmod(folder, 0o755)
        nodes = [Node(Path(prefix), Path(folder, f"node{n}"), java_options) for n in range(size)]
        for node in nodes:
            seeds = ",".join(f"{HOST}:{other.transport_port}" for other in nodes)
            node.settings["discovery.seed_hosts"] = seeds
            node.settings["cluster.initial_cluster_manager_nodes"] = ",".join(n.name for n in nodes)
            stack.callback(node.kill)
            node.start()
        for node in nodes:
            node.wait(size)
        yield nodes


def _make_home(installed, home):
    """A writable home with the one module that is needed, which also shortens the start."""
    for name in ("bin", "config", "modules/transport-netty4"):
        shutil.copytree(installed / name, home / name)
    for name in ("plugins", "logs", "data", "tmp"):
        (home / name).mkdir()
    if os.getuid() == 0:
        for path in (home, *home.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
    for name in ("lib", "agent"):
        (home / name).symlink_to(installed / name)


@contextmanager
def front(upstream=None, meddle=lambda request, forward: forward(), tls=None):
    """The URL of a proxy. `meddle(request, forward)` returns a status and a JSON value.

    `request` has `command`, `path`, `headers` and `body`; `forward()` asks `upstream`.
    """

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = meddle(self, self.forward)
            data = json.dumps(answer).encode()
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST = do_PUT = handle_any

        def forward(self):
            headers = {"Content-Type": self.headers["Content-Type"]}
            response = urllib3.request(
                self.command, upstream + self.path, body=self.body, headers=headers, timeout=90
            )
            return response.status, response.json()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
