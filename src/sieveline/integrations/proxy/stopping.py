"""Makes sure that a signal ends the proxy, whatever its peers and its audit log do."""

import os
import signal
import threading
from collections.abc import Callable

STOP_SECONDS = 8.0  # under the ten that a container gets


def on_stop_signal(stop: Callable[[int], object]) -> None:
    """Calls `stop` with the signal's number. If that leads to no exit in time, exits anyway."""

    def handle(number: int, _frame: object) -> None:
        exit_within(STOP_SECONDS, 128 + number)
        stop(number)

    for name in "SIGINT", "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)
        if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
            signal.signal(number, handle)  # `nohup` is respected


def exit_within(seconds: float, status: int) -> None:
    """Python's own exit waits for threads, and one may be writing to a pipe that nobody reads."""
    timer = threading.Timer(seconds, os._exit, [status])
    timer.daemon = True
    timer.start()
