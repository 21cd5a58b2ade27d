"""Reads a log file, and keeps its cursors."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from sqlite3 import Connection, DatabaseError
from typing import Any

from sieveline.audit.log.chain import content_digest, is_keyed
from sieveline.audit.log.database import Database, log_path
from sieveline.audit.log.entry import IDS_MEMBER, Document, Entry, reading
from sieveline.audit.log.schema import TABLES, Labels, labels_of
from sieveline.audit.log.store import Query, positions_of
from sieveline.engine.ids import audit_key, id_digest
from sieveline.errors import AuditError
from sieveline.tokens.json_text import dump, printable

SHIP_CURSOR = "ship:"  # `prune` spares what a cursor with this prefix has not passed

_BYTES_AT_A_TIME = 1 << 20
_SELECT = f"SELECT seq, prev, hash, CAST(body AS BLOB), {', '.join(Labels._fields)} FROM entries"
_CONDITIONS = {
    "since_ns": "time_ns >= ?",
    "until_ns": "time_ns < ?",
    "tool": "tool = ?",
    "tenant": "tenant = ?",
    "run_prefix": "instr(run_id, ?) = 1",
}


class LocalStore:
    """A `Store` over one log file. It holds no lock between reads, so writers never wait."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = log_path(path)
        self.location = str(self.path)
        self.database = Database(self.path)
        self.logs()

    def logs(self) -> list[str]:
        return self.database.read(lambda _: [self.database.log])

    def head(self, log: str) -> Entry | None:
        last = "seq = (SELECT max(seq) FROM entries)"
        return next(self._scan(log, [last], []), None)

    def entries(self, log: str, after: int = 0) -> Iterator[Entry]:
        # From the start means every row, even one that was given a number below 1.
        return self._scan(log, [], [], after=after or None)

    def find(self, query: Query, *, newest_first: bool = False) -> Iterator[Entry]:
        given = {name: v for name in _CONDITIONS if (v := getattr(query, name)) is not None}
        conditions = ["run_id IS NOT NULL", *(_CONDITIONS[name] for name in given)]
        values = [printable(v) if isinstance(v, str) else v for v in given.values()]
        [log] = self.logs()
        if query.record_id is None:
            return self._scan(log, conditions, values, newest_first=newest_first)
        ending = id_digest(query.record_id, audit_key() if is_keyed(log) else None)
        conditions.append("(CAST(body AS TEXT) GLOB ? OR CAST(body AS TEXT) GLOB ?)")
        values += [f"*{_telling_part(query.record_id)}*", f"*{ending}*"]
        sieve = _may_hold(query.record_id, ending.encode())
        candidates = self._scan(log, conditions, values, newest_first=newest_first, sieve=sieve)
        return filter(partial(_holds, query.record_id), candidates)

    def policy(self, sha256: str) -> bytes | None:
        return self._body("policies WHERE sha256 = ?", sha256)

    def capture(self, entry: Entry, document: Document) -> bytes | None:
        """The run's captured input, if it is there and is what the entry says."""
        body = self._body("captures WHERE seq = ?", entry.seq)
        is_right = body and content_digest(body, audit_key()) == document["digests"]["capture"]
        return body if is_right else None

    def fault_in(self, entry: Entry, document: Document) -> str | None:
        expected = labels_of(document)
        if entry.labels != expected:
            pairs = zip(Labels._fields, entry.labels, expected, strict=True)
            column = next(name for name, stored, right in pairs if stored != right)
            return f"its {column} column was changed"
        if expected.run_id and document["digests"]["capture"] and not self.capture(entry, document):
            return "its captured input was changed or removed"
        return None

    def faults(self) -> Iterator[str]:
        # A view, trigger or index could show a query something other than what was verified.
        found = self.rows("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        own = [sql for (sql,) in found if not sql.startswith("CREATE TABLE sqlite_stat")]
        if sorted(own) != sorted(TABLES):
            yield "the file's tables are not those that sieveline made"
        for (sha256,) in self.rows(
            "SELECT sha256 FROM policies NOT INDEXED EXCEPT SELECT policy FROM entries"
        ):
            yield f"the stored policy {str(sha256)[:16]} belongs to no entry"
        for (seq,) in self.rows(
            "SELECT seq FROM captures c WHERE NOT EXISTS (SELECT 1 FROM entries e "
            """WHERE e.seq = c.seq AND instr(e.body, '"capture":"')) LIMIT 1"""
        ):
            yield f"the captured input {seq} belongs to no entry"
        for name, seq in self.rows(
            "SELECT name, seq FROM cursors WHERE seq > (SELECT coalesce(max(seq), 0) FROM entries)"
        ):
            yield f"the cursor {name} has passed entry {seq}, which is no longer there"

    def cursors(self) -> dict[str, int]:
        return dict(self.rows("SELECT name, seq FROM cursors ORDER BY name"))

    def cursor(self, name: str) -> int:
        """The `seq` of the last entry that the reader of this name is done with, or 0."""
        return self.cursors().get(name, 0)

    def set_cursor(self, name: str, seq: int, log: str | None = None) -> None:
        """With `log`, it refuses if the path has come to name another log in the meantime."""

        def store(connection: Connection) -> None:
            if log is not None:
                self.require(log)
            connection.execute("REPLACE INTO cursors VALUES (?, ?)", (name, seq))

        self.database.write(store)

    def drop_cursor(self, name: str) -> None:
        self.database.write(lambda c: c.execute("DELETE FROM cursors WHERE name = ?", (name,)))

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self.database.read(lambda connection: connection.execute(sql, values).fetchall())

    def require(self, log: str) -> None:
        if log != self.database.log:
            raise AuditError(f"it is no longer log {log}")

    def close(self) -> None:
        self.database.close()

    def _body(self, source: str, key: str | int) -> bytes | None:
        found = self.rows(f"SELECT CAST(body AS BLOB) FROM {source}", key)
        return found[0][0] if found else None

    def _scan(
        self,
        log: str,
        conditions: Sequence[str],
        values: Sequence[Any],
        *,
        after: int | None = None,
        newest_first: bool = False,
        sieve: Callable[[bytes], bool] | None = None,
    ) -> Iterator[Entry]:
        beyond, order = ("seq < ?", "DESC") if newest_first else ("seq > ?", "ASC")

        def some(connection: Connection) -> tuple[list[Entry], bool]:
            self.require(log)
            where = " AND ".join([*conditions, "? IS NULL" if after is None else beyond])
            sql = f"{_SELECT} WHERE {where} ORDER BY seq {order}"
            entries, size = [], 0
            try:
                with closing(connection.execute(sql, (*values, after))) as rows:
                    for row in rows:
                        if sieve is None or sieve(row[3]):
                            entries.append(Entry(log, row[0], row[1], row[2], row[3], row[4:]))
                            size += len(row[3])
                            if size > _BYTES_AT_A_TIME:
                                return entries, True
            except DatabaseError:
                if not entries:
                    raise
                return entries, True  # the next read fails at the damaged row itself
            return entries, False

        has_more = True
        while has_more:
            entries, has_more = self.database.read(some)
            yield from entries
            after = entries[-1].seq if entries else after


def _telling_part(record_id: str) -> str:
    """A piece of the id that JSON and GLOB both take literally.

    GLOB leaps from one occurrence of its first character to the next, so a rare one is best.
    """
    piece = max(re.split(r'[\x00-\x1f"\\*?\[]', printable(record_id)), key=len)[-32:]
    from_rare = re.search(r"[^a-z0-9_:,].{7,}", piece)
    return from_rare[0] if from_rare else piece


def _may_hold(record_id: str, ending: bytes) -> Callable[[bytes], bool]:
    """A test of an entry's ids, as bytes. It spares parsing all that have "42" somewhere."""
    text = printable(record_id)
    quoted, bare = dump(text), text.encode()
    as_value = re.compile(rb"[\[,]%b[\],]" % re.escape(bare))

    def test(body: bytes) -> bool:
        ids = body[body.find(IDS_MEMBER) :]
        return quoted in ids or ending in ids or (bare in ids and bool(as_value.search(ids)))

    return test


def _holds(record_id: str, entry: Entry) -> bool:
    with reading(entry):
        return bool(positions_of(record_id, entry.document()))
