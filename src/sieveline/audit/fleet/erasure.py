"""Removes what identifies a person from an index. Nothing else ever overwrites a document."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

from sieveline.audit.fleet.bulk import BulkWriter
from sieveline.audit.fleet.documents import Part, entry_in, entry_key, entry_parts
from sieveline.audit.fleet.index import Index
from sieveline.audit.fleet.store import FleetStore
from sieveline.audit.log.acts import Act, Author
from sieveline.audit.log.chain import START, Checkpoint, new_log_id
from sieveline.audit.log.entry import Entry, reading
from sieveline.audit.log.erase import encode_erasure, erased
from sieveline.audit.log.keys import writing_key
from sieveline.audit.log.query import Query
from sieveline.audit.log.signing import signed

_AT_A_TIME = 250


def erase_in_index(url: str, user: str, author: Author, *, dry_run: bool = False) -> int:
    """Erases the user's runs from every host's log there, and returns how many they were.

    Only a host can add to its chain, so the erasure is recorded as a log of one entry.
    """
    with closing(FleetStore(url)) as store:
        found = list(store.find(Query(user=user)))
        if found and not dry_run:
            store.index.prepare()
            writer, new_log = BulkWriter(store.index), Checkpoint(new_log_id(), 0, START)
            record = signed(new_log, writing_key(), encode_erasure(found, user, author))
            writer.create(entry_parts(record, record.document())[::-1])
            _overwrite(writer, found)
            store.index.refresh()
        return len(found)


def follow_erasure(index: Index, writer: BulkWriter, erasure: Act) -> None:
    """Does to the index's copy of a log what an erasure did on its host."""
    log = erasure.entry.log
    with reading(erasure.entry):
        numbers = iter(list(erasure.document["runs"].get(log, ())))
    while some := list(islice(numbers, _AT_A_TIME)):
        _overwrite(writer, _stored(index, log, some))


def _stored(index: Index, log: str, numbers: list[int]) -> Iterator[Entry]:
    found = index.get([entry_key(log, seq) for seq in numbers])
    for seq in numbers:
        key = entry_key(log, seq)
        if key in found:
            yield entry_in(log, seq, index.whole(Part(key, found[key])))


def _overwrite(writer: BulkWriter, entries: Iterable[Entry]) -> None:
    changed: list[Part] = []
    surplus: list[Part] = []
    for entry in entries:
        after, stored = erased(entry), entry.labels
        parts = entry_parts(after, after.document(), stored[0].source.get("rival", ""))
        if parts != stored:
            changed += reversed(parts)  # the first goes last, so that a second try still finds it
            surplus += stored[len(parts) :]
    writer.overwrite(changed)
    writer.delete(surplus)
