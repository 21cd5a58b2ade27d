"""What the commands need from a place that holds audit logs: a file, a cluster or an export."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property

from sieveline.audit.log.acts import ROTATE, Act, handovers_in, read_acts, with_earlier_keys
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.entry import Document, Entry
from sieveline.audit.log.keys import Keyring
from sieveline.audit.log.query import Query, Search

__all__ = ["Query", "Store", "is_url"]


class Store(ABC):
    """Read-only access to one or more logs. Failures are `AuditError`s."""

    location: str  # the path or URL, fit to be shown: without credentials
    has_captures = False  # they stay in the file that was written
    export_key: str | None = None  # for an export, the public key that signed it as a whole

    @property
    def is_excerpt(self) -> bool:
        """Whether it holds only some of each log's entries, by design."""
        return self.export_key is not None

    @cached_property
    def keyring(self) -> Keyring:
        """The reader's keys, with those that were handed over to them here."""
        return with_earlier_keys(Keyring.load(), handovers_in(self.acts(ROTATE)))

    def find(self, query: Query, *, newest_first: bool = False) -> Iterator[Entry]:
        """The entries of the runs that match, from all logs, oldest first, streamed."""
        return self._find(Search(query, self.keyring), newest_first)

    def acts(self, kind: str) -> list[Act]:
        return list(read_acts(self._acts(kind), kind))

    def holds(self, checkpoint: Checkpoint) -> bool:
        """Whether the log has that very entry, or has been pruned past it."""
        entry = next(self.entries(checkpoint.log, checkpoint.seq - 1), None)
        if entry is None or entry.seq > checkpoint.seq + 1:
            return entry is not None
        return checkpoint.hash == (entry.hash if entry.seq == checkpoint.seq else entry.prev)

    def capture(self, entry: Entry) -> bytes | None:
        """What was captured of a run, unchecked."""
        return None

    def run_key(self, entry: Entry) -> str | None:
        """In an export, the key by which a text is tested against what this run delivered."""
        return None

    @abstractmethod
    def logs(self) -> list[str]:
        """The identities of the logs held, sorted."""

    @abstractmethod
    def head(self, log: str) -> Entry | None:
        """A log's last entry."""

    @abstractmethod
    def entries(self, log: str, after: int = 0) -> Iterator[Entry]:
        """A log's entries of every kind whose `seq` is above `after`, in order, streamed."""

    @abstractmethod
    def policy(self, sha256: str) -> bytes | None:
        """A stored policy, by the digest that an entry has at `policy.sha256`."""

    @abstractmethod
    def fault_in(self, entry: Entry, document: Document) -> str | None:
        """For `verify`: how what the store keeps beside an entry disagrees with its body.

        Whatever `find` searches by must be checked here. `entries` passes it in `Entry.labels`.
        """

    @abstractmethod
    def faults(self) -> Iterable[str]:
        """For `verify`: what is wrong with the store, apart from its entries."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _find(self, search: Search, newest_first: bool) -> Iterator[Entry]: ...

    @abstractmethod
    def _acts(self, kind: str) -> Iterable[Entry]:
        """At least the entries of this kind, from all logs."""


def is_url(location: str) -> bool:
    return bool(re.match(r"\s*(https?:/|\w\w+://)", location, re.IGNORECASE))
