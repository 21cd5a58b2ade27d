"""Gathers encoded spans or log records into requests of a bounded size."""

from collections.abc import Callable, Iterable

MAX_REQUEST_BYTES = 1 << 20  # a quarter of gRPC's limit, and the longest line that collectors read

_FRAMING = 8  # the most that either encoding spends around one item


class Batch:
    """`wrap` makes a request of items, and `send` gets each request."""

    def __init__(
        self, wrap: Callable[[list[bytes]], bytes], send: Callable[[bytes], object]
    ) -> None:
        self._wrap = wrap
        self._send = send
        self._items: list[bytes] = []
        self._room = self._capacity = MAX_REQUEST_BYTES - len(wrap([])) - 2 * _FRAMING

    def add(self, items: Iterable[bytes]) -> None:
        for item in items:
            if len(item) + _FRAMING > self._room:
                self.flush()
            self._items.append(item)
            self._room -= len(item) + _FRAMING

    def flush(self) -> None:
        if self._items:
            self._send(self._wrap(self._items))
            self._items, self._room = [], self._capacity
