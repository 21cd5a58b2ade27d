"""Removes what identifies one person from a log file, and records that in the chain."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from sieveline.audit.log.acts import ERASE, Author, encode_act
from sieveline.audit.log.chain import sha256
from sieveline.audit.log.encoding import NewEntry
from sieveline.audit.log.entry import Entry, parse_json, reading
from sieveline.audit.log.labels import Labels, labels_of
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.personal import impersonal_members, name_remover
from sieveline.audit.log.query import Query
from sieveline.audit.log.recovery import KEPT_INFIX
from sieveline.audit.log.signing import Signer
from sieveline.tokens.json_text import dump, printable

# While one of these cursors is there, an erasure has yet to rewrite that table.
_UNFINISHED = "erase:"


class Erased(NamedTuple):
    runs: int
    captures: int
    checkpoint: str | None  # of the entry that records the erasure
    is_finished: bool  # False while a reader keeps the old pages in the journal


class _Erasure(NamedTuple):
    """What becomes of one run. The body is None where it stays as it is."""

    log: str
    seq: int
    checkpoint: str
    labels: Labels
    body: bytes | None


def erase(store: LocalStore, user: str, author: Author, *, dry_run: bool = False) -> Erased:
    erasures = list(map(_erasure_of, store.find(Query(user=user))))
    captured = {seq for (seq,) in store.rows("SELECT seq FROM captures")}
    captures = sum(erasure.seq in captured for erasure in erasures)
    if dry_run:
        return Erased(len(erasures), captures, None, True)
    checkpoint = None
    with store.database.erasing():
        if erasures:
            act = _encode(erasures, user, author)
            checkpoint = store.database.write(partial(_remove, store, erasures, act))
        _remove_stale_copies(store)
        return Erased(len(erasures), captures, checkpoint, store.empty_journal())


def erased(entry: Entry) -> Entry:
    """The entry as it is after an erasure.

    Format 1 has no personal part, so its body changes, and keeps the digest that was chained.
    """
    if entry.key is not None:
        return entry._replace(personal=None)
    document = entry.document()
    with reading(entry):
        original = document.get("original_sha256") or sha256(entry.body)
        changed = {**impersonal_members(document), "original_sha256": original}
        return entry._replace(body=dump({**parse_json(entry.body), **changed}))


def encode_erasure(entries: Iterable[Entry], user: str, author: Author) -> NewEntry:
    return _encode(list(map(_erasure_of, entries)), user, author)


def other_mentions(store: LocalStore, user: str) -> dict[str, int]:
    """How many rows of each table still have this name, which are not that person's to erase."""
    name = printable(user)
    remove, written = name_remover(name), dump(name)[1:-1]
    tables = ["entries", "captures", "policies"] + ["personal"] * (not store.is_format_1)

    def count(table: str, connection: Connection) -> int:
        sql = f"SELECT CAST(body AS TEXT) FROM {table} WHERE instr(CAST(body AS BLOB), ?)"
        return sum(remove(body) != body for (body,) in connection.execute(sql, (written,)))

    counts = {table: store.database.read(partial(count, table)) for table in tables}
    return {table: number for table, number in counts.items() if number}


def kept_files(store: LocalStore) -> Iterator[Path]:
    """What was set aside when the log was replaced, which an erasure does not reach."""
    prefix = store.path.name + KEPT_INFIX
    return (path for path in sorted(store.path.parent.iterdir()) if path.name.startswith(prefix))


def _erasure_of(entry: Entry) -> _Erasure:
    after = erased(entry)
    with reading(entry):
        labels = labels_of(after.document())
    body = after.body if entry.key is None else None
    return _Erasure(entry.log, entry.seq, entry.checkpoint, labels, body)


def _encode(erasures: list[_Erasure], user: str, author: Author) -> NewEntry:
    runs = defaultdict(list)
    for erasure in erasures:
        runs[erasure.log].append(erasure.seq)
    rewritten = {erasure.checkpoint: sha256(erasure.body) for erasure in erasures if erasure.body}
    remove = name_remover(user)  # a reason is likely to say who asked
    nameless = Author(remove(author.name), remove(author.reason or ""))
    return encode_act(ERASE, nameless, runs=dict(runs), rewritten=rewritten)


def _remove(
    store: LocalStore, erasures: list[_Erasure], act: NewEntry, connection: Connection
) -> str:
    log = erasures[0].log
    store.require(log)
    [checkpoint] = Signer().extend(connection, log, [act])
    numbers = [(erasure.seq,) for erasure in erasures]
    changed = {
        table: connection.executemany(f"DELETE FROM {table} WHERE seq = ?", numbers).rowcount
        for table in ("personal", "captures")
    }
    changed["entries"] = connection.executemany(
        "UPDATE entries SET tenant = :tenant, agent = :agent, "
        "body = coalesce(CAST(:body AS TEXT), body) "
        "WHERE seq = :seq AND (:body NOTNULL OR tenant IS NOT :tenant OR agent IS NOT :agent)",
        ({**erasure._asdict(), **erasure.labels._asdict()} for erasure in erasures),
    ).rowcount
    unfinished = [(_UNFINISHED + table,) for table, rows in changed.items() if rows]
    connection.executemany("REPLACE INTO cursors VALUES (?, 0)", unfinished)
    return checkpoint


def _remove_stale_copies(store: LocalStore) -> None:
    """SQLite zeroes a deleted row, but not the copies that it left when it moved between pages."""
    unfinished = [name for name in store.cursors() if name.startswith(_UNFINISHED)]
    if _UNFINISHED + "entries" in unfinished:
        store.database.exclusively(lambda connection: connection.execute("VACUUM").fetchall())
    elif not store.is_format_1:
        store.database.write(partial(_rewrite_table, "personal"))  # a prune leaves copies too
        if _UNFINISHED + "captures" in unfinished:
            store.database.write(partial(_rewrite_table, "captures"))
    for name in unfinished:
        store.drop_cursor(name)


def _rewrite_table(table: str, connection: Connection) -> None:
    connection.execute(f"CREATE TEMP TABLE remaining AS SELECT * FROM {table}")
    connection.execute(f"DELETE FROM {table}")
    connection.execute(f"INSERT INTO {table} SELECT * FROM remaining")
    connection.execute("DROP TABLE remaining")
