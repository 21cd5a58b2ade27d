"""Ships a log from a thread of its own, so that a call never waits for the cluster."""

import atexit
import math
import os
import sys
import threading
import time
from contextlib import suppress

from sieveline.audit.fleet.shipper import Shipper, retry_delay
from sieveline.errors import AuditError
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger

FLUSH_SECONDS = 5.0
GATHER_SECONDS = 1.0  # between passes, so that one request carries many runs
IDLE_SECONDS = 5.0  # between looks for what other processes wrote and left behind
REMINDER_SECONDS = 60.0  # between log lines about one outage

_HURRIED_SECONDS = 0.05
_REPEAT_FLUSH_SECONDS = 0.5


class BackgroundShipper:
    """Failures are logged and retried. Whatever is not shipped stays in the log file."""

    def __init__(self, path: str | os.PathLike[str], url: str) -> None:
        self._path, self._url = path, url
        self._is_closed = False
        self._reset()
        shipper = self._new_shipper()
        with suppress(AuditError):  # the thread will say so, and try again
            shipper.enrol()
        logger()  # imports now, since a fork in the middle of the thread's import would break it
        self._start(shipper)
        _open.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._has_thread = self._is_woken = False
        self._asked = self._served = 0  # flushes
        self._hurry_until = self._gave_up = -math.inf

    def wake(self) -> None:
        """Says that there is a new entry."""
        if not self._is_woken:
            with self._changed:
                self._is_woken = True
                self._changed.notify_all()
                self._ensure_thread()

    def flush(self, timeout: float | None = None) -> bool:
        """Whether all that the log holds now was shipped within `timeout` seconds."""
        with self._changed:
            if timeout is None:
                # Several hooks flush at exit, and an outage should delay it only once.
                is_repeat = time.monotonic() - self._gave_up < 2 * FLUSH_SECONDS
                timeout = _REPEAT_FLUSH_SECONDS if is_repeat else FLUSH_SECONDS
            if self._is_closed or not self._ensure_thread():
                return False
            mine = self._asked = self._asked + 1
            self._hurry_until = max(self._hurry_until, time.monotonic() + timeout)
            self._changed.notify_all()
            is_done = self._changed.wait_for(lambda: self._served >= mine, timeout)
            self._gave_up = -math.inf if is_done else time.monotonic()
        if not is_done:
            self._log("warning", "sieveline.ship_incomplete", seconds=timeout)
        return is_done

    def close(self) -> None:
        self._last_flush()
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        _open.discard(self)

    def _new_shipper(self) -> Shipper:
        return Shipper(
            self._path,
            self._url,
            lambda text: self._log("error", "sieveline.audit_tampering", fault=text),
        )

    def _ensure_thread(self) -> bool:
        """A forked child starts without one."""
        if not self._has_thread and not self._is_closed:
            guarded(self._start, None)
        return self._has_thread

    def _start(self, shipper: Shipper | None) -> None:
        threading.Thread(
            target=self._work, args=(shipper,), name="sieveline-ship", daemon=True
        ).start()
        self._has_thread = True
        # A forked `multiprocessing` worker skips `atexit`, but runs these finalizers.
        if (pools := sys.modules.get("multiprocessing.process")) and pools.parent_process():
            from multiprocessing.util import Finalize

            Finalize(None, self._last_flush, exitpriority=0)

    def _last_flush(self) -> None:
        if self._has_thread:
            self.flush()

    def _work(self, shipper: Shipper | None) -> None:
        failures, reminded, pause, is_behind = 0, -math.inf, 0.0, True
        served = 0
        while (asked := self._next_turn(pause, served, failures, is_behind)) is not None:
            served = asked
            try:
                shipper = shipper or self._new_shipper()
                is_behind = shipper.is_behind and not shipper.ship()
            except Exception as error:
                failures, is_behind = failures + 1, True
                if failures > 1 and time.monotonic() - reminded >= REMINDER_SECONDS:
                    reminded = time.monotonic()
                    cause = str(error) if isinstance(error, AuditError) else type(error).__name__
                    self._log("warning", "sieveline.ship_failed", error=cause, attempts=failures)
            else:
                failures = 0
            pause = retry_delay(failures) if failures else GATHER_SECONDS
            if not is_behind:
                with self._changed:
                    self._served = asked
                    self._changed.notify_all()
        if shipper:
            shipper.close()

    def _next_turn(self, pause: float, seen: int, failures: int, is_behind: bool) -> int | None:
        """Waits for a pass to fall due, and returns the last flush that it serves."""
        began = time.monotonic()
        with self._changed:
            while not self._is_closed:
                wait = pause if is_behind or self._is_woken else IDLE_SECONDS
                if self._asked > seen:
                    wait = 0.0
                elif self._served < self._asked and time.monotonic() < self._hurry_until:
                    wait = min(wait, _HURRIED_SECONDS * (10 if failures else 1))
                if (left := began + wait - time.monotonic()) <= 0:
                    self._is_woken = False
                    return self._asked
                self._changed.wait(left)
        return None

    def _log(self, level: str, event: str, **facts: object) -> None:
        guarded(lambda: getattr(logger(), level)(event, audit=str(self._path), **facts))


_open: set[BackgroundShipper] = set()


@atexit.register
def _flush_at_exit() -> None:
    deadline = time.monotonic() + FLUSH_SECONDS
    for shipper in list(_open):
        if time.monotonic() < deadline:
            shipper._last_flush()


def _after_fork() -> None:
    for shipper in _open:
        shipper._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
