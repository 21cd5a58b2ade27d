"""Retention: removes the start of a log, or old captures, and records that in the chain."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from sqlite3 import Connection
from typing import NamedTuple

from sieveline.audit.log import format_1
from sieveline.audit.log.acts import PRUNE, PRUNE_CAPTURES, Author, encode_act
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.encoding import NewEntry
from sieveline.audit.log.local import SHIP_CURSOR, LocalStore
from sieveline.audit.log.signing import Signer
from sieveline.audit.log.verify import verify
from sieveline.audit.times import iso_time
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
    author: Author | None = None,
    *,
    dry_run: bool = False,
    advance: Callable[[], None] = lambda: None,
    public_keys: frozenset[str] = frozenset(),
) -> Pruned:
    """Removes entries from the start, up to the first that is not older than `before_ns`."""
    head = _verified_head(store, advance, public_keys)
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
    record = partial(encode_act, PRUNE, author or Author(), before=iso_time(before_ns))
    while done := store.database.write(partial(_remove_some, store, head.log, last, record)):
        removed, checkpoint = removed + done[0], done[1]
        time.sleep(0.01)  # lets waiting writers in
    return Pruned(removed, old - removed, held_by, checkpoint, store.empty_journal())


def prune_captures(
    store: LocalStore,
    before_ns: int,
    author: Author | None = None,
    *,
    dry_run: bool = False,
    advance: Callable[[], None] = lambda: None,
    public_keys: frozenset[str] = frozenset(),
) -> Pruned:
    """Removes the captures of runs that are older than `before_ns`, and keeps their entries."""
    head = _verified_head(store, advance, public_keys)
    before_ns = min(before_ns, time.time_ns())
    going = store.rows(
        "SELECT seq, length(c.body) FROM captures c CROSS JOIN entries USING (seq) "
        "WHERE time_ns < ? AND seq <= ? ORDER BY seq",
        before_ns,
        head.seq,
    )
    if dry_run or not going:
        return Pruned(len(going), 0, None, None, dry_run or store.empty_journal())
    facts = {"before": iso_time(before_ns), "before_ns": before_ns, "last_seq": going[-1][0]}
    checkpoint = store.record(head.log, encode_act(PRUNE_CAPTURES, author or Author(), **facts))
    remaining = iter(going)
    while some := _one_transaction_of(remaining):
        store.database.write(partial(_remove_captures, store, head.log, some))
        time.sleep(0.01)
    return Pruned(len(going), 0, None, checkpoint, store.empty_journal())


def _verified_head(
    store: LocalStore, advance: Callable[[], None], public_keys: frozenset[str]
) -> Checkpoint:
    """Pruning a log that was altered would wipe out the evidence, and leave one that verifies."""
    verdict = verify(store, advance=advance, public_keys=public_keys)
    if verdict.status == "altered":
        fault = verdict.all_faults[0]
        raise AuditError(f"nothing was pruned, because the log does not verify: {fault}")
    [found] = verdict.logs
    if found.unsigned and not format_1.is_checkable(found.log, store.keyring):
        raise AuditError(f"nothing was pruned, because the log is unchecked: {found.unchecked[0]}")
    return Checkpoint.parse(found.head or "")


def _one_transaction_of(sizes: Iterable[tuple[int, int]]) -> list[int]:
    """The first of these entries' numbers, given each with its size."""
    numbers, room = [], MOST_BYTES
    for seq, size in islice(sizes, MOST_ENTRIES):
        numbers.append(seq)
        room -= size
        if room < 0:
            break
    return numbers


def _remove_captures(
    store: LocalStore, log: str, numbers: list[int], connection: Connection
) -> None:
    store.require(log)
    connection.executemany("DELETE FROM captures WHERE seq = ?", zip(numbers))


def _limit(last: int, connection: Connection) -> tuple[int, str | None]:
    """The last entry that may go, and the cursor that keeps it from being `last`."""
    behind = connection.execute(
        "SELECT seq, name FROM cursors WHERE instr(name, ?) = 1 AND seq < ? ORDER BY seq",
        (SHIP_CURSOR, last),
    ).fetchall()
    return behind[0] if behind else (last, None)


def _remove_some(
    store: LocalStore, log: str, last: int, record: Callable[..., NewEntry], connection: Connection
) -> tuple[int, str] | None:
    store.require(log)
    sizes = connection.execute(
        "SELECT seq, length(e.body) + coalesce(length(c.body), 0) "
        "FROM entries e LEFT JOIN captures c USING (seq) WHERE seq <= ? ORDER BY seq",
        (_limit(last, connection)[0],),  # shipping may have begun since
    )
    going = _one_transaction_of(sizes)
    sizes.close()
    if not going:
        return None
    [(last_hash,)] = connection.execute("SELECT hash FROM entries WHERE seq = ?", going[-1:])
    act = record(first_seq=going[0], last_seq=going[-1], last_hash=last_hash)
    [checkpoint] = Signer().extend(connection, log, [act])
    policies = connection.execute(
        "SELECT DISTINCT policy FROM entries WHERE seq <= ?", going[-1:]
    ).fetchall()
    for table in ("entries", "personal", "captures"):
        connection.execute(f"DELETE FROM {table} WHERE seq <= ?", going[-1:])
    _remove_unused(connection, {policy for (policy,) in policies} - {None})
    return len(going), checkpoint


def _remove_unused(connection: Connection, policies: set[str]) -> None:
    rows = connection.execute("SELECT policy FROM entries")
    while policies and (some := rows.fetchmany(1000)):
        policies.difference_update(policy for (policy,) in some)
    rows.close()
    connection.executemany("DELETE FROM policies WHERE sha256 = ?", zip(policies))
