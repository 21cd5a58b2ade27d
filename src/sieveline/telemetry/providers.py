"""Builds SDK providers for an application that has none."""

import codecs
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sieveline.telemetry import sdk, settings
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger
from sieveline.telemetry.settings import Signal

METRIC_INTERVAL = 15.0  # seconds
QUEUE_SIZE = 8192  # the SDK's 2,048 is a burst of only 200 runs

_ATTRIBUTE_LIMITS = (
    "OTEL_ATTRIBUTE_COUNT_LIMIT",
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT",
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT",
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT",
)


class BuiltProvider(NamedTuple):
    provider: Any
    flush: Callable[[], object]
    shutdown: Callable[[], object] = lambda: None
    interval: float = 86_400.0  # how often it must be flushed, in seconds
    stop_serving: Callable[[], object] = lambda: None


def build(signal: Signal, exporters: list[str], port: int | None, worker: bool) -> BuiltProvider:
    codecs.lookup("idna")  # else an export thread imports it, and a fork just then hangs the child
    known = ["otlp", "console", *["prometheus"] * (signal == "metrics")]
    for name in exporters:
        if name not in known:
            logger().warning("sieveline.exporter_ignored", signal=signal, exporter=name)
    if signal == "metrics":
        return _metrics(exporters, port, worker)
    provider = (_traces if signal == "traces" else _logs)(exporters, worker)
    backlog = getattr(provider, "backlog", None)
    if backlog is None:
        return BuiltProvider(provider, provider.force_flush, provider.shutdown)

    def flush() -> None:
        backlog.drain()
        provider.force_flush()

    def shutdown() -> None:
        backlog.close()
        provider.shutdown()

    return BuiltProvider(provider, flush, shutdown)


def borrowed(signal: Signal, given: Any, global_provider: Callable[[], Any]) -> BuiltProvider:
    """The application's provider, which is flushed but never shut down."""

    def flush() -> None:
        provider = given or global_provider()
        if signal == "metrics":
            _push(sdk.pushing_readers(provider))
        elif hasattr(provider, "force_flush"):
            provider.force_flush()

    return BuiltProvider(given, flush)


def _push(readers: list[Any]) -> None:
    """Not `force_flush`, after which a Prometheus reader serves every series twice."""
    for reader in readers:
        reader.collect()


def _traces(names: list[str], worker: bool) -> Any:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    from sieveline.telemetry.direct import DirectTracerProvider

    exporters = _exporters("traces", names, ConsoleSpanExporter)
    resource = settings.resource(worker)
    if any(map(settings.variable, _ATTRIBUTE_LIMITS)):  # which only the SDK's own path applies
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    else:
        provider = DirectTracerProvider(resource)
    size = None if settings.variable("OTEL_BSP_MAX_QUEUE_SIZE") else QUEUE_SIZE
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=size))
    return provider


def _logs(names: list[str], worker: bool) -> Any:
    from sieveline.telemetry.direct import DirectLoggerProvider

    export = sdk.module("sdk.logs.export")
    exporters = _exporters("logs", names, export.ConsoleLogRecordExporter)
    provider = DirectLoggerProvider(settings.resource(worker))
    for exporter in exporters:
        provider.add_log_record_processor(export.BatchLogRecordProcessor(exporter))
    return provider


def _metrics(names: list[str], port: int | None, worker: bool) -> BuiltProvider:
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import (
        ConsoleMetricExporter,
        PeriodicExportingMetricReader,
    )

    # They get no timer of their own: it would restart in a forked child, and send the parent's
    # numbers over the parent's connection.
    pushers = [
        PeriodicExportingMetricReader(exporter, math.inf)
        for exporter in _exporters("metrics", names, ConsoleMetricExporter)
    ]
    interval = _number("OTEL_METRIC_EXPORT_INTERVAL", METRIC_INTERVAL * 1000) / 1000
    resource = settings.resource(worker)
    if "prometheus" not in names:
        provider = MeterProvider(pushers, resource, shutdown_on_exit=False)
        return BuiltProvider(provider, partial(_push, pushers), provider.shutdown, interval)

    from sieveline.telemetry.scrape import ScrapeEndpoint

    host = settings.variable("OTEL_EXPORTER_PROMETHEUS_HOST") or "127.0.0.1"
    port = port or int(_number("OTEL_EXPORTER_PROMETHEUS_PORT", 9464))
    endpoint = ScrapeEndpoint(host, port, worker)
    provider = MeterProvider([*pushers, endpoint.reader], resource, shutdown_on_exit=False)

    def flush() -> None:
        guarded(endpoint.save)
        _push(pushers)

    return BuiltProvider(provider, flush, provider.shutdown, interval, endpoint.close)


def _exporters(signal: Signal, names: list[str], console: Callable[..., Any]) -> list[Any]:
    exporters = [settings.otlp_exporter(signal)] if "otlp" in names else []
    return [*exporters, console(out=sys.stderr)] if "console" in names else exporters


def _number(name: str, default: float) -> float:
    text = settings.variable(name)
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text:  # the specification asks for a warning and the default
        logger().warning("sieveline.setting_ignored", variable=name)
    return default
