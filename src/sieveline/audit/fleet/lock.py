"""Lets one of the processes that share a log ship it at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sieveline.errors import AuditError

_held: set[int] = set()


@contextmanager
def try_lock(lock_file: Path) -> Iterator[bool]:
    """Whether the caller got the lock. It never waits, and the lock ends with its process."""
    if sys.platform == "win32":  # shipping twice is wasteful, not wrong
        yield True
        return
    import fcntl

    try:
        descriptor = os.open(lock_file, os.O_RDONLY | os.O_CREAT, 0o644)
    except OSError as error:
        raise AuditError(f"the lock file {lock_file} cannot be opened: {error.strerror}") from None
    _held.add(descriptor)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_mine = True
        except BlockingIOError:
            is_mine = False
        yield is_mine
    finally:
        if descriptor in _held:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            _held.remove(descriptor)
            os.close(descriptor)


def _leave_locks_to_the_parent() -> None:
    """A child's copy of the descriptor would keep the lock after the parent was killed."""
    while _held:
        os.close(_held.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_locks_to_the_parent)
