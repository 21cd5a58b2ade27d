"""Gathers spans or log records into requests of a bounded size."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

MAX_REQUEST_BYTES = 1_000_000  # the lowest limit that a vendor is known to have

_FRAMING = 32  # the most that a request spends on one part


class TooLarge(Exception):
    """The receiver takes only smaller requests."""


class _Part(NamedTuple):
    items: Sequence[Any]
    encoded: bytes
    when_sent: Callable[[], object] | None


class Batch:
    """Items that were added together go in one request, unless they cannot fit in one.

    `send` may raise `TooLarge`. `on_loss` hears of an item that is too large by itself.
    """

    def __init__(
        self,
        encode: Callable[[Sequence[Any]], bytes],
        send: Callable[[list[bytes]], object],
        on_loss: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._encode = encode
        self._send = send
        self._on_loss = on_loss
        self._parts: deque[_Part] = deque()
        self._size = 0
        self._limit = MAX_REQUEST_BYTES

    def add(self, items: Sequence[Any], when_sent: Callable[[], object] | None = None) -> None:
        self._parts.append(self._part(items, when_sent))
        while self._size > self._limit:
            self._send_some()

    def flush(self) -> None:
        while self._parts:
            self._send_some()

    def _part(self, items: Sequence[Any], when_sent: Callable[[], object] | None) -> _Part:
        encoded = self._encode(items) if items else b""
        self._size += len(encoded) + _FRAMING
        return _Part(items, encoded, when_sent)

    def _send_some(self) -> None:
        while (
            len(self._parts[0].items) > 1 and len(self._parts[0].encoded) + _FRAMING > self._limit
        ):
            items, _, when_sent = self._take()
            half = len(items) // 2
            self._parts.extendleft(
                [self._part(items[half:], when_sent), self._part(items[:half], None)]
            )
        chosen: list[_Part] = []
        size = 0
        for part in self._parts:
            if chosen and size + len(part.encoded) + _FRAMING > self._limit:
                break
            chosen.append(part)
            size += len(part.encoded) + _FRAMING
        try:
            if request := [part.encoded for part in chosen if part.items]:
                self._send(request)
        except TooLarge:
            if sum(len(part.items) for part in chosen) > 1:
                self._limit = size // 2
                return
            self._on_loss(f"an item of {size:,} bytes is over its size limit")
        for _ in chosen:
            if when_sent := self._take().when_sent:
                when_sent()

    def _take(self) -> _Part:
        part = self._parts.popleft()
        self._size -= len(part.encoded) + _FRAMING
        return part
