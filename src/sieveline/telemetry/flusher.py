"""A thread that flushes one provider, because the SDK's own flush ignores its time limit."""

import math
import threading
import time
from collections.abc import Callable

from sieveline.telemetry.guard import guarded

URGENT_GAP = 1.0  # seconds between flushes that a stream of hits can cause


class Flusher:
    """It starts at once, since no thread can be started while the interpreter exits."""

    def __init__(self, flush: Callable[[], object], interval: float | None = None) -> None:
        self._flush = flush
        self._interval = interval or math.inf
        self._changed = threading.Condition()
        self._due = time.monotonic() + self._interval
        self._last_urgent = -math.inf
        self._done = threading.Event()  # set when the next flush has ended
        self._last_act: Callable[[], object] | None = None
        threading.Thread(target=self._work, name="sieveline-flush", daemon=True).start()

    def soon(self) -> None:
        with self._changed:
            due = max(time.monotonic(), self._last_urgent + URGENT_GAP)
            if due < self._due:
                self._due = self._last_urgent = due
                self._changed.notify()

    def now(self) -> threading.Event:
        with self._changed:
            self._due = -math.inf
            self._changed.notify()
            return self._done

    def stop(self, last_act: Callable[[], object] | None) -> None:
        """Ends the thread, after any flush that has been asked for."""
        with self._changed:
            self._last_act = last_act or (lambda: None)
            self._changed.notify()

    def _work(self) -> None:
        while done := self._next_turn():
            guarded(self._flush)
            done.set()
        self._done.set()
        if self._last_act:
            guarded(self._last_act)

    def _next_turn(self) -> threading.Event | None:
        with self._changed:
            while (wait := self._due - time.monotonic()) > 0:
                if self._last_act:
                    return None
                self._changed.wait(min(wait, threading.TIMEOUT_MAX))
            self._due = time.monotonic() + self._interval
            done, self._done = self._done, threading.Event()
            return done
