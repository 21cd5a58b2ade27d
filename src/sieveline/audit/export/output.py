"""Writes a file that only its owner can read, whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sieveline.errors import InputError

_DATABASE_START = b"SQLite format 3\0"


@contextmanager
def private_file(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    target = Path(os.path.expanduser(path))
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        with target.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(target))
    if _is_database(
        target.with_name(
            target.name.removesuffix("-wal").removesuffix("-shm").removesuffix("-head")
        )
    ):
        raise InputError(f"{path} belongs to a database, such as an audit log; name another file")
    try:
        handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".sieveline-")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with open(handle, "wb") as file:
            yield file
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _is_database(path: Path) -> bool:
    # Closing a database that this process has open would drop its locks, so that is not opened.
    if path.with_name(f"{path.name}-wal").exists():
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_DATABASE_START)) == _DATABASE_START
