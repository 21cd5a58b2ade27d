"""A connection to a log file that survives threads, forks, other processes and rotation."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from sieveline.audit.log import connections, forks, locks, recovery, schema
from sieveline.audit.log.entry import DamagedLog
from sieveline.audit.log.sidecar import FileState, Sidecar, file_state, inode
from sieveline.audit.log.store import is_url
from sieveline.errors import AuditError

T = TypeVar("T")

PATIENCE_SECONDS = 30.0  # for which a writer waits for a lock
READER_PATIENCE_SECONDS = 10.0

_CLOSING_PATIENCE_SECONDS = 2.0
_ERASURE_PATIENCE_SECONDS = 3600.0
_WRITES_TO_A_FOLD = 64  # a journal that is reused syncs faster than one that grows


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
    """Connects on first use, and again after a fork or when the file is no longer the same.

    With `on_loss` it creates the log, and reports acknowledged entries that the file has lost.
    """

    def __init__(self, path: Path, on_loss: Callable[[str], object] | None = None) -> None:
        self.path = path
        self.lock = threading.RLock()
        self.log = ""  # the identity of the log that is open
        self._on_loss = on_loss
        self._creates = self._writes = on_loss is not None
        self._files = (str(path), f"{path}-wal")
        self._sidecar = Sidecar(path)
        self._erasure_lock = Path(f"{path}-erasing")
        self._is_erasing = False
        self._connection: sqlite3.Connection | None = None
        self._inodes: list[int | None] = []  # of the files that the connection has open
        self._state: FileState | None = None  # the log's, when it was last known to be in order
        self._unfolded_writes = 0
        forks.register(self)

    def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Calls `work`, which must leave no statement running and may be called again."""
        return self._attempt(lambda: work(self._connected()), "opened" if self._creates else "read")

    def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Calls `work` in a transaction, which is on the disk when this returns."""

        def transaction(connection: sqlite3.Connection) -> T:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                result = work(connection)
                head = schema.head(connection, self.log)
            self._sidecar.note_head(head)
            self._unfolded_writes += 1
            journal = file_state(self._files[1])
            is_long = journal is not None and journal.size > connections.JOURNAL_BYTES
            if is_long or self._unfolded_writes >= _WRITES_TO_A_FOLD:
                self._fold(connection, "PASSIVE")
            return result

        return self.exclusively(transaction)

    def exclusively(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Calls `work` while no other writer is at the log."""

        def locked() -> T:
            if self._connection is None or not self._sidecar.is_in_place:
                self._connected()  # it makes the folder, or says what is wrong with the path
            with self._sidecar.locked():
                return work(self._connected())

        with self.lock:
            if not self._writes:
                self.close()  # a reader's connection may be read-only
                self._writes = True
            return self._attempt(locked, "written")

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """Rewriting a large log takes minutes, so in this block other writers wait for longer."""
        with locks.try_lock(self._erasure_lock) as self._is_erasing:
            try:
                yield
            finally:
                if self._is_erasing:
                    self._erasure_lock.unlink(missing_ok=True)
                self._is_erasing = False

    def fold(self, *, empty_journal: bool = False) -> bool:
        """Makes the file whole without its journal. False if a reader is in the way."""
        mode = "TRUNCATE" if empty_journal else "PASSIVE"
        return self.exclusively(lambda connection: self._fold(connection, mode))

    def tidy(self) -> None:
        """Folds what this writer has added, if that is quickly done. The process may end next."""

        def locked() -> None:
            with self._sidecar.locked():
                self._fold(self._connected(), "PASSIVE")

        if self._unfolded_writes and self.lock.acquire(timeout=_CLOSING_PATIENCE_SECONDS):
            with suppress(AuditError):
                # A signal's handler can get here in the middle of this thread's own write.
                if self._connection is not None and not self._connection.in_transaction:
                    self._attempt(locked, "written", _CLOSING_PATIENCE_SECONDS)
            self.lock.release()

    @property
    def is_writable(self) -> bool:
        return connections.is_writable(self.path)

    def close(self) -> None:
        def locked() -> None:
            with self._sidecar.locked():
                self._disconnect_writer()

        with self.lock:
            if self._writes and self._connection is not None:
                with suppress(AuditError):
                    self._attempt(locked, "closed", _CLOSING_PATIENCE_SECONDS)
            self._disconnect()
            self._sidecar.close()

    def _attempt(self, work: Callable[[], T], verb: str, patience: float | None = None) -> T:
        outlasts_erasure = patience is None and not self._is_erasing
        patience = patience or (PATIENCE_SECONDS if self._writes else READER_PATIENCE_SECONDS)
        start = time.monotonic()
        deadline = start + patience
        with self.lock:
            while True:
                try:
                    return work()
                except (sqlite3.Error, OSError, AuditError) as error:
                    now = time.monotonic()
                    may_wait = outlasts_erasure and now < start + _ERASURE_PATIENCE_SECONDS
                    if now > deadline and may_wait and locks.is_held(self._erasure_lock):
                        deadline = now + patience
                    if not connections.is_busy(error) or now > deadline:
                        kind = DamagedLog if connections.is_damage(error) else AuditError
                        cause = connections.cause_of(error)
                        message = f"the audit log {self.path} cannot be {verb}: {cause}"
                        raise kind(message) from error
                time.sleep(connections.BUSY_SECONDS / 10)

    def _connected(self) -> sqlite3.Connection:
        connection = self._connection
        is_unchanged = self._state == file_state(self._files[0])
        if connection is not None and is_unchanged and self._inodes[1] == inode(self._files[1]):
            return connection
        if not self._writes:
            self._disconnect()
            return self._connect()
        if self._creates:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.exists():
            connections.access(self.path, writes=True)
        with self._sidecar.locked():
            return self._reconnected_writer()

    def _reconnected_writer(self) -> sqlite3.Connection:
        state = file_state(self.path)
        if self._connection and self._has_its_files() and state == self._sidecar.read().file:
            self._state = state  # another writer has folded the journal
            self._report_loss()
            return self._connection
        self._disconnect_writer()
        self._settle()
        if self._creates and not self.path.exists():
            connections.create_private(self.path)
        connection = self._connect()
        self._fold(connection, "PASSIVE")
        return connection

    def _disconnect_writer(self) -> None:
        connection = self._connection
        if connection is None:
            return
        if file_state(self.path) != self._sidecar.read().file:
            self._settle()  # first, or closing would fold the journal into a different file
        if self._has_its_files():
            self._fold(connection, "PASSIVE")
        else:
            with suppress(sqlite3.Error):  # SQLite leaves a file that was moved as it is
                connection.execute("PRAGMA busy_timeout = 2000")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        was_in_order = file_state(self.path) == self._sidecar.read().file
        self._disconnect()
        if was_in_order:
            self._sidecar.write(self._sidecar.read()._replace(file=file_state(self.path)))

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def _settle(self) -> None:
        self._sidecar.write(recovery.settle(self.path, self._sidecar.read()))
        self._report_loss()

    def _report_loss(self) -> None:
        """Left to a process that writes runs, since that is the one with alerts set up."""
        notes = self._sidecar.read()
        if notes.loss and self._on_loss:
            self._on_loss(notes.loss)
            self._sidecar.write(notes._replace(loss=None))

    def _fold(self, connection: sqlite3.Connection, mode: str) -> bool:
        """Copies the journal's pages into the file, and notes the state that this leaves it in."""
        notes = self._sidecar.read()
        self._unfolded_writes = 0
        if file_state(self.path) not in (self._state, notes.file):
            return False
        is_folded = is_overwritten = False
        with suppress(sqlite3.Error):  # such as a full disk; the journal still has everything
            [(is_busy, frames, folded)] = connection.execute(f"PRAGMA wal_checkpoint({mode})")
            is_folded = not is_busy and frames == folded
        state = file_state(self.path)
        with suppress(sqlite3.Error):
            if is_folded:
                head = schema.head(connection, self.log)
                is_overwritten = not recovery.is_whole_without_journal(
                    self.path, head, notes.folded
                )
                notes = notes._replace(folded=head)
        if self._has_its_files() and not is_overwritten:
            self._state = state
            self._sidecar.write(notes._replace(file=state))
        return is_folded

    def _connect(self) -> sqlite3.Connection:
        opened = file_state(self.path)
        connection, self.log = connections.connect(
            self.path, writes=self._writes, creates=self._creates
        )
        self._state = file_state(self.path) if self._creates else opened
        self._inodes = [opened and opened.inode, inode(self._files[1])]
        self._connection = connection
        return connection

    def _has_its_files(self) -> bool:
        return self._inodes == list(map(inode, self._files))
