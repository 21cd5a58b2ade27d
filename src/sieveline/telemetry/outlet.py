"""Where one signal goes: the application's provider, or one built here for each process."""

import os
import sys
import threading
from collections.abc import Iterable
from typing import Any

from opentelemetry import metrics, trace

from sieveline.errors import PolicyError
from sieveline.telemetry import providers, settings
from sieveline.telemetry.flusher import Flusher
from sieveline.telemetry.sdk import is_stand_in, logs
from sieveline.telemetry.settings import Signal

_KINDS = {
    "traces": ("tracer", trace.get_tracer_provider),
    "metrics": ("meter", metrics.get_meter_provider),
    "logs": ("logger", logs.get_logger_provider),
}
_FIRST_PID = os.getpid()


class Outlet:
    def __init__(self, signal: Signal, given: Any, exporters: list[str], port: int | None) -> None:
        self.signal = signal
        variables = {name: text for name, text in os.environ.items() if name.startswith("OTEL_")}
        self.recipe = signal, given, exporters, port, variables if given is None else None
        self._pid: int | None = None
        self._built: providers.Built
        self._flusher: Flusher

    def provider(self) -> Any:
        """A forked child gets a new provider: it must not use its parent's numbers or sockets."""
        if self._pid != os.getpid():
            signal, given, exporters, port, _ = self.recipe
            if self._pid and self._built.server:
                self._built.server.socket.close()  # the parent's, which would keep its port taken
            if given is None:
                self._built = providers.build(signal, exporters, port, _is_worker())
            else:
                self._built = providers.borrowed(signal, given)
            self._flusher = Flusher(self._built.flush, self._built.interval)
            self._pid = os.getpid()
        return self._built.provider

    def hurry(self) -> None:
        """Sends what is waiting within a second or so."""
        if self._pid == os.getpid():
            self._flusher.soon()

    def start_flush(self) -> threading.Event | None:
        return self._flusher.now() if self._pid == os.getpid() else None

    def close(self) -> None:
        if self._pid == os.getpid():
            self._flusher.stop(self._built.shutdown)
            if server := self._built.server:
                server.shutdown()
                server.server_close()


def open_outlet(
    signal: Signal, given: Any, in_use: Iterable[Outlet], prometheus_port: int | None = None
) -> Outlet | None:
    """The outlet for a signal, if it has anywhere to go. An equal one that is in use is shared."""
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
    if given is None and not exporters:
        return None
    wanted = Outlet(signal, given, exporters, prometheus_port)
    outlet = next((other for other in in_use if other.recipe == wanted.recipe), wanted)
    outlet.provider()  # so that a wrong setting is an error now
    return outlet


def multiprocessing_child() -> Any:
    """This process, if `multiprocessing` started it."""
    module = sys.modules.get("multiprocessing")
    if module is None:
        return None
    process = module.current_process()
    return None if process.name == "MainProcess" else process


def _is_worker() -> bool:
    return os.getpid() != _FIRST_PID or multiprocessing_child() is not None
