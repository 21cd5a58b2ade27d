"""Reads entries as runs that have their policy's description."""

from functools import lru_cache, partial
from typing import NamedTuple

from sieveline.audit.log.entry import Document, Entry, decode_run, reading
from sieveline.audit.log.store import Store
from sieveline.audit.queries.answers import intact_policy
from sieveline.engine.run import Run

_POLICIES_KEPT = 1000


class StoredRun(NamedTuple):
    entry: Entry
    document: Document
    run: Run  # its policy's description is empty if the stored one is missing or was altered

    @property
    def policy_digest(self) -> str:
        return str(self.document["policy"]["sha256"])


class RunReader:
    """Reads each policy once, however many runs were under it."""

    def __init__(self, store: Store) -> None:
        self._description = lru_cache(_POLICIES_KEPT)(partial(intact_policy, store))

    def read(self, entry: Entry) -> StoredRun:
        document = entry.document()
        with reading(entry):
            description = self._description(document["policy"]["sha256"])
        run, _ = decode_run(entry, document, description)
        return StoredRun(entry, document, run)
