"""Work for sieveline's own providers that can wait a second, so that no call waits for it."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from sieveline.outbound.worker import Progress, Worker
from sieveline.telemetry.guard import guarded

MOST_WAITING = 16  # past this the caller does the work, which bounds the runs held in memory
SECONDS = 1.0


class Backlog:
    def __init__(self) -> None:
        self._waiting: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._lock = threading.RLock()
        self._worker = Worker(self._work)
        self._worker.wake(SECONDS)  # on a timer, since waking a thread would cost each call more

    def add(self, work: Callable[..., object], *arguments: Any) -> None:
        self._waiting.append((work, arguments))
        if len(self._waiting) >= MOST_WAITING:
            self.drain()

    def drain(self) -> None:
        with self._lock:
            while self._waiting:
                work, arguments = self._waiting.popleft()
                guarded(work, *arguments)

    def close(self) -> None:
        self.drain()
        self._worker.stop(lambda: None)

    def _work(self, _is_flushing: bool) -> Progress:
        self.drain()
        return Progress(True, SECONDS)
