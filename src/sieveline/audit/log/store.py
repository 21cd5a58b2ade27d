"""What the commands need from a place that holds audit logs, be it a file or a cluster."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from sieveline.audit.log.entry import Document, Entry, id_texts
from sieveline.engine.ids import audit_key, id_digest
from sieveline.tokens.json_text import printable


class Query(NamedTuple):
    """Which runs are wanted. Each part that is given must hold."""

    since_ns: int | None = None  # the run began at or after this
    until_ns: int | None = None  # and before this
    tool: str | None = None
    tenant: str | None = None
    run_prefix: str | None = None
    record_id: str | None = None  # see `positions_of`


class Store(Protocol):
    """Read-only access to one or more logs. Failures are `AuditError`s."""

    @property
    def location(self) -> str:
        """The path or URL, fit to be shown: without credentials."""

    def logs(self) -> list[str]:
        """The identities of the logs held, sorted."""

    def head(self, log: str) -> Entry | None:
        """A log's last entry."""

    def entries(self, log: str, after: int = 0) -> Iterator[Entry]:
        """A log's entries of every kind whose `seq` is above `after`, in order, streamed."""

    def find(self, query: Query, *, newest_first: bool = False) -> Iterator[Entry]:
        """The entries of the runs that match, from all logs, oldest first, streamed."""

    def policy(self, sha256: str) -> bytes | None:
        """A stored policy, by the digest that an entry has at `policy.sha256`."""

    def fault_in(self, entry: Entry, document: Document) -> str | None:
        """For `verify`: how what the store keeps beside an entry disagrees with its body.

        Whatever `find` searches by must be checked here. `entries` passes it in `Entry.labels`.
        """

    def faults(self) -> Iterable[str]:
        """For `verify`: what is wrong with the store, apart from its entries."""

    def close(self) -> None: ...


def is_url(location: str) -> bool:
    return bool(re.match(r"\s*(https?:/|\w\w+://)", location, re.IGNORECASE))


def endings_of(record_id: str) -> tuple[str, ...]:
    """The digests that this id may end with once cleaned. A reader's key is not every log's."""
    return tuple(id_digest(record_id, key) for key in dict.fromkeys([None, audit_key()]))


def positions_of(record_id: str, document: Document) -> list[int]:
    """Where a run has this id: as the same text, or cleaned and ending in this one's digest."""
    wanted, endings = printable(record_id), endings_of(record_id)
    return [
        position
        for position, text in enumerate(id_texts(document["ids"]))
        if text is not None and (text == wanted or text.endswith(endings))
    ]
