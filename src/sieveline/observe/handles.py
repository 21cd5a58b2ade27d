"""The open `instrument()` handles, and the one publisher that they make between them."""

import os
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sieveline.engine import listeners
from sieveline.engine.run import IdField, Receipt, Run
from sieveline.observe.callbacks import Callback, wait_for_tasks
from sieveline.observe.publisher import Audit, AuditSink, Publisher, report_the_rest
from sieveline.outbound import stopping
from sieveline.telemetry import logs, problems
from sieveline.telemetry.events import Events, Level
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.metrics import Metrics
from sieveline.telemetry.outlet import Outlet
from sieveline.telemetry.spans import Spans

DEFAULT_ID_FIELD = "id"
EXIT_SECONDS = 3.0
POOL_WAIT_SECONDS = 1.0
POOL_PAUSE_SECONDS = 60.0


@dataclass(eq=False)
class Setup:
    """What one call of `instrument()` asked for."""

    outlets: list[Outlet]
    audit: AuditSink | None
    callbacks: Sequence[Callback]
    id_field: IdField
    log_level: Level
    log_to_stderr: bool


lock = threading.RLock()
_open: list[Setup] = []  # oldest first
_displaced: listeners.RunSink | None = None


class _Combined:
    """The process's publisher. Its parts are put together at each process's first run."""

    def __init__(self, setups: Sequence[Setup]) -> None:
        self._setups = setups
        named = [setup.id_field for setup in setups if setup.id_field != DEFAULT_ID_FIELD]
        self.id_field: IdField = named[-1] if named else DEFAULT_ID_FIELD
        self.audits = any(setup.audit is not None for setup in setups)
        outlets = [outlet for setup in setups for outlet in setup.outlets]
        outlets.sort(key=lambda outlet: outlet.is_chosen)  # the newest that names a place wins
        self._outlets = {outlet.signal: outlet for outlet in outlets}
        self._publisher: Publisher | None = None
        self._pooled = False
        self._waits_from = 0.0

    def publish(self, run: Run) -> Receipt:
        return (self._publisher or self._assemble()).publish(run)

    def publish_problem(self, problem: problems.Problem) -> None:
        (self._publisher or self._assemble()).publish_problem(problem)

    def _assemble(self) -> Publisher:
        with lock:
            found = {signal: guarded(outlet.provider) for signal, outlet in self._outlets.items()}
            self._pooled = stopping.is_pooled()
            guarded(stopping.at_stop, _flush_at_stop)  # a server may have been imported since
        self._publisher = Publisher(
            Spans(found.get("traces")),
            self.id_field,
            metrics=Metrics(found.get("metrics")),
            events=Events(self._setups[-1].log_level, found.get("logs")),
            audits=_audits(self._setups),
            callbacks=_callbacks(self._setups),
            afterwards=self._afterwards,
        )
        return self._publisher

    def _afterwards(self, urgent: bool) -> None:
        if self._pooled and time.monotonic() >= self._waits_from:
            if not _send(self._outlets.values(), _callbacks(self._setups), POOL_WAIT_SECONDS):
                self._waits_from = time.monotonic() + POOL_PAUSE_SECONDS
        elif urgent:
            for outlet in self._outlets.values():
                outlet.hurry()


def outlets_in_use() -> list[Outlet]:
    return [outlet for setup in _open for outlet in setup.outlets]


def add(setup: Setup) -> None:
    global _displaced
    with lock:
        if not _open:
            _displaced = listeners.publisher
        _open.append(setup)
        guarded(stopping.at_stop, _flush_at_stop)
        _install()


def remove(setup: Setup) -> bool:
    """False if it had been removed already."""
    with lock:
        if setup not in _open:
            return False
        _open.remove(setup)
        _install()
        return True


def release(outlets: Iterable[Outlet]) -> None:
    """Closes those of `outlets` that no open handle shares."""
    with lock:
        for outlet in outlets:
            if outlet not in outlets_in_use():
                guarded(outlet.close)


def flush(setups: Sequence[Setup], timeout: float) -> bool:
    report_the_rest()
    outlets = {outlet for setup in setups for outlet in setup.outlets}
    in_time = _send(outlets, _callbacks(setups), timeout)
    if not in_time:
        guarded(logs.logger().warning, "sieveline.flush_timed_out", seconds=timeout)
    for setup in setups:
        if setup.audit is not None:
            setup.audit.flush()
    return in_time


def _send(outlets: Iterable[Outlet], callbacks: Sequence[Callback], timeout: float) -> bool:
    """Flushes all at once, so that one that is stuck does not use up the others' time."""
    deadline = time.monotonic() + timeout
    senders = [*outlets, *callbacks]
    started = [guarded(one.start_flush, timeout) for one in senders if hasattr(one, "start_flush")]
    return all(done.wait(max(deadline - time.monotonic(), 0)) for done in started if done)


def _install() -> None:
    logs.stderr_only = any(setup.log_to_stderr for setup in _open)
    if _open:
        combined = listeners.publisher = _Combined(tuple(_open))
        problems.listen(combined.publish_problem)
    else:
        listeners.publisher = _displaced
        problems.listen(None)


def audit_paths() -> list[Path]:
    """The logs that this process writes to."""
    with lock:
        return [audit.log.path for audit in _audits(_open)]


def _audits(setups: Sequence[Setup]) -> list[Audit]:
    """One log for each file, doing the most that any handle asked of it."""
    by_path: dict[Path, list[AuditSink]] = {}
    for setup in setups:
        if setup.audit is not None:
            by_path.setdefault(setup.audit.path, []).append(setup.audit)
    return [
        Audit(
            max(
                same, key=lambda log: (log.capture is True, bool(log.capture), not log.best_effort)
            ),
            required=not all(log.best_effort for log in same),
        )
        for same in by_path.values()
    ]


def _callbacks(setups: Sequence[Setup]) -> list[Callback]:
    given = [callback for setup in setups for callback in setup.callbacks]
    return [callback for at, callback in enumerate(given) if callback not in given[:at]]


def _flush_at_stop() -> None:
    deadline = time.monotonic() + EXIT_SECONDS
    guarded(flush, tuple(_open), EXIT_SECONDS)
    guarded(wait_for_tasks, deadline)


def _after_fork() -> None:
    global lock
    lock = threading.RLock()
    if _open:
        _install()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
