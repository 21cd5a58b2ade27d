"""Opens a log file with SQLite, and reads SQLite's errors."""

import os
import sqlite3
import sys
from pathlib import Path

from sieveline.audit.log import schema
from sieveline.errors import AuditError

# SQLite's own waits grow to 100 ms, and a writer that sleeps that long starves.
BUSY_SECONDS = 0.003
JOURNAL_BYTES = 8 << 20

_PAGE_BYTES = 8192
_SETTINGS = (
    "PRAGMA synchronous = FULL",
    "PRAGMA fullfsync = ON",  # on macOS a plain fsync leaves the data in the drive's cache
    # Writers checkpoint in their turn. Before 3.51.3, SQLite can lose a commit that races one.
    "PRAGMA wal_autocheckpoint = 0",
    "PRAGMA secure_delete = ON",
    "PRAGMA trusted_schema = OFF",
    f"PRAGMA journal_size_limit = {JOURNAL_BYTES}",
)


def connect(path: Path, *, writes: bool, creates: bool) -> tuple[sqlite3.Connection, str]:
    """A connection, and the identity of the log. `creates` makes a log of a blank file."""
    connection = sqlite3.connect(
        f"{path.as_uri()}?{access(path, writes)}",
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    try:
        for setting in _SETTINGS:
            connection.execute(setting).fetchall()
        if creates:
            _prepare(path, connection)
        return connection, schema.identity(connection)
    except BaseException:
        connection.close()
        raise


def access(path: Path, writes: bool) -> str:
    """How the file must be opened, or an error that says why it cannot be."""
    if not path.is_file():
        raise AuditError("it is not a file" if path.exists() else "there is no such file")
    if writes:
        if not is_writable(path):
            raise AuditError("this user may not write to it, or to its folder")
        return "mode=rw"
    if not os.access(path, os.R_OK):
        raise AuditError("this user may not read it; a log is private to its owner")
    if os.path.exists(f"{path}-wal"):
        return "mode=ro"  # or closing would fold the journal that a crash left into the file
    # A read makes an empty journal, which only a connection that may write removes again.
    return "mode=rw" if is_writable(path) else "immutable=1"


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def is_damage(error: Exception) -> bool:
    """Whether SQLite failed over what a file holds."""
    if not isinstance(error, sqlite3.DatabaseError):
        return False
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _prepare(path: Path, connection: sqlite3.Connection) -> None:
    if schema.is_blank(connection):
        path.chmod(0o600)  # SQLite gives the -wal and -shm files the same mode
        connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if schema.is_blank(connection):
                schema.create(connection)
    schema.identity(connection)  # another program's file is left as it is
    # A copy that was made with VACUUM INTO or a backup tool may not be in WAL mode.
    connection.execute("PRAGMA journal_mode = WAL").fetchall()


def is_busy(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_locked = code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
    return is_locked or isinstance(error, BlockingIOError)


def cause_of(error: Exception) -> object:
    if isinstance(error, BlockingIOError):
        return "another writer keeps it locked"
    return getattr(error, "strerror", None) or error


def create_private(path: Path) -> None:
    path.touch(0o600)
    if sys.platform != "win32":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
