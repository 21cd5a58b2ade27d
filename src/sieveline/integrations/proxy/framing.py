"""Cuts byte streams into messages: lines for stdio, and server-sent events for HTTP."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

MAX_MESSAGE_BYTES = 128 * 1024 * 1024
TOO_LARGE = f"The message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB"

_PIECE = 1 << 20


class MessageTooLarge(Exception):
    """A message is over the limit."""


class Line(NamedTuple):
    data: bytes
    rest: Iterator[bytes] | None = None  # of a line that is over the limit; it must be read

    def skip(self) -> bytes:
        """Reads the rest, and returns the line's end."""
        tail = self.data[-_PIECE:]
        for piece in self.rest or ():
            tail = tail[-_PIECE:] + piece
        return tail


def lines(stream: BinaryIO) -> Iterator[Line]:
    while data := stream.readline(MAX_MESSAGE_BYTES + 1):
        is_whole = len(data) <= MAX_MESSAGE_BYTES or data.endswith(b"\n")
        yield Line(data, None if is_whole else _rest_of_line(stream))


def _rest_of_line(stream: BinaryIO) -> Iterator[bytes]:
    while piece := stream.readline(_PIECE):
        yield piece
        if piece.endswith(b"\n"):
            return


class Event(NamedTuple):
    data: bytes
    fields: dict[bytes, bytes]  # id, event and retry

    def encode(self, data: bytes | None) -> bytes:
        """The event with other data. One with nothing in it becomes a comment, to keep alive."""
        rows = [b"%s: %s\n" % pair for pair in self.fields.items()]
        if data is not None:
            rows += [b"data: %s\n" % row for row in data.splitlines() or [b""]]
        return b"".join(rows or [b":\n"]) + b"\n"


class EventReader:
    """Takes a stream's chunks as they come, in time that follows their length."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._fields: dict[bytes, bytes] = {}
        self._size = 0
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if not chunk:
            return
        pieces = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        for piece in pieces.splitlines(keepends=True):
            self._size += len(piece)
            if self._size > MAX_MESSAGE_BYTES:
                raise MessageTooLarge
            self._line.append(piece)
            if piece.endswith((b"\n", b"\r")):
                line, self._line = b"".join(self._line).rstrip(b"\r\n"), []
                if line:
                    self._read(line)
                else:
                    event = Event(b"\n".join(self._data), self._fields)
                    self._data, self._fields, self._size = [], {}, 0
                    yield event

    def _read(self, line: bytes) -> None:
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if name == b"data":
            self._data.append(value.removeprefix(b" "))
        elif name in (b"id", b"event", b"retry"):
            self._fields[name] = value.removeprefix(b" ")
