"""The tables of a log file, and the step from format 1 to format 2."""

import sqlite3
from contextlib import closing
from sqlite3 import Connection

from sieveline.audit.log.chain import START, Checkpoint, new_log_id
from sieveline.audit.log.entry import FORMAT
from sieveline.errors import AuditError

APPLICATION_ID = int.from_bytes(b"SvLn")

_FORMAT_1 = (
    "CREATE TABLE log (id TEXT NOT NULL)",
    "CREATE TABLE entries (seq INTEGER PRIMARY KEY, time_ns INTEGER NOT NULL, run_id TEXT, "
    "tool TEXT, tenant TEXT, policy TEXT, prev TEXT NOT NULL, hash TEXT NOT NULL, "
    "body TEXT NOT NULL)",
    "CREATE TABLE policies (sha256 TEXT PRIMARY KEY, body TEXT NOT NULL)",
    "CREATE TABLE captures (seq INTEGER PRIMARY KEY, body TEXT NOT NULL)",
    "CREATE TABLE cursors (name TEXT PRIMARY KEY, seq INTEGER NOT NULL)",
)
# Each index that a run is in costs its commit a page, so a run is in one at most.
_TO_FORMAT_2 = (
    "ALTER TABLE entries ADD COLUMN agent TEXT",
    "ALTER TABLE entries ADD COLUMN trace_id TEXT",
    "ALTER TABLE entries ADD COLUMN shadow_of TEXT",
    "ALTER TABLE entries ADD COLUMN hits INTEGER",
    "ALTER TABLE entries ADD COLUMN tool_error INTEGER",
    "ALTER TABLE entries ADD COLUMN key TEXT",
    "ALTER TABLE entries ADD COLUMN signature TEXT",
    "CREATE TABLE personal (seq INTEGER PRIMARY KEY, user TEXT, session TEXT, body TEXT NOT NULL)",
    "CREATE INDEX by_user ON personal (user) WHERE user IS NOT NULL",
    "CREATE INDEX acts ON entries (seq) WHERE run_id IS NULL",
    "CREATE INDEX unsigned ON entries (seq) WHERE key IS NULL",
    f"PRAGMA user_version = {FORMAT}",
)


def is_blank(connection: Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master").fetchall() == []


def create(connection: Connection) -> None:
    for statement in (*_FORMAT_1, *_TO_FORMAT_2):
        connection.execute(statement)
    connection.execute("INSERT INTO log VALUES (?)", (new_log_id(),))
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def upgrade(connection: Connection) -> None:
    """Within the caller's transaction. No row changes, and writers of format 1 are shut out."""
    if version(connection) == 1:
        for statement in _TO_FORMAT_2:
            connection.execute(statement)


def version(connection: Connection) -> int:
    [(found,)] = connection.execute("PRAGMA user_version")
    return int(found)


def identity(connection: Connection) -> str:
    """The log's id, if this is a log that this version can read."""
    [(application,)] = connection.execute("PRAGMA application_id")
    if application != APPLICATION_ID:
        raise AuditError("it is empty" if is_blank(connection) else "it is another program's file")
    if version(connection) not in (1, FORMAT):
        raise AuditError(
            f"it is of format {version(connection)}, and this version knows formats up to "
            f"{FORMAT}; upgrade sieveline"
        )
    [(log,)] = connection.execute("SELECT coalesce(group_concat(id), '') FROM log")
    return str(log)


def head(connection: Connection, log: str) -> Checkpoint:
    last = connection.execute("SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1").fetchall()
    return Checkpoint(log, *last[0]) if last else Checkpoint(log, 0, START)


def has_entry(connection: sqlite3.Connection, entry: Checkpoint) -> bool:
    """Whether it is there, or was pruned."""
    if identity(connection) != entry.log:
        return False
    [(first,)] = connection.execute("SELECT min(seq) FROM entries")
    found = connection.execute("SELECT hash FROM entries WHERE seq = ?", (entry.seq,)).fetchall()
    return entry.seq == 0 or found == [(entry.hash,)] or (first is not None and first > entry.seq)


def is_as_made(connection: Connection) -> bool:
    """A view, trigger or other index could show a query something that was not verified."""
    with closing(sqlite3.connect(":memory:")) as model:
        for statement in _FORMAT_1 if version(connection) == 1 else (*_FORMAT_1, *_TO_FORMAT_2):
            model.execute(statement)
        return _definitions(connection) == _definitions(model)


def _definitions(connection: Connection) -> list[str]:
    found = connection.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
    return sorted(sql for (sql,) in found if not sql.startswith("CREATE TABLE sqlite_stat"))
