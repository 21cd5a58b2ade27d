"""All telemetry, as an application would have it on."""

import os
import tempfile
from contextlib import contextmanager, redirect_stderr

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import sieveline


class Discard(SpanExporter):
    def export(self, spans):
        return SpanExportResult.SUCCESS


@contextmanager
def everything_on():
    """The SDK's batching providers, a log line for each run, and a synced audit log.

    The exporters discard what they get: encoding and sending happen on the SDK's own threads.
    """
    tracer = TracerProvider()
    tracer.add_span_processor(BatchSpanProcessor(Discard()))
    with (
        tempfile.TemporaryDirectory(dir=".") as folder,  # /tmp may be in memory, with a free sync
        open(os.path.join(folder, "log"), "w", buffering=1) as log,
        redirect_stderr(log),
        sieveline.instrument(tracer, MeterProvider([InMemoryMetricReader()]), f"{folder}/audit.db"),
    ):
        yield
    tracer.shutdown()
