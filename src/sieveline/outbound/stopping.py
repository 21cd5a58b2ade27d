"""Runs the last flushes, in each of the ways that a process can stop."""

import atexit
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

_SIGTERM_SECONDS = 8.0  # container runtimes kill after 10

_flushes: dict[Callable[[], object], None] = {}
_watched_pid: int | None = None
_skip_until = 0.0


def at_stop(flush: Callable[[], object]) -> None:
    """Call it again in a forked child. `flush` must not raise, and may be called twice."""
    global _watched_pid
    _flushes[flush] = None
    _watch_uvicorn()
    if _watched_pid == os.getpid():
        return
    _watched_pid = os.getpid()
    if worker_name():  # such a worker skips `atexit`, but runs these finalizers
        from multiprocessing.util import Finalize

        Finalize(None, _flush, exitpriority=0)
    is_unhandled = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if is_unhandled and threading.current_thread() is threading.main_thread() and not is_pooled():
        signal.signal(signal.SIGTERM, _on_sigterm)


def worker_name() -> str:
    """This process's name, if `multiprocessing` started it."""
    module = sys.modules.get("multiprocessing")
    if module is None or module.current_process().name == "MainProcess":
        return ""
    return str(module.current_process().name)


def is_pooled() -> bool:
    """`with Pool()` ends its workers with a signal as soon as it has their results."""
    return "PoolWorker" in worker_name()


@atexit.register
def _flush() -> None:
    global _skip_until
    began = time.monotonic()
    if began < _skip_until:
        return
    for flush in list(_flushes):
        flush()
    if time.monotonic() - began > 2:  # one stop can come here twice, and an outage delays it once
        _skip_until = time.monotonic() + 1


def _on_sigterm(number: int, _frame: object) -> None:
    if signal.getsignal(number) is not _on_sigterm:
        return  # a later handler passed it on, and the stop is that one's business
    signal.signal(number, signal.SIG_DFL)
    # In a thread, since the interrupted code may hold a lock that a flush needs.
    flusher = threading.Thread(target=_flush, daemon=True)
    flusher.start()
    flusher.join(_SIGTERM_SECONDS)
    signal.raise_signal(number)


def _watch_uvicorn() -> None:
    """After its shutdown, uvicorn ends the process by a signal. It offers no hook before that."""
    server: Any = getattr(sys.modules.get("uvicorn"), "Server", None)
    if server is None or hasattr(server.shutdown, "flushes_sieveline"):
        return
    import asyncio

    usual = server.shutdown

    @functools.wraps(usual)
    async def shutdown(*args: Any, **kwargs: Any) -> None:
        try:
            await usual(*args, **kwargs)
        finally:
            await asyncio.to_thread(_flush)

    server.shutdown = shutdown
    server.shutdown.flushes_sieveline = True


def _leave_sigterm_to_the_parent() -> None:
    if signal.getsignal(signal.SIGTERM) is _on_sigterm:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_sigterm_to_the_parent)
