"""`instrument()`: sends every run in the process out as spans, metrics, logs and alerts.

OpenTelemetry and structlog are imported at the first call, not with this module.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from sieveline.engine import params
from sieveline.errors import PolicyError

if TYPE_CHECKING:
    from opentelemetry.logs import LoggerProvider
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from sieveline.observe.callbacks import Callback
    from sieveline.observe.handles import Setup
    from sieveline.observe.publisher import AuditSink
    from sieveline.telemetry.events import Level
    from sieveline.telemetry.settings import Signal


class Instrumentation:
    """Keeps telemetry on until it is closed. Made by `instrument`."""

    def __init__(self, setup: Setup, cleanup: ExitStack) -> None:
        self._setup = setup
        self._cleanup = cleanup
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def flush(self, timeout: float = 10.0) -> bool:
        """Sends what is waiting. False if that took over `timeout` seconds; it then carries on."""
        from sieveline.observe import handles

        return self._closed or handles.flush([self._setup], timeout)

    def close(self, timeout: float = 3.0) -> None:
        """Flushes, and undoes this call of `instrument`. Other handles stay as they are."""
        from sieveline.observe import handles

        if handles.remove(self._setup):
            self._closed = True
            with self._cleanup:
                handles.flush([self._setup], timeout)


def instrument(
    tracer_provider: TracerProvider | None = None,
    meter_provider: MeterProvider | None = None,
    audit: str | os.PathLike[str] | AuditSink | None = None,
    *,
    id_field: params.Fields | None = "id",
    on_quarantine: Callback | Iterable[Callback] | None = None,
    logger_provider: LoggerProvider | None = None,
    prometheus_port: int | None = None,
    log_level: Level = "info",
    log_to_stderr: bool = False,
) -> Instrumentation:
    """Turns on telemetry for every run in this process and its forked children.

    Each signal goes to the provider given, else to the application's global one, else to where
    the standard `OTEL_*` variables say.

    `audit` is an `AuditLog` or the path of one. `id_field` is for runs that name none.
    `on_quarantine` is one or more functions that take an `Alert`, such as a `Webhook`.
    `prometheus_port` serves the metrics for scraping. A `log_level` of "warning" leaves out the
    event for each run, and `log_to_stderr` overrides the application's structlog set-up.
    """
    from sieveline.observe import handles
    from sieveline.telemetry.events import SEVERITIES
    from sieveline.telemetry.outlet import Outlet, open_outlet

    if log_level not in SEVERITIES:
        raise PolicyError(f"log_level must be one of {', '.join(SEVERITIES)}, not {log_level!r}")
    if prometheus_port is not None and prometheus_port not in range(1, 65536):
        raise PolicyError(f"prometheus_port must be a port number, not {prometheus_port!r}")
    callbacks = _callbacks(on_quarantine)
    checked_id_field = params.id_field(id_field)
    signals: list[tuple[Signal, object, int | None]] = [
        ("traces", tracer_provider, None),
        ("metrics", meter_provider, prometheus_port),
        ("logs", logger_provider, None),
    ]
    with handles.lock, ExitStack() as cleanup:
        log = _audit_log(audit, cleanup)
        outlets: list[Outlet] = []
        cleanup.callback(handles.release, outlets)
        for signal, given, port in signals:
            outlets.append(open_outlet(signal, given, handles.outlets_in_use(), port))
        setup = handles.Setup(outlets, log, callbacks, checked_id_field, log_level, log_to_stderr)
        handles.add(setup)
        return Instrumentation(setup, cleanup.pop_all())


def _callbacks(given: Callback | Iterable[Callback] | None) -> list[Callback]:
    if given is None:
        return []
    callbacks = list(given) if isinstance(given, Iterable) and not callable(given) else [given]
    if not all(map(callable, callbacks)):
        raise PolicyError("on_quarantine takes functions of an Alert; for a URL, use Webhook(url)")
    return callbacks


def _audit_log(
    given: str | os.PathLike[str] | AuditSink | None, cleanup: ExitStack
) -> AuditSink | None:
    if isinstance(given, str | os.PathLike):
        from sieveline.audit.audit_log import AuditLog

        log = AuditLog(given)
        cleanup.callback(log.close)
        return log
    if given is not None and not hasattr(given, "best_effort"):
        raise PolicyError(f"audit takes a path or an AuditLog, not {type(given).__name__}")
    return given
