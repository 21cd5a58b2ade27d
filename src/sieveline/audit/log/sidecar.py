"""The small file beside a log. Writers take turns by it, and note in it how they left the log."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from sieveline.audit.log.chain import Checkpoint
from sieveline.errors import AuditError

if sys.platform != "win32":
    import fcntl

SUFFIX = "-head"

_HEAD_BYTES, _ALL_BYTES = 128, 4096  # fixed, so that a note needs no room on a full disk
_NO_LINKS = getattr(os, "O_NOFOLLOW", 0)  # it is written to, and given away


class FileState(NamedTuple):
    inode: int
    size: int
    modified_ns: int


class Notes(NamedTuple):
    head: Checkpoint | None = None  # of the last entry that was acknowledged
    file: FileState | None = None  # of the log, when a writer last changed it
    folded: Checkpoint | None = None  # of the last entry that the log holds without its journal
    loss: str | None = None  # what has yet to be alerted


def file_state(path: str | Path) -> FileState | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return FileState(status.st_ino, status.st_size, status.st_mtime_ns)


def inode(path: str | Path) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def copy_permissions(source: Path, target: str | Path) -> None:
    """As SQLite does for its journal, so that a command run by root shuts no writer out."""
    with suppress(OSError):
        status = source.stat()
        if status.st_size:  # a blank file has yet to be made private
            os.chmod(target, status.st_mode & 0o777)
        if sys.platform != "win32":
            os.chown(target, status.st_uid, status.st_gid)


class Sidecar:
    """It is not synced: after a power cut it is behind the log, which is harmless."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._path = f"{log}{SUFFIX}"
        self._file: IO[bytes] | None = None
        self._inode: int | None = None
        self._is_locked = False
        self._notes = Notes()  # they stand in if the file is deleted

    @property
    def is_in_place(self) -> bool:
        return self._file is not None and inode(self._path) == self._inode

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Raises `BlockingIOError` while another writer has the lock."""
        if self._is_locked:
            yield
            return
        file = self._opened()
        if sys.platform != "win32":  # where SQLite's own locks must do
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._is_locked = True
        try:
            yield
        finally:
            self._is_locked = False
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_UN)

    def read(self) -> Notes:
        assert self._file is not None
        self._file.seek(0)
        data = self._file.read(_ALL_BYTES)
        with suppress(ValueError, TypeError, AuditError):
            file, folded, loss = json.loads(data[_HEAD_BYTES:])
            head = _checkpoint(data[:_HEAD_BYTES].decode().strip())
            self._notes = Notes(head, file and FileState(*file), _checkpoint(folded), loss)
        return self._notes

    def write(self, notes: Notes) -> None:
        self._notes = notes
        rest = json.dumps([notes.file, str(notes.folded or ""), notes.loss]).encode()
        self._overwrite((_head_line(notes.head) + rest).ljust(_ALL_BYTES))

    def note_head(self, head: Checkpoint) -> None:
        self._notes = Notes(head, *self._notes[1:])
        self._overwrite(_head_line(head))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _opened(self) -> IO[bytes]:
        if self._file is None or not self.is_in_place:
            self.close()
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | _NO_LINKS, 0o600)
            self._file = os.fdopen(descriptor, "r+b", buffering=0)
            self._inode = os.fstat(descriptor).st_ino
            copy_permissions(self._log, self._path)
        return self._file

    def _overwrite(self, data: bytes) -> None:
        assert self._file is not None
        with suppress(OSError):  # the entry is safe, so this must not fail its call
            self._file.seek(0)
            self._file.write(data)


def _head_line(head: Checkpoint | None) -> bytes:
    return str(head or "").encode()[: _HEAD_BYTES - 1].ljust(_HEAD_BYTES - 1) + b"\n"


def _checkpoint(text: str) -> Checkpoint | None:
    return Checkpoint.parse(text) if text else None
