"""Delivers a store's entries to OTLP endpoints, at least once each."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from sieveline.audit.export import otlp
from sieveline.audit.export.batches import Batch, EncodedItems
from sieveline.audit.export.cursors import Cursors
from sieveline.audit.export.endpoints import Endpoint
from sieveline.audit.export.signals import Signals
from sieveline.audit.export.transports import PATIENCE, Receiver, Undelivered, Unsupported
from sieveline.audit.export.watcher import Watcher
from sieveline.audit.log import recovery
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.entry import RUN, Entry, reading
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.query import Search
from sieveline.audit.log.store import Query, Store
from sieveline.errors import AuditError

POLL_INTERVAL = 1.0


def export(
    store: Store,
    endpoints: Sequence[Endpoint],
    query: Query,
    watcher: Watcher,
    *,
    follow: bool = False,
    from_start: bool = False,
    patience: float = PATIENCE,
) -> None:
    """Sends what each endpoint has not yet confirmed. A failure is an `Undelivered`."""
    feeds, trouble = [], None
    for endpoint in endpoints:
        receiver = Receiver(endpoint, math.inf if follow else patience, watcher.note)
        feeds.append(_Feed(store, receiver, query, watcher, from_start))
    while True:
        try:
            feeds = [feed for feed in feeds if feed.catch_up()]
            trouble = None
        except AuditError as error:
            if not follow or isinstance(error, Undelivered):
                raise
            if str(error) != trouble:  # a cluster that is being read has outages too
                watcher.note(f"{error}; trying again")
            trouble = str(error)
        if not follow:
            return
        time.sleep(POLL_INTERVAL)


@dataclass
class _Place:
    """How far one log has got."""

    saved: int  # what the stored cursor says
    read: int  # the last entry whose items are all sent or in the batch
    read_hash: str | None = None  # that entry's, by which a restored log is noticed
    sent: Checkpoint | None = None  # the last entry whose items the receiver has answered for
    hole: int | None = None  # an entry that could not be sent, which the cursor must not pass


class _Feed:
    """One signal on its way to one endpoint."""

    def __init__(
        self, store: Store, receiver: Receiver, query: Query, watcher: Watcher, from_start: bool
    ) -> None:
        self._store = store
        self._receiver = receiver
        self._endpoint = endpoint = receiver.endpoint
        self._query = query
        self._search = Search(query, store.keyring)
        self._watcher = watcher
        self._from_start = from_start
        self._signals = Signals()
        self._cursors = Cursors(store, endpoint, query)
        self._batch = Batch(partial(otlp.as_protobuf, endpoint.signal), self._send, self._report)
        self._places: dict[str, _Place] = {}
        self._unsaved: set[str] = set()
        self._has_delivered = False
        watcher.runs[endpoint.signal] += 0

    def catch_up(self) -> bool:
        """False if the receiver turns out not to take this signal, and need not."""
        try:
            logs = self._store.logs()
            for log in self._places.keys() - logs:
                self._finish_moved(log)
            for log in logs:
                self._read(log)
            self._batch.flush()
        except Unsupported:
            if self._has_delivered or not self._endpoint.optional:
                raise
            del self._watcher.runs[self._endpoint.signal]
            self._watcher.note(
                f"{self._endpoint} takes no log records, so it gets spans only. "
                "The entries stay in the audit log, and are sent if it ever takes them."
            )
            return False
        finally:
            self._save()
        return True

    def _read(self, log: str) -> None:
        place = self._places.get(log) or self._start(log)
        if self._was_restored(log, place):
            place = self._start_again(log, place)
        self._places[log] = place
        for entry in self._store.entries(log, place.read):
            if entry.seq > place.read + 1:
                self._notice_gap(entry, place)
            elif place.read_hash != entry.prev and self._was_restored(log, place):
                return  # it was restored just now, which the next pass deals with
            items, is_run = self._items(entry, place)
            place.read, place.read_hash = entry.seq, entry.hash
            read = Checkpoint(log, entry.seq, entry.hash)
            self._batch.add(items, partial(self._confirm, read, is_run))
            self._save()
            self._watcher.advance()

    def _start(self, log: str) -> _Place:
        saved = self._cursors.load(log)
        if self._from_start or not saved:
            return _Place(saved, 0)
        head = self._store.head(log)
        if head is None or head.seq < saved:  # new entries would be taken for exported ones
            raise Undelivered(
                self._endpoint,
                f"entry {saved} of log {log} was exported and is no longer there; "
                "run `sieveline audit verify`, then export with --from-start",
            )
        self._has_delivered |= self._query == Query()
        following = next(self._store.entries(log, saved), None)
        if following is None:
            return _Place(saved, saved, head.hash)
        return _Place(saved, saved, following.prev if following.seq == saved + 1 else None)

    def _was_restored(self, log: str, place: _Place) -> bool:
        if place.read_hash is None:
            return False
        return not self._store.holds(Checkpoint(log, place.read, place.read_hash))

    def _start_again(self, log: str, place: _Place) -> _Place:
        """New entries now take numbers that were sent before, so the restored cursor counts."""
        self._watcher.fault(
            f"log {log} no longer has the entry {place.read} that was exported, so it was restored "
            "or rewritten; what it has now is sent"
        )
        self._batch.flush()
        self._unsaved.discard(log)
        saved = self._cursors.load(log)
        return self._start(log) if saved < place.saved else _Place(saved, 0)

    def _finish_moved(self, log: str) -> None:
        """Sends the rest of a log whose path now names another."""
        self._batch.flush()
        self._unsaved.discard(log)
        place, store = self._places.pop(log), self._store
        path = recovery.file_of_log(log, store.path) if isinstance(store, LocalStore) else None
        if path is None:
            self._watcher.fault(
                f"log {log} is no longer at {store.location}, so any entries after {place.read} "
                "were not exported; export the file that it was moved to"
            )
            return
        with closing(LocalStore(path)) as moved:
            rest = _Feed(moved, self._receiver, self._query, self._watcher, from_start=False)
            rest._places[log] = place
            rest.catch_up()

    def _items(self, entry: Entry, place: _Place) -> tuple[EncodedItems, bool]:
        try:
            document = entry.document()
            with reading(entry):
                if self._query != Query() and not self._search.matches(entry, document):
                    return EncodedItems(), False
                self._watcher.check(entry)
                items = self._signals.items_of(self._endpoint.signal, entry, document)
                return self._batch.encode(items), document["kind"] == RUN
        except AuditError as error:
            self._watcher.fault(str(error))
            place.hole = place.hole or entry.seq
            return EncodedItems(), False

    def _notice_gap(self, entry: Entry, place: _Place) -> None:
        missing = f"entries {place.read + 1} to {entry.seq - 1} of log {entry.log}"
        if next(self._store.entries(entry.log), entry).seq < entry.seq:
            # In a cluster they may only be late.
            self._watcher.fault(f"{missing} are missing; run `sieveline audit verify`")
            place.hole = place.hole or place.read + 1
        elif place.read:
            self._watcher.fault(f"{missing} were removed before they were exported")

    def _send(self, parts: list[bytes]) -> None:
        if loss := self._receiver.send(parts):
            self._report(loss)
        self._has_delivered = True

    def _report(self, loss: str) -> None:
        """The export moves on: a second try would fail again, and repeat all that was taken."""
        self._watcher.note(f"{self._endpoint} did not take everything: {loss}")
        self._watcher.faults.add(f"{self._endpoint} did not take everything")

    def _confirm(self, sent: Checkpoint, is_run: bool) -> None:
        self._watcher.runs[self._endpoint.signal] += is_run
        self._places[sent.log].sent = sent
        self._unsaved.add(sent.log)

    def _save(self) -> None:
        while self._unsaved:
            log = self._unsaved.pop()
            place = self._places[log]
            assert place.sent is not None
            reached = min(place.hole - 1, place.sent.seq) if place.hole else place.sent.seq
            if reached != place.saved:
                self._cursors.save(reached, place.sent)
                place.saved = reached
