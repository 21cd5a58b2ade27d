"""The reference "everything" server, on HTTP."""

from contextlib import contextmanager
from pathlib import Path

from tests.support.proxies import environment
from tests.support.servers import free_port, running
from tests.support.ts_client import mcp_program


@contextmanager
def everything_over_http(port=None):
    port = port or free_port()
    preload = Path(__file__).with_name("loopback_only.cjs")
    command = ["node", "--require", preload, mcp_program("mcp-server-everything"), "streamableHttp"]
    with running(command, [port], env=environment(PORT=str(port))):
        yield f"http://127.0.0.1:{port}/mcp"
