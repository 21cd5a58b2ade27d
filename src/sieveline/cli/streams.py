"""Keeps trouble with stdout from passing for success, or for a failed check."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sieveline.errors import InputError


@contextmanager
def dependable_stdout() -> Iterator[None]:
    stream = sys.stdout
    if stream is None:
        raise InputError("stdout is closed; to discard the output, send it to /dev/null")
    if isinstance(stream, io.TextIOWrapper):
        # Under PYTHONUNBUFFERED, a write to a full disk stores a part and raises nothing.
        if isinstance(stream.buffer, io.RawIOBase):
            raw = io.FileIO(stream.fileno(), "w", closefd=False)
            stream = sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding)
        stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        # Each write is flushed, so what is left has already failed. Python would try it again
        # at exit, and change the status.
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
