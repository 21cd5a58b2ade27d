"""A connection to a log file that survives threads, forks, other processes and rotation."""

import atexit
import os
import sqlite3
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from sieveline.audit.log import schema
from sieveline.audit.log.store import is_url
from sieveline.errors import AuditError

T = TypeVar("T")

PATIENCE_SECONDS = 30.0  # for which a writer waits for a lock
READER_PATIENCE_SECONDS = 10.0

# SQLite's own waits grow to 100 ms, and a writer that sleeps that long starves.
_BUSY_SECONDS = 0.003
_PAGE_BYTES = 8192
_SETTINGS = (
    "PRAGMA synchronous = FULL",
    "PRAGMA wal_autocheckpoint = 200",  # a journal that is reused syncs faster than one that grows
    "PRAGMA secure_delete = ON",
    "PRAGMA trusted_schema = OFF",
    f"PRAGMA journal_size_limit = {32 << 20}",
)


def log_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise AuditError(f"the audit log must be a path, not {type(path).__name__}")
    if is_url(os.fspath(path)):
        raise AuditError(
            "runs are written to a local file, not to a URL; give a path, and copy it to a "
            "cluster with AuditLog(path, ship_to=URL) or `sieveline audit ship --to URL`"
        )
    try:
        return Path(path).expanduser().resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise AuditError(f"the audit log's path cannot be used: {error}") from error


class Database:
    """Connects on first use, and again after a fork or when the path names another file."""

    def __init__(self, path: Path, *, creates: bool = False, key: bytes | None = None) -> None:
        self.path = path
        self.lock = threading.RLock()
        self.log = ""  # the identity of the log that is open
        self._creates = creates
        self._key = key  # for a log that has to be created
        self._files = (str(path), f"{path}-wal")
        self._inodes: list[tuple[int, int] | None] = []
        self._connection: sqlite3.Connection | None = None
        self._writes = creates
        with _registry_lock:
            _databases.add(self)

    def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Calls `work`, which must leave no statement running and may be called again."""
        return self._attempt(work, "opened" if self._creates else "read")

    def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Calls `work` in a transaction, which is on the disk when this returns."""

        def transaction(connection: sqlite3.Connection) -> T:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                return work(connection)

        with self.lock:
            if not self._writes:
                self.close()  # a reader's connection may be read-only
                self._writes = True
            return self._attempt(transaction, "written")

    @property
    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)

    def close(self) -> None:
        with self.lock:
            connection, self._connection = self._connection, None
            if connection is None:
                return
            if self._writes:
                # SQLite would leave the latest entries in the journal if the file was moved, or
                # if a reader is the last to close.
                is_moved = self._inodes != self._current_inodes()
                with suppress(sqlite3.Error):
                    connection.execute("PRAGMA busy_timeout = 2000")
                    mode = "TRUNCATE" if is_moved else "PASSIVE"
                    connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()
            connection.close()

    def _attempt(self, work: Callable[[sqlite3.Connection], T], verb: str) -> T:
        patience = PATIENCE_SECONDS if self._writes else READER_PATIENCE_SECONDS
        deadline = time.monotonic() + patience
        with self.lock:
            while True:
                try:
                    return work(self._connected())
                except (sqlite3.Error, OSError, AuditError) as error:
                    if not _is_busy(error) or time.monotonic() > deadline:
                        cause = getattr(error, "strerror", None) or error
                        message = f"the audit log {self.path} cannot be {verb}: {cause}"
                        raise AuditError(message) from error
                time.sleep(_BUSY_SECONDS / 10)

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None or self._inodes != self._current_inodes():
            self.close()
            self._connection = self._connect()
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        if self._creates and not self.path.exists():
            _create_private(self.path)
        if not self.path.is_file():
            raise AuditError("it is not a file" if self.path.exists() else "there is no such file")
        opened = _inode(self._files[0])
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?{self._access()}",
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            for setting in _SETTINGS:
                connection.execute(setting).fetchall()
            if self._creates and schema.is_blank(connection):
                self._initialise(connection)
            self.log = schema.identity(connection)
            if self._creates:  # a copy made with VACUUM INTO or a backup tool may not be in WAL
                connection.execute("PRAGMA journal_mode = WAL").fetchall()
                schema.identity(connection)  # the journal appears with the next read
        except BaseException:
            connection.close()
            raise
        self._inodes = [opened, _inode(self._files[1])]
        return connection

    def _initialise(self, connection: sqlite3.Connection) -> None:
        self.path.chmod(0o600)  # SQLite gives the -wal and -shm files the same mode
        connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if schema.is_blank(connection):
                schema.create(connection, self._key)

    def _access(self) -> str:
        if self._writes:
            if not self.is_writable:
                raise AuditError("this user may not write to it, or to its folder")
            return "mode=rw"
        if not os.access(self.path, os.R_OK):
            raise AuditError("this user may not read it; a log is private to its owner")
        if os.path.exists(self._files[1]):
            return "mode=ro"  # or closing would fold the journal that a crash left into the file
        # A read makes an empty journal, which only a connection that may write removes again.
        return "mode=rw" if self.is_writable else "immutable=1"

    def _current_inodes(self) -> list[tuple[int, int] | None]:
        return list(map(_inode, self._files))


def _inode(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _is_busy(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def _create_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if sys.platform == "win32":  # where an open file cannot be moved, so no journal is stale
        path.touch(0o600)
        return
    import fcntl

    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if not path.exists():
            # Writers of a log that was moved away may still share these.
            for suffix in ("-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            path.touch(0o600, exist_ok=False)
            os.fsync(folder)
    finally:
        os.close(folder)


# SQLite keeps its record of file locks per process. A child that inherits it believes in locks
# that it does not hold, even on a new connection. So no connection is open across a fork.
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_registry_lock = threading.RLock()
_held: list[Database] = []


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
