"""The tables of a log file of format 1, and the one way to add to its chain."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from sieveline.audit.log.chain import START, Checkpoint, link, new_log_id
from sieveline.audit.log.entry import FORMAT, RUN, Document, StoredPolicy
from sieveline.errors import AuditError

APPLICATION_ID = int.from_bytes(b"SvLn")

# No index on entries: queries scan the very rows that `verify` checks.
TABLES = (
    "CREATE TABLE log (id TEXT NOT NULL)",
    "CREATE TABLE entries (seq INTEGER PRIMARY KEY, time_ns INTEGER NOT NULL, run_id TEXT, "
    "tool TEXT, tenant TEXT, policy TEXT, prev TEXT NOT NULL, hash TEXT NOT NULL, "
    "body TEXT NOT NULL)",
    "CREATE TABLE policies (sha256 TEXT PRIMARY KEY, body TEXT NOT NULL)",
    "CREATE TABLE captures (seq INTEGER PRIMARY KEY, body TEXT NOT NULL)",
    "CREATE TABLE cursors (name TEXT PRIMARY KEY, seq INTEGER NOT NULL)",
)


class Labels(NamedTuple):
    """The columns that repeat parts of an entry's body, for queries."""

    time_ns: int
    run_id: str | None = None
    tool: str | None = None
    tenant: str | None = None
    policy: str | None = None


class NewEntry(NamedTuple):
    labels: Labels
    body: bytes
    body_sha256: str  # worked out beforehand, so that other writers do not wait for it
    policy: StoredPolicy | None = None
    capture: bytes | None = None


def labels_of(document: Document) -> Labels:
    if document["kind"] != RUN:
        return Labels(document["time_ns"])
    named = (document[name] for name in ("time_ns", "run_id", "tool", "tenant"))
    return Labels._make((*named, document["policy"]["sha256"]))


def is_blank(connection: Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master").fetchall() == []


def create(connection: Connection, key: bytes | None) -> None:
    for table in TABLES:
        connection.execute(table)
    connection.execute("INSERT INTO log VALUES (?)", (new_log_id(key),))
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")


def identity(connection: Connection) -> str:
    """The log's id, if this is a log that this version can read."""
    [(application,)] = connection.execute("PRAGMA application_id")
    [(version,)] = connection.execute("PRAGMA user_version")
    if application != APPLICATION_ID:
        raise AuditError("it is empty" if is_blank(connection) else "it is another program's file")
    if version != FORMAT:
        raise AuditError(
            f"it is of format {version}, and this version knows format {FORMAT}; upgrade sieveline"
        )
    [(log,)] = connection.execute("SELECT coalesce(group_concat(id), '') FROM log")
    return str(log)


def extend(
    connection: Connection, log: str, key: bytes | None, entries: Iterable[NewEntry]
) -> list[str]:
    """Adds entries within the caller's transaction, and returns their checkpoints."""
    last = connection.execute("SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1").fetchall()
    seq, head = last[0] if last else (0, START)
    checkpoints = []
    for labels, body, body_sha256, policy, capture in entries:
        seq += 1
        prev, head = head, link(log, seq, head, body_sha256, key)
        connection.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT))",
            (seq, *labels, prev, head, body),
        )
        if policy and not _has_policy(connection, policy.sha256):
            connection.execute("INSERT INTO policies VALUES (?, CAST(? AS TEXT))", policy)
        if capture:
            connection.execute("REPLACE INTO captures VALUES (?, CAST(? AS TEXT))", (seq, capture))
        checkpoints.append(str(Checkpoint(log, seq, head)))
    return checkpoints


def _has_policy(connection: Connection, sha256: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM policies WHERE sha256 = ?", (sha256,)).fetchall())
