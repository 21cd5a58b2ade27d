"""Retention: removes the start of a log, and records that in the chain."""

import time
from collections.abc import Callable
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from sieveline.audit.log.chain import Checkpoint, sha256
from sieveline.audit.log.entry import encode_prune
from sieveline.audit.log.local import SHIP_CURSOR, LocalStore
from sieveline.audit.log.schema import Labels, NewEntry, extend
from sieveline.audit.log.verify import verify
from sieveline.engine.ids import audit_key
from sieveline.errors import AuditError

# One transaction removes no more than this, because writers wait for it.
MOST_ENTRIES = 20_000
MOST_BYTES = 64 << 20


class Pruned(NamedTuple):
    removed: int
    spared: int  # old enough, but kept
    held_by: str | None  # the cursor that keeps them; None if they follow a newer entry
    checkpoint: str | None  # of the entry that records the prune
    is_erased: bool  # False while a reader keeps the old pages in the journal


def prune(
    store: LocalStore,
    before_ns: int,
    *,
    dry_run: bool = False,
    advance: Callable[[], None] = lambda: None,
) -> Pruned:
    """Removes entries from the start, up to the first that is not older than `before_ns`."""
    verdict = verify(store, advance=advance)
    if not verdict.intact:
        # Pruning would wipe out the evidence, and leave a log that verifies.
        faults = [*(fault.text for log in verdict.logs for fault in log.faults), *verdict.faults]
        raise AuditError(f"nothing was pruned, because the log does not verify: {faults[0]}")
    [found] = verdict.logs
    head = Checkpoint.parse(found.head or "")
    before_ns = min(before_ns, time.time_ns())
    [(first_new, old)] = store.rows(
        "SELECT min(seq) FILTER (WHERE time_ns >= ?), count(*) FILTER (WHERE time_ns < ?) "
        "FROM entries WHERE seq <= ?",
        before_ns,
        before_ns,
        head.seq,
    )
    last, held_by = store.database.read(partial(_limit, first_new - 1 if first_new else head.seq))
    removed, checkpoint = 0, None
    if dry_run:
        [(removed,)] = store.rows("SELECT count(*) FROM entries WHERE seq <= ?", last)
        return Pruned(removed, old - removed, held_by, None, True)
    while done := store.database.write(partial(_remove_some, store, head.log, last, before_ns)):
        removed, checkpoint = removed + done[0], done[1]
        time.sleep(0.01)  # lets waiting writers in
    return Pruned(removed, old - removed, held_by, checkpoint, _empty_journal(store))


def _limit(last: int, connection: Connection) -> tuple[int, str | None]:
    """The last entry that may go, and the cursor that keeps it from being `last`."""
    behind = connection.execute(
        "SELECT seq, name FROM cursors WHERE instr(name, ?) = 1 AND seq < ? ORDER BY seq",
        (SHIP_CURSOR, last),
    ).fetchall()
    return behind[0] if behind else (last, None)


def _remove_some(
    store: LocalStore, log: str, last: int, before_ns: int, connection: Connection
) -> tuple[int, str] | None:
    store.require(log)
    rows = connection.execute(
        "SELECT seq, hash, length(e.body) + coalesce(length(c.body), 0) "
        "FROM entries e LEFT JOIN captures c USING (seq) WHERE seq <= ? ORDER BY seq LIMIT ?",
        (_limit(last, connection)[0], MOST_ENTRIES),  # shipping may have begun since
    )
    going: list[Checkpoint] = []
    room = MOST_BYTES
    for seq, entry_hash, size in rows:
        going.append(Checkpoint(log, seq, entry_hash))
        if (room := room - size) < 0:
            break
    rows.close()
    if not going:
        return None
    now = time.time_ns()
    body = encode_prune(now, before_ns, going[0].seq, going[-1])
    [checkpoint] = extend(connection, log, audit_key(), [NewEntry(Labels(now), body, sha256(body))])
    policies = connection.execute(
        "SELECT DISTINCT policy FROM entries WHERE seq <= ?", (going[-1].seq,)
    ).fetchall()
    for table in ("entries", "captures"):
        connection.execute(f"DELETE FROM {table} WHERE seq <= ?", (going[-1].seq,))
    _remove_unused(connection, {policy for (policy,) in policies} - {None})
    return len(going), checkpoint


def _remove_unused(connection: Connection, policies: set[str]) -> None:
    rows = connection.execute("SELECT policy FROM entries")
    while policies and (some := rows.fetchmany(1000)):
        policies.difference_update(policy for (policy,) in some)
    rows.close()
    connection.executemany("DELETE FROM policies WHERE sha256 = ?", zip(policies))


def _empty_journal(store: LocalStore) -> bool:
    """Deleted rows are overwritten with zeros, but only once the journal has been applied."""
    deadline = time.monotonic() + 5
    while store.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True
