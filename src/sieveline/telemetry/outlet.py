"""Where one signal goes: the application's provider, or one built here for each process."""

import os
import threading
import time
from collections.abc import Iterable
from typing import Any

from opentelemetry import metrics, trace

from sieveline.errors import PolicyError
from sieveline.outbound.stopping import worker_name
from sieveline.outbound.worker import Progress, Worker
from sieveline.telemetry import providers, settings
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.sdk import is_stand_in, logs
from sieveline.telemetry.settings import Signal

URGENT_GAP = 1.0  # seconds between flushes that a stream of hits can cause

_KINDS = {
    "traces": ("tracer", trace.get_tracer_provider),
    "metrics": ("meter", metrics.get_meter_provider),
    "logs": ("logger", logs.get_logger_provider),
}
_FIRST_PID = os.getpid()


class Outlet:
    """With no provider given and no exporters, it flushes whichever global one is set later."""

    def __init__(self, signal: Signal, given: Any, exporters: list[str], port: int | None) -> None:
        self.signal = signal
        self.is_chosen = given is not None or bool(exporters)
        variables = {name: text for name, text in os.environ.items() if name.startswith("OTEL_")}
        self.recipe = signal, given, exporters, port, variables if given is None else None
        self._pid: int | None = None
        self._built: providers.BuiltProvider
        self._worker = Worker(self._flush)  # because the SDK's own flush ignores its time limit
        self._flushed_at = 0.0

    def provider(self) -> Any:
        """A forked child gets a new provider: it must not use its parent's numbers or sockets."""
        if self._pid != os.getpid():
            signal, given, exporters, port, _ = self.recipe
            if given is None and exporters:
                is_worker = os.getpid() != _FIRST_PID or bool(worker_name())
                self._built = providers.build(signal, exporters, port, is_worker)
            else:
                self._built = providers.borrowed(signal, given, _KINDS[signal][1])
            self._worker.wake(self._built.interval)  # no thread can be started during the exit
            self._pid = os.getpid()
        return self._built.provider

    def hurry(self) -> None:
        """Sends what is waiting within a second or so."""
        if self._pid == os.getpid():
            self._worker.wake(self._flushed_at + URGENT_GAP - time.monotonic())

    def start_flush(self, timeout: float) -> threading.Event | None:
        return self._worker.start_flush(timeout) if self._pid == os.getpid() else None

    def close(self) -> None:
        if self._pid == os.getpid():
            self._worker.stop(lambda: guarded(self._built.shutdown))
            self._built.stop_serving()

    def _flush(self, _is_flushing: bool) -> Progress:
        self._flushed_at = time.monotonic()
        guarded(self._built.flush)
        return Progress(True, self._built.interval)


def open_outlet(
    signal: Signal, given: Any, in_use: Iterable[Outlet], prometheus_port: int | None = None
) -> Outlet:
    """The outlet for a signal. An equal one that is in use is shared."""
    exporters = settings.exporter_names(signal)
    kind, global_provider = _KINDS[signal]
    if given is None:
        given = global_provider()
    if not hasattr(given, f"get_{kind}"):
        raise PolicyError(f"{kind}_provider must be a provider, not {type(given).__name__}")
    if is_stand_in(given):
        given = None
    if prometheus_port is not None:
        if given is not None:
            raise PolicyError(
                "prometheus_port cannot serve the application's own meter provider; "
                "give that provider a PrometheusMetricReader"
            )
        exporters = [*exporters, "prometheus"]
    wanted = Outlet(signal, given, exporters, prometheus_port)
    outlet = next((other for other in in_use if other.recipe == wanted.recipe), wanted)
    outlet.provider()  # so that a wrong setting is an error now
    return outlet
