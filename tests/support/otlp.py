"""A real OTLP receiver (rotel), in front of a sink that keeps what it forwards.

with Collector() as collector:
    subprocess.run(command, env=os.environ | collector.env("grpc"))
    spans = collector.wait_for_spans(3)
"""

import gzip
from contextlib import ExitStack
from typing import Any, NamedTuple

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.servers import HOST, free_port, receiving, running, wait_until


class Span(NamedTuple):
    name: str
    trace_id: str
    span_id: str
    parent_id: str  # empty for a root
    start_ns: int
    end_ns: int
    failed: bool
    attributes: dict[str, Any]
    resource: dict[str, Any]


class Point(NamedTuple):
    name: str
    unit: str
    kind: str  # sum, gauge or histogram
    value: float  # a histogram's count
    attributes: dict[str, Any]
    resource: dict[str, Any]


class Log(NamedTuple):
    name: str
    severity: str
    trace_id: str
    span_id: str
    attributes: dict[str, Any]
    resource: dict[str, Any]


class Collector:
    """`stop()` and `start()` take the receiver down and bring it back on the same ports."""

    def __init__(self):
        self.grpc_port, self.http_port = free_port(), free_port()
        self.grpc_endpoint = f"http://{HOST}:{self.grpc_port}"
        self.http_endpoint = f"http://{HOST}:{self.http_port}"
        self.spans, self.points, self.logs = [], [], []
        self._running = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with ExitStack() as stack:
            sink = stack.enter_context(receiving(self._receive))
            command = [
                *("rotel-agent", "start", "--batch-timeout", "20ms"),
                *("--otlp-grpc-endpoint", f"{HOST}:{self.grpc_port}"),
                *("--otlp-http-endpoint", f"{HOST}:{self.http_port}"),
                *("--exporter", "otlp", "--otlp-exporter-protocol", "http"),
                *("--otlp-exporter-endpoint", sink),
            ]
            stack.enter_context(running(command, [self.grpc_port, self.http_port]))
            self._running = stack.pop_all()

    def stop(self):
        self._running.close()

    def env(self, protocol="http/protobuf"):
        """The variables that send a program's telemetry here."""
        endpoint = self.grpc_endpoint if protocol == "grpc" else self.http_endpoint
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}

    def wait_for_spans(self, count):
        wait_until(lambda: len(self.spans) >= count, what=f"{count} spans")
        return list(self.spans)

    def latest(self, name):
        """The newest point of each series of a metric."""
        series = {
            (point.resource.get("service.instance.id"), *sorted(point.attributes.items())): point
            for point in list(self.points)
            if point.name == name
        }
        return list(series.values())

    def total(self, name):
        return sum(point.value for point in self.latest(name))

    def _receive(self, path, headers, body):
        if headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        if path.endswith("traces"):
            self.spans += list(_spans(ExportTraceServiceRequest.FromString(body)))
        elif path.endswith("metrics"):
            self.points += list(_points(ExportMetricsServiceRequest.FromString(body)))
        else:
            self.logs += list(_logs(ExportLogsServiceRequest.FromString(body)))


def _spans(request):
    for group in request.resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
            times = span.start_time_unix_nano, span.end_time_unix_nano
            failed = span.status.code == span.status.STATUS_CODE_ERROR
            yield Span(span.name, *ids, *times, failed, _plain(span), _plain(group.resource))


def _points(request):
    for group in request.resource_metrics:
        for metric in (metric for scope in group.scope_metrics for metric in scope.metrics):
            kind = metric.WhichOneof("data")
            for point in getattr(metric, kind).data_points:
                field = "count" if kind.endswith("histogram") else point.WhichOneof("value")
                labels = _plain(point), _plain(group.resource)
                yield Point(metric.name, metric.unit, kind, getattr(point, field), *labels)


def _logs(request):
    for group in request.resource_logs:
        for log in (log for scope in group.scope_logs for log in scope.log_records):
            ids = log.trace_id.hex(), log.span_id.hex()
            yield Log(log.event_name, log.severity_text, *ids, _plain(log), _plain(group.resource))


def _plain(holder):
    return {pair.key: _value(pair.value) for pair in holder.attributes}


def _value(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(member) for member in value.array_value.values]
    return kind and getattr(value, kind)
