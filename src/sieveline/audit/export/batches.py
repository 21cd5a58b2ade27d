"""Gathers spans or log records into requests of a bounded size."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

MAX_REQUEST_BYTES = 1_000_000  # the lowest limit that a vendor is known to have

_FRAMING = 32  # the most that a request spends on one part


class TooLarge(Exception):
    """The receiver takes only smaller requests."""


class EncodedItems(NamedTuple):
    items: Sequence[Any] = ()
    data: bytes = b""


class Batch:
    """Items that were added together go in one request, unless they cannot fit in one.

    `send` may raise `TooLarge`. `on_loss` hears of an item that is too large by itself.
    After any other error from `send`, the batch cannot be used.
    """

    def __init__(
        self,
        encode: Callable[[Sequence[Any]], bytes],
        send: Callable[[list[bytes]], object],
        on_loss: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._encode, self._send, self._on_loss = encode, send, on_loss
        self._parts: list[tuple[EncodedItems, Callable[[], object] | None]] = []
        self._size = 0
        self._limit = MAX_REQUEST_BYTES

    def encode(self, items: Sequence[Any]) -> EncodedItems:
        """Apart from `add`, so that a damaged entry is told from a failure to send."""
        return EncodedItems(items, self._encode(items) if items else b"")

    def add(self, part: EncodedItems, when_sent: Callable[[], object] | None = None) -> None:
        size, half = len(part.data) + _FRAMING, len(part.items) // 2
        if self._size + size > self._limit:
            self.flush()
        if size > self._limit and half:
            self.add(self.encode(part.items[:half]))
            self.add(self.encode(part.items[half:]), when_sent)
            return
        self._parts.append((part, when_sent))
        self._size += size

    def flush(self) -> None:
        parts, size = self._parts, self._size
        self._parts, self._size = [], 0
        try:
            if request := [part.data for part, _ in parts if part.items]:
                self._send(request)
        except TooLarge:
            if sum(len(part.items) for part, _ in parts) > 1:
                self._limit = min(self._limit, size // 2)
                for part, when_sent in parts:
                    self.add(part, when_sent)
                return self.flush()
            self._on_loss(f"an item of {size:,} bytes is over its size limit")
        for _, when_sent in parts:
            if when_sent:
                when_sent()
