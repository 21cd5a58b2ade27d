"""One Prometheus port for all of a server's workers.

Each process keeps its numbers in a file. Whichever has the port serves them all, and another
takes the port when that one ends.
"""

import os
import stat
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from sieveline.errors import PolicyError, missing_extra
from sieveline.outbound.worker import Progress, Worker
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger

try:
    from opentelemetry.exporter.prometheus import PrometheusMetricReader
    from prometheus_client import CollectorRegistry, Metric, start_http_server
except ImportError as error:
    raise missing_extra("A Prometheus endpoint", "prometheus") from error

SAVE_SECONDS = 5.0
KEEP_SECONDS = 120.0  # after a process has ended, so that its last hit is still scraped

_ADVICE = "choose another port, or send metrics by OTLP"


class ScrapeEndpoint:
    def __init__(self, host: str, port: int, is_worker: bool) -> None:
        self._host, self._port = host, port
        self._name = str(os.getpid())
        self._own = CollectorRegistry()
        self.reader = PrometheusMetricReader(registry=self._own)
        self._collecting = threading.Lock()  # two collections at once would double each series
        self._serving = threading.Lock()
        self._folder = _private_folder(host, port)
        self._server: Any = None
        self._is_closed = False
        self._worker = Worker(self._work, after_fork=self._leave_the_port_to_the_parent)
        failure = self._serve()
        if failure and not self._is_served_by_another():
            if not is_worker:
                raise PolicyError(f"cannot serve metrics on {host}:{port} ({failure}); {_ADVICE}")
            logger().error("sieveline.metrics_not_served", port=port, advice=_ADVICE)
        self._worker.wake(SAVE_SECONDS)

    def save(self) -> None:
        if self._folder is None:
            return
        with self._collecting:
            self._folder = _private_folder(self._host, self._port)  # a clean-up may have removed it
            if self._folder:
                draft = self._folder / f"{self._name}.draft"
                draft.write_bytes(orjson.dumps(self._families()))
                draft.replace(draft.with_suffix(".json"))

    def close(self) -> None:
        self._worker.stop(lambda: None)
        with self._serving:
            self._is_closed = True
            if self._server:
                self._server.shutdown()
                self._server.server_close()
                if self._folder:
                    (self._folder / "served").unlink(missing_ok=True)

    def collect(self) -> Iterator[Metric]:
        """What prometheus_client calls at each scrape."""
        with self._collecting:
            own = self._families()
        merged: dict[str, Metric] = {}
        for process, families in [(self._name, own), *self._saved_by_others()]:
            for name, description, kind, samples in families:
                family = merged.setdefault(name, Metric(name, description, kind))
                for sample_name, labels, value in samples:
                    family.add_sample(sample_name, {**labels, "process": process}, value)
        return iter(merged.values())

    def _families(self) -> list[Any]:
        return [
            (family.name, family.documentation, family.type, [s[:3] for s in family.samples])
            for family in self._own.collect()
        ]

    def _saved_by_others(self) -> Iterator[tuple[str, Any]]:
        for path in self._folder.glob("*.json") if self._folder else ():
            with suppress(OSError, ValueError):
                if _age(path) > KEEP_SECONDS:
                    path.unlink()
                elif path.stem != self._name:
                    yield path.stem, orjson.loads(path.read_bytes())

    def _work(self, _is_flushing: bool) -> Progress:
        guarded(self._serve)
        guarded(self.save)
        return Progress(True, SAVE_SECONDS)

    def _serve(self) -> Exception | None:
        with self._serving:
            if self._is_closed:
                return None
            if self._server is None:
                registry = CollectorRegistry()
                registry.register(self)
                try:
                    self._server, _ = start_http_server(self._port, self._host, registry)
                except (OSError, OverflowError) as error:
                    return error
            if self._folder:
                with suppress(OSError):
                    (self._folder / "served").touch()
        return None

    def _is_served_by_another(self) -> bool:
        """It waits a moment, since workers start together."""
        for _ in range(20):
            with suppress(OSError):
                if self._folder and _age(self._folder / "served") < KEEP_SECONDS:
                    return True
            time.sleep(0.05)
        return False

    def _leave_the_port_to_the_parent(self) -> None:
        if self._server:
            self._server.socket.close()


def _private_folder(host: str, port: int) -> Path | None:
    """None if there is no safe place, and then a process serves only its own numbers."""
    user = os.geteuid() if hasattr(os, "geteuid") else 0
    try:
        name = f"sieveline-metrics-{user}-{host.replace(':', '_')}-{port}"
        folder = Path(tempfile.gettempdir(), name)
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
    except OSError:
        return None
    return folder if stat.S_ISDIR(found.st_mode) and found.st_uid == user else None


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
