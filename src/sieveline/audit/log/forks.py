"""Closes every log before a fork, and at exit.

SQLite keeps its record of file locks per process. A child that inherits it believes in locks
that it does not hold, even on a new connection. So no connection is open across a fork.
"""

import atexit
import os
import sys
import threading
import weakref
from typing import Protocol


class _Closable(Protocol):
    lock: threading.RLock

    def close(self) -> None: ...


_databases: weakref.WeakSet[_Closable] = weakref.WeakSet()
_registry_lock = threading.RLock()
_held: list[_Closable] = []


def register(database: _Closable) -> None:
    with _registry_lock:
        _databases.add(database)


def _before_fork() -> None:
    _registry_lock.acquire()
    for database in list(_databases):
        database.lock.acquire()
        _held.append(database)
        database.close()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _registry_lock.release()


@atexit.register
def _close_all() -> None:
    with _registry_lock:
        for database in list(_databases):
            database.close()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
