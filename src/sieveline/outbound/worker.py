"""A thread for sending, so that a call never waits for a receiver."""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import NamedTuple


class Progress(NamedTuple):
    is_done: bool  # nothing is left that a flush should wait for
    pause: float = math.inf  # seconds until the next turn


class Worker:
    """Calls `work` whenever a turn is due. It is told whether a flush waits, and must not raise.

    The thread ends when no turn is due. A forked child starts with none, and calls `after_fork`.
    """

    def __init__(
        self, work: Callable[[bool], Progress], after_fork: Callable[[], object] | None = None
    ) -> None:
        self._work = work
        self._after_fork = after_fork
        self._last_act: Callable[[], object] | None = None
        self._reset()
        _workers.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._due = math.inf
        self._flushes: dict[threading.Event, float] = {}  # each with its deadline
        self._has_thread = False

    def wake(self, delay: float = 0.0) -> None:
        """Asks for a turn within `delay` seconds."""
        due = time.monotonic() + delay
        if due >= self._due:
            return
        with self._changed:
            if not self._has_thread:
                threading.Thread(target=self._run, name="sieveline", daemon=True).start()
                self._has_thread = True
            self._due = min(due, self._due)
            self._changed.notify()

    def start_flush(self, timeout: float) -> threading.Event:
        """The event is set once a turn that began after this call is done."""
        done = threading.Event()
        with self._changed:
            self._flushes[done] = time.monotonic() + timeout
            self.wake()
        return done

    def stop(self, last_act: Callable[[], object]) -> None:
        """Ends the thread with `last_act`, after any turn that is due."""
        with self._changed:
            self._last_act = last_act
            self.wake(1.0)
            self._changed.notify()

    def _run(self) -> None:
        while (flushes := self._next_turn()) is not None:
            progress = self._work(bool(flushes))
            with self._changed:
                now = time.monotonic()
                self._due = min(self._due, now + progress.pause)
                for done in flushes:
                    if progress.is_done:
                        done.set()
                    if progress.is_done or self._flushes[done] < now:
                        del self._flushes[done]
        if self._last_act:
            self._last_act()

    def _next_turn(self) -> list[threading.Event] | None:
        with self._changed:
            while (wait := self._due - time.monotonic()) > 0:
                if wait == math.inf or self._last_act:
                    self._has_thread = False
                    return None
                self._changed.wait(min(wait, threading.TIMEOUT_MAX))
            self._due = math.inf
            return list(self._flushes)


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


def _leave_work_to_the_parent() -> None:
    for worker in _workers:
        worker._reset()
        if worker._after_fork:
            worker._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_work_to_the_parent)
