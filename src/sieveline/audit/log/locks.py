"""Lock files, by which a process tells the others that it is shipping or erasing."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sieveline.errors import AuditError

_held: set[int] = set()


@contextmanager
def try_lock(lock_file: Path) -> Iterator[bool]:
    """Whether the caller got the lock. It never waits, and the lock ends with its process."""
    if sys.platform == "win32":  # no entry depends on these locks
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


def is_held(lock_file: Path) -> bool:
    if lock_file.exists():
        with suppress(AuditError), try_lock(lock_file) as is_free:
            return not is_free
    return False


def _leave_locks_to_the_parent() -> None:
    """A child's copy of the descriptor would keep the lock after the parent was killed."""
    while _held:
        os.close(_held.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_locks_to_the_parent)
