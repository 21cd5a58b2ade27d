"""What to do when a log file was moved, deleted or overwritten apart from its journal.

The latest entries are in the journal, which SQLite finds by the file's name. So it would apply
a journal to whatever file has taken that name, or delete it. All of this runs under the
writers' lock.
"""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sieveline.audit.log import schema
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.connections import is_damage, is_writable
from sieveline.audit.log.sidecar import FileState, Notes, copy_permissions, file_state
from sieveline.errors import AuditError

KEPT_INFIX = "-kept-"  # in the name of what could not be put back in its place

_ENTRIES_IN_A_PAGE = 50  # more than there can be
_STILL_SECONDS = 0.05


def settle(path: Path, notes: Notes) -> Notes:
    """Leaves `path` with a journal that is its own, or none, and notes any entries it lacks."""
    is_known = notes.file is not None or not path.exists()
    is_changed = not path.exists() or file_state(path) != notes.file
    moved_to = kept = None
    if is_known and is_changed and _journal(path).exists():
        _wait_until_still(path)
        if _fits_its_journal(path, notes):
            _part_from_earlier_writers(path, notes)
        else:
            moved_to = _earlier_file(path, notes)
            kept = _rehome_journal(path, moved_to)
            _renew(path, notes)
    if kept is None and _holds(path, notes.head):
        return notes._replace(file=file_state(path))
    moved_to = moved_to or _earlier_file(path, notes)
    is_safe = kept is None and moved_to is not None and _holds(moved_to, notes.head)
    loss = notes.loss if is_safe else _describe_loss(path, notes, kept)
    return Notes(file=file_state(path), loss=loss)


def is_whole_without_journal(path: Path, head: Checkpoint, folded: Checkpoint | None) -> bool:
    """False if the file was overwritten while its journal was being folded into it."""
    with _if_readable(), _opened(path, "immutable=1") as connection:
        return _has_no_gap(connection, head, folded)
    return False


def file_of_log(log: str, near: Path) -> Path | None:
    """The file in that folder, or one below, that has the most of a log that was moved."""
    heads = ((_head_alone(other), other) for other in _files_near(near))
    found = [(head.seq, other) for head, other in heads if head and head.log == log]
    return max(found)[1] if found else None


def _describe_loss(path: Path, notes: Notes, kept: Path | None) -> str:
    what = "replaced or cut short" if path.exists() else "deleted or moved away"
    text = f"the file was {what}"
    if notes.head:
        text += f", and does not hold the entries up to {notes.head}"
    if kept:
        text += f"; the latest are in {kept.name}: put that beside the earlier file as NAME-wal"
    return text


def _wait_until_still(path: Path) -> None:
    """A copy may still be under way."""
    earlier, state = None, file_state(path)
    while state != earlier:
        time.sleep(_STILL_SECONDS)
        earlier, state = state, file_state(path)


def _fits_its_journal(path: Path, notes: Notes) -> bool:
    if not _size(path):  # SQLite would delete the journal of an empty file
        return False
    with _if_readable(), _opened(path, "mode=ro") as connection:
        head = notes.head or notes.folded
        has_every_entry = head is None or _has_no_gap(connection, head, notes.folded)
        return has_every_entry and _is_sound(connection)
    return False


def _part_from_earlier_writers(path: Path, notes: Notes) -> None:
    """Writers of the file that was here before must not share a journal with this copy of it."""
    if not _is_same_file(path, notes.file):
        _replace_with_copy(_journal(path))
        Path(f"{path}-shm").unlink(missing_ok=True)


def _earlier_file(path: Path, notes: Notes) -> Path | None:
    """The log as it was left, under another name in its folder or one below: moved, or copied."""
    if notes.file is None:
        return None
    copy = None
    for other in _files_near(path):
        state = file_state(other)
        if state is None or state.size != notes.file.size or _journal(other).exists():
            continue
        if state == notes.file:
            return other
        if state.modified_ns >= notes.file.modified_ns and _head_alone(other) == notes.folded:
            copy = other
    return copy if notes.folded else None


def _files_near(path: Path) -> Iterator[Path]:
    for other in path.parent.iterdir():
        with suppress(OSError):
            files = list(other.iterdir()) if other.is_dir() else [other]
            yield from (file for file in files if file != path and file.is_file())


def _rehome_journal(path: Path, owner: Path | None) -> Path | None:
    """Gives the journal to its file. With no such file, keeps it and returns where."""
    kept = None
    if owner is not None and is_writable(owner):
        for suffix in ("-wal", "-shm"):  # both, so that live writers agree on what is folded
            with suppress(FileNotFoundError):
                os.rename(f"{path}{suffix}", f"{owner}{suffix}")
        with _opened(owner, "mode=rw") as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    elif _size(_journal(path)):
        kept = _kept_name(path, "wal")
        _copy(_journal(path), kept)  # a live writer empties the original into its own file
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    return kept


def _renew(path: Path, notes: Notes) -> None:
    """Takes a file that was overwritten in place away from the connections that had it open."""
    if not _is_same_file(path, notes.file):
        return
    try:
        with _opened(path, "immutable=1") as connection:
            is_damaged = not _is_sound(connection)
    except sqlite3.DatabaseError as error:
        is_damaged = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_CORRUPT
    if is_damaged:
        path.rename(_kept_name(path, "db"))
    else:
        _replace_with_copy(path)


def _holds(path: Path, head: Checkpoint | None) -> bool:
    if head is None or head.seq == 0:
        return True
    if not _size(path):
        return False
    access = "mode=ro" if _journal(path).exists() else "immutable=1"
    with _if_readable(), _opened(path, access) as connection:
        return schema.has_entry(connection, head)
    return False


def _has_no_gap(
    connection: sqlite3.Connection, head: Checkpoint, folded: Checkpoint | None
) -> bool:
    """An older file with a newer journal lacks the entries that come just before the journal's."""
    if not schema.has_entry(connection, head):
        return False
    [(first,)] = connection.execute("SELECT coalesce(min(seq), 1) FROM entries")
    start = max(first, (folded or head).seq - _ENTRIES_IN_A_PAGE)
    [(count,)] = connection.execute(
        "SELECT count(*) FROM entries WHERE seq BETWEEN ? AND ?", (start, head.seq)
    )
    return bool(count >= head.seq - start + 1)


def _is_sound(connection: sqlite3.Connection) -> bool:
    return connection.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]


def _head_alone(path: Path) -> Checkpoint | None:
    with suppress(sqlite3.Error, AuditError), _opened(path, "immutable=1") as connection:
        return schema.head(connection, schema.identity(connection))
    return None


@contextmanager
def _if_readable() -> Iterator[None]:
    """Passes over what is wrong with a file, but not a busy lock or a failing disk."""
    try:
        yield
    except AuditError:
        pass
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise


def _opened(path: Path, access: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.as_uri()}?{access}", timeout=2, uri=True))


def _journal(path: Path) -> Path:
    return Path(f"{path}-wal")


def _kept_name(path: Path, extension: str) -> Path:
    return Path(f"{path}{KEPT_INFIX}{time.time_ns()}.{extension}")


def _size(path: Path) -> int:
    state = file_state(path)
    return state.size if state else 0


def _is_same_file(path: Path, earlier: FileState | None) -> bool:
    state = file_state(path)
    return state is not None and earlier is not None and state.inode == earlier.inode


def _replace_with_copy(path: Path) -> None:
    draft = Path(f"{path}-draft")
    _copy(path, draft)
    draft.replace(path)


def _copy(source: Path, target: Path) -> None:
    target.touch(0o600)
    copy_permissions(source, target)
    try:
        with source.open("rb") as original, target.open("wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())
    except OSError:
        target.unlink()
        raise
