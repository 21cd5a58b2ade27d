"""Puts one log's entries in the index, comparing with whatever already has their ids."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sieveline.audit.fleet.bulk import BulkWriter
from sieveline.audit.fleet.client import Unavailable
from sieveline.audit.fleet.documents import (
    DocumentId,
    Part,
    Source,
    entry_in,
    entry_parts,
    policy_parts,
)
from sieveline.audit.fleet.erasure import follow_erasure
from sieveline.audit.fleet.index import Index
from sieveline.audit.log.acts import ERASE, read_acts
from sieveline.audit.log.chain import sha256
from sieveline.audit.log.entry import RUN, Document, Entry, reading
from sieveline.audit.log.erase import erased
from sieveline.audit.log.store import Store
from sieveline.errors import AuditError

_ATTEMPTS = 3

Report = Callable[[str, str], None]  # takes what a fault is about, and its text


class _ParsedEntry(NamedTuple):
    entry: Entry
    document: Document | None
    parts: list[Part]
    policy: str | None


class Delivery:
    """One pass over a log. `is_safe` holds while all that it sent has enough copies."""

    def __init__(
        self, local: Store, index: Index, writer: BulkWriter, policies: set[str], report: Report
    ) -> None:
        self.is_safe = True
        self.follows_rival = False
        self._local = local
        self._index = index
        self._writer = writer
        self._policies = policies  # those known to be safely there
        self._report = report

    def send(self, entries: Sequence[Entry]) -> None:
        batch = list(map(self._parse, entries))
        for digest in {parsed.policy for parsed in batch if parsed.policy} - self._policies:
            self._send_policy(digest)
        # As a rule all of a batch is new, and asking for its first entry shows that.
        looks_first = self.follows_rival or bool(self._index.get([batch[0].parts[0].key]))
        for _ in range(_ATTEMPTS):
            keys = [part.key for parsed in batch for part in parsed.parts] if looks_first else []
            if self._place(batch, self._index.get(keys)):
                self._follow_erasures(batch)
                return
            looks_first = True
        raise Unavailable(f"another shipper is writing log {entries[0].log}")

    def send_shared(self, parts: Sequence[Part], name: str) -> None:
        """Sends documents that can have only one right content."""
        written = self._writer.create(parts)
        stored = self._index.get(written.taken)
        if len(stored) < len(written.taken):
            raise Unavailable(f"{name} has yet to reach every copy of {self._index.address}")
        if _differ(parts, stored):
            self._report(name, f"tampering: {name} was changed in {self._index.address}")
        self._count_copies(written.has_enough_copies, had_some=bool(stored))

    def report_rival(self, log: str, seq: int) -> None:
        self._report(
            f"rival {log}",
            f"tampering: entry {seq} of log {log} conflicts with what {self._index.address} holds "
            "of that log. One of the two was altered, or the log's file was copied and is in use "
            "twice. Nothing was overwritten: this host's version is stored beside the other",
        )

    def _place(self, batch: Sequence[_ParsedEntry], stored: dict[DocumentId, Source]) -> bool:
        """False if one of the ids was taken in the meantime."""
        new: list[Part] = []
        rivals: list[Part] = []
        is_rival = self.follows_rival
        for entry, document, parts, _ in batch:
            if _differ(parts, stored) and self._differs_by_erasure(entry, parts[0].key, stored):
                continue
            # What follows a rival stays out of the other version's chain, even where there is room.
            is_rival = _differ(parts, stored) or (is_rival and parts[0].key not in stored)
            if is_rival:
                self.report_rival(entry.log, entry.seq)
                rivals += reversed(entry_parts(entry, document, str(entry.hash)[:64] or "-"))
            else:
                # The first part goes last, since it is what shows the entry to readers.
                new += (part for part in reversed(parts) if part.key not in stored)
        written = self._writer.create(new)
        self._count_copies(written.has_enough_copies, had_some=bool(stored))
        if written.taken:
            return False
        if rivals:
            self.send_shared(rivals, f"a rival entry of log {batch[0].entry.log}")
        self.follows_rival = is_rival
        return True

    def _differs_by_erasure(
        self, entry: Entry, key: DocumentId, stored: dict[DocumentId, Source]
    ) -> bool:
        """The index can be erased before the host, and the host before the index."""
        if key not in stored:
            return False
        there = entry_in(entry.log, entry.seq, self._index.whole(Part(key, stored[key])))
        try:
            is_either_erased = entry.document()["erased"] != there.document()["erased"]
            return is_either_erased and erased(entry)[:-1] == erased(there)[:-1]
        except (AuditError, KeyError):
            return False

    def _follow_erasures(self, batch: Sequence[_ParsedEntry]) -> None:
        if self.follows_rival:  # the numbers that it names are another version's entries
            return
        entries = [p.entry for p in batch if p.document and p.document["kind"] == ERASE]
        for erasure in read_acts(entries, ERASE):
            follow_erasure(self._index, self._writer, erasure)

    def _count_copies(self, has_enough_copies: bool, *, had_some: bool) -> None:
        # What was there already may have been acknowledged by too few copies.
        self.is_safe = (
            self.is_safe and has_enough_copies and (not had_some or self._index.has_enough_copies())
        )

    def _send_policy(self, digest: str) -> None:
        name, body = f"policy {digest[:16]}", self._local.policy(digest)
        if body is None or sha256(body) != digest:  # other hosts' entries share the stored copy
            self._report(
                name, f"tampering: {name} was changed or removed in {self._local.location}"
            )
            return
        self.send_shared(policy_parts(digest, body), name)
        if self.is_safe:
            self._policies.add(digest)

    def _parse(self, entry: Entry) -> _ParsedEntry:
        try:
            document = entry.document()
            with reading(entry):
                policy = str(document["policy"]["sha256"]) if document["kind"] == RUN else None
            return _ParsedEntry(entry, document, entry_parts(entry, document), policy)
        except AuditError as error:  # stopping here would strand every later run on the host
            self._report(f"damage {entry.log}", f"{error}. It was shipped as it is")
            return _ParsedEntry(entry, None, entry_parts(entry, None), None)


def _differ(parts: Sequence[Part], stored: dict[DocumentId, Source]) -> bool:
    return bool(stored) and any(stored.get(key, source) != source for key, source in parts)
