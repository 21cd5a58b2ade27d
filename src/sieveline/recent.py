"""A bounded mapping, for whatever is remembered about clients, requests and runs."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """A mapping that keeps only its newest entries. Threads can share it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._entries: OrderedDict[Hashable, V] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, key: Hashable, value: V) -> V | None:
        """Returns the entry that had to make room, if any."""
        with self._lock:
            self._entries[key] = value
            self._entries.move_to_end(key)
            if len(self._entries) <= self._limit:
                return None
            _, oldest = self._entries.popitem(last=False)
            return oldest

    def get(self, key: Hashable) -> V | None:
        return self._entries.get(key)

    def pop(self, key: Hashable) -> V | None:
        with self._lock:
            return self._entries.pop(key, None)

    def items(self) -> list[tuple[Hashable, V]]:
        with self._lock:
            return list(self._entries.items())
