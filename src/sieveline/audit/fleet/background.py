"""Ships a log from a thread of its own, so that a call never waits for the cluster."""

import math
import os
import time
from contextlib import suppress

from sieveline.audit.fleet.shipper import Shipper
from sieveline.errors import AuditError
from sieveline.outbound.retry import retry_delay
from sieveline.outbound.worker import Progress, Worker
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger

FLUSH_SECONDS = 5.0
GATHER_SECONDS = 1.0  # between passes, so that one request carries many runs
IDLE_SECONDS = 5.0  # between looks for what other processes wrote and left behind
REMINDER_SECONDS = 60.0  # between log lines about one outage

_HURRIED_SECONDS = 0.1
_REPEAT_FLUSH_SECONDS = 0.5


class BackgroundShipper:
    """Failures are logged and retried. Whatever is not shipped stays in the log file."""

    def __init__(self, path: str | os.PathLike[str], url: str) -> None:
        self._path, self._url = path, url
        self._reset()
        self._shipper: Shipper | None = self._new_shipper()
        with suppress(AuditError):  # the thread will say so, and try again
            self._shipper.enrol()
        logger()  # imports now, since a fork in the middle of the thread's import would break it
        self._worker = Worker(self._work, after_fork=self._reset)
        self._is_closed = False
        self.wake(0.0)

    def _reset(self) -> None:
        self._shipper = None
        self._failures = 0
        self._reminded = self._gave_up = -math.inf

    def wake(self, delay: float = GATHER_SECONDS) -> None:
        """Says that there is a new entry."""
        if not (self._is_closed or self._failures):
            guarded(self._worker.wake, delay)

    def flush(self, timeout: float | None = None) -> bool:
        """Whether all that the log holds now was shipped within `timeout` seconds."""
        if timeout is None:
            # A handle flushes and then its log closes, and an outage should delay them only once.
            is_repeat = time.monotonic() - self._gave_up < 2 * FLUSH_SECONDS
            timeout = _REPEAT_FLUSH_SECONDS if is_repeat else FLUSH_SECONDS
        if self._is_closed:
            return False
        done = guarded(self._worker.start_flush, timeout)
        if done is None:
            return False
        is_done = done.wait(timeout)
        if is_done:
            self._gave_up = -math.inf
        else:
            self._gave_up = time.monotonic()
            self._log("warning", "sieveline.ship_incomplete", seconds=timeout)
        return is_done

    def close(self) -> None:
        self.flush()
        self._is_closed = True
        guarded(self._worker.stop, self._close_shipper)

    def _close_shipper(self) -> None:
        if self._shipper:
            self._shipper.close()

    def _new_shipper(self) -> Shipper:
        return Shipper(
            self._path,
            self._url,
            lambda text: self._log("error", "sieveline.audit_tampering", fault=text),
        )

    def _work(self, is_flushing: bool) -> Progress:
        if self._is_closed:
            return Progress(False)
        try:
            self._shipper = self._shipper or self._new_shipper()
            is_done = not self._shipper.is_behind or self._shipper.ship()
        except Exception as error:
            self._failures += 1
            if self._failures > 1 and time.monotonic() - self._reminded >= REMINDER_SECONDS:
                self._reminded = time.monotonic()
                cause = str(error) if isinstance(error, AuditError) else type(error).__name__
                self._log("warning", "sieveline.ship_failed", error=cause, attempts=self._failures)
            return Progress(False, retry_delay(2 if is_flushing else self._failures))
        self._failures = 0
        if is_done:
            return Progress(True, IDLE_SECONDS)
        if is_flushing:
            return Progress(False, _HURRIED_SECONDS)
        return Progress(False, GATHER_SECONDS)

    def _log(self, level: str, event: str, **facts: object) -> None:
        guarded(lambda: getattr(logger(), level)(event, audit=str(self._path), **facts))
