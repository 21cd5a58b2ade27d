"""All telemetry, as an application would have it on."""

import logging.handlers
import os
import tempfile
from contextlib import contextmanager, redirect_stderr
from unittest.mock import patch

import sieveline
from tests.support.servers import HOST, free_port, running


@contextmanager
def receiver():
    """The address of a real OTLP receiver in another process. It decodes, and keeps nothing."""
    grpc_port, http_port = free_port(), free_port()
    command = [
        *("rotel-agent", "start", "--exporter", "blackhole"),
        *("--otlp-grpc-endpoint", f"{HOST}:{grpc_port}"),
        *("--otlp-http-endpoint", f"{HOST}:{http_port}"),
    ]
    with running(command, [http_port]):
        yield f"http://{HOST}:{http_port}"


@contextmanager
def everything_on():
    """Spans, metrics and logs sent over OTLP, a log file, and a signed and synced audit log.

    Yields a function that sends what is waiting. Telemetry that was lost fails the benchmark.
    """
    complaints = logging.handlers.BufferingHandler(capacity=1 << 30)
    complaints.setLevel(logging.WARNING)
    with (
        receiver() as endpoint,
        patch.dict(
            os.environ,
            OTEL_EXPORTER_OTLP_ENDPOINT=endpoint,
            SIEVELINE_AUDIT_KEY=os.urandom(32).hex(),
        ),
        patch.object(logging.getLogger("opentelemetry"), "handlers", [complaints]),
        tempfile.TemporaryDirectory(dir=".") as folder,  # /tmp may be in memory, with a free sync
        open(os.path.join(folder, "log"), "w", buffering=1) as log,
        redirect_stderr(log),
        sieveline.instrument(audit=f"{folder}/audit.db") as handle,
    ):

        def flush():
            if not handle.flush(60) or complaints.buffer:
                raise RuntimeError(f"telemetry was not all sent: {complaints.buffer[:1]}")

        yield flush
        flush()
