"""Gathers spans or log records into requests of a bounded size."""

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
        self._encode, self._send, self._on_loss = encode, send, on_loss
        self._parts: list[_Part] = []
        self._size = 0
        self._limit = MAX_REQUEST_BYTES

    def add(self, items: Sequence[Any], when_sent: Callable[[], object] | None = None) -> None:
        encoded = self._encode(items) if items else b""
        if self._size + len(encoded) + _FRAMING > self._limit:
            self.flush()
        if len(encoded) + _FRAMING > self._limit and len(items) > 1:
            self.add(items[: len(items) // 2])
            self.add(items[len(items) // 2 :], when_sent)
            return
        self._parts.append(_Part(items, encoded, when_sent))
        self._size += len(encoded) + _FRAMING

    def flush(self) -> None:
        parts, size = self._parts, self._size
        self._parts, self._size = [], 0
        try:
            if request := [part.encoded for part in parts if part.items]:
                self._send(request)
        except TooLarge:
            if sum(len(part.items) for part in parts) > 1:
                self._limit = min(self._limit, size // 2)
                for part in parts:
                    self.add(part.items, part.when_sent)
                return self.flush()
            self._on_loss(f"an item of {size:,} bytes is over its size limit")
        for part in parts:
            if part.when_sent:
                part.when_sent()
