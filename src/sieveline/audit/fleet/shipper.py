"""Copies a log file to an index, from where the last pass stopped."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sieveline.audit.fleet.address import Address
from sieveline.audit.fleet.bulk import BulkWriter
from sieveline.audit.fleet.client import Unavailable
from sieveline.audit.fleet.delivery import Delivery
from sieveline.audit.fleet.documents import entry_key, origin_part, origin_part_of_format_1
from sieveline.audit.fleet.index import Index
from sieveline.audit.log import format_1
from sieveline.audit.log.chain import Checkpoint, sha256
from sieveline.audit.log.database import log_path
from sieveline.audit.log.entry import Entry
from sieveline.audit.log.keys import Keyring
from sieveline.audit.log.local import SHIP_CURSOR, LocalStore
from sieveline.audit.log.locks import try_lock
from sieveline.engine.secret import KEY_VARIABLE
from sieveline.errors import AuditError

BATCH_ENTRIES = 1000
BATCH_BYTES = 2 << 20


class Shipper:
    """Signs of tampering go to `on_fault`, once each, and do not stop the shipping."""

    def __init__(
        self, path: str | os.PathLike[str], url: str, on_fault: Callable[[str], object]
    ) -> None:
        self.address = Address.parse(url)
        self.shipped = 0  # how many entries this shipper has moved the cursor past
        self._path = log_path(path)
        self._cursor_name = f"{SHIP_CURSOR}{self.address}"
        self._lock_file = Path(f"{self._path}-ship-{sha256(self._cursor_name.encode())[:8]}")
        self._index = Index(self.address)
        self._writer = BulkWriter(self._index)
        self._on_fault = on_fault
        self.advance: Callable[[], None] = lambda: None  # called for each entry sent
        self._store: LocalStore | None = None
        self._reported: set[str] = set()
        self._policies: set[str] = set()
        self._confirmed: str | None = None  # the head at the end of the last full pass
        self._ahead: tuple[str, int] | None = None  # how far a log got with too few copies

    @property
    def _local(self) -> LocalStore:
        self._store = self._store or LocalStore(self._path)
        return self._store

    @property
    def cursor(self) -> int:
        return self._local.cursor(self._cursor_name)

    @property
    def is_behind(self) -> bool:
        head = self._local.head(*self._local.logs())
        return self.cursor != (head.seq if head else 0)

    def enrol(self) -> None:
        """Holds `prune` back from now on, even if the cluster is never reached."""
        if self._cursor_name not in self._local.cursors():
            self._local.database.write(
                lambda c: c.execute(
                    "INSERT OR IGNORE INTO cursors VALUES (?, 0)", (self._cursor_name,)
                )
            )

    def ship(self) -> bool:
        """Ships all that the log holds now. False if another shipper is at it."""
        self.enrol()
        with try_lock(self._lock_file) as is_mine:
            if is_mine:
                [log] = self._local.logs()
                head, cursor = self._local.head(log), self.cursor
                end = head.seq if head else 0
                state = head.checkpoint if head else log
                if cursor != end or state != self._confirmed:
                    self._pass(log, cursor, end)
                    self._confirmed = state
            return is_mine

    def close(self) -> None:
        self._index.client.close()
        if self._store:
            self._store.close()

    def _pass(self, log: str, cursor: int, end: int) -> None:
        identity = self._index.prepare()
        delivery = Delivery(self._local, self._index, self._writer, self._policies, self._report)
        start = cursor
        # With a replica missing, one copy is still better than none: the host may not last.
        if self._ahead and self._ahead[0] == log and not self._index.has_enough_copies():
            start, delivery.is_safe = self._ahead[1], False
        self._ahead = None
        if start == 0:
            self._policies.clear()
            self._record_origin(log, delivery)
        elif not self._resumes(log, start, delivery):
            start = 0
            self._policies.clear()
            # Not 0, which would let entries that were shipped, pruned and lost pass as unshipped.
            first = next(self._local.entries(log), None)
            self._local.set_cursor(self._cursor_name, first.seq - 1 if first else 0, log)
        for number, batch in enumerate(_batches(self._local.entries(log, start), end)):
            # A write to an index that has been deleted would make one with a guessed mapping.
            if number and self._index.prepare() != identity:
                raise Unavailable(f"the index {self.address} was replaced")
            delivery.send(batch)
            start = batch[-1].seq
            for _ in batch:
                self.advance()
            if delivery.is_safe:
                self._local.set_cursor(self._cursor_name, start, log)
                self.shipped += len(batch)
        if not delivery.is_safe:
            self._ahead = log, start
            raise Unavailable(
                f"{self.address} has the entries, but a replica is missing, so they do not count "
                "as shipped yet"
            )

    def _resumes(self, log: str, seq: int, delivery: Delivery) -> bool:
        """Whether the index has the entry at the cursor, as the log has it."""
        near = next(self._local.entries(log, seq - 1), None)
        if near is None:
            self._report(
                f"end {log}",
                f"tampering: entry {seq} of log {log} was shipped, and is gone from {self._path}",
            )
            return False
        own = str(near.hash if near.seq == seq else near.prev)
        in_chain, as_rival = entry_key(log, seq), entry_key(log, seq, own)
        stored = self._index.get([in_chain, as_rival])
        if as_rival in stored:
            delivery.follows_rival = True
            delivery.report_rival(log, seq)
            return True
        if in_chain not in stored:
            self._report(
                f"loss {log}",
                f"entry {seq} of log {log} was shipped, and {self.address} no longer has it: "
                "it was removed, or the index replaced. All that this host has is shipped again",
            )
            return False
        if stored[in_chain].get("hash") != own:
            delivery.report_rival(log, seq)
            return False
        return True

    def _record_origin(self, log: str, delivery: Delivery) -> None:
        first = next(self._local.entries(log), None)
        if first is None or first.seq <= 1:
            return
        last_pruned, keyring = Checkpoint(log, first.seq - 1, first.prev), Keyring.load()
        head = self._local.head(log) or first
        key = keyring.key_of(head.key) or keyring.key_of(first.key)
        if key is not None:
            origin = origin_part(last_pruned, key)
        elif head.key is None and format_1.is_checkable(log, keyring):
            origin = origin_part_of_format_1(last_pruned, keyring)
        else:
            raise AuditError(
                f"a log that was pruned needs its key when it first ships; set {KEY_VARIABLE}"
            )
        delivery.send_shared([origin], f"the origin of log {log}")

    def _report(self, subject: str, text: str) -> None:
        if subject not in self._reported:
            self._reported.add(subject)
            self._on_fault(text)


def _batches(entries: Iterable[Entry], end: int) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += len(entry.body)
        if len(batch) >= BATCH_ENTRIES or size >= BATCH_BYTES or entry.seq >= end:
            yield batch
            batch, size = [], 0
        if entry.seq >= end:
            return
    if batch:
        yield batch
