"""Reads a log file, and keeps its cursors."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from sqlite3 import Connection, DatabaseError
from typing import Any

from sieveline.audit.log import schema, sql
from sieveline.audit.log.acts import PRUNE
from sieveline.audit.log.database import Database, log_path
from sieveline.audit.log.encoding import NewEntry
from sieveline.audit.log.entry import Document, Entry
from sieveline.audit.log.labels import Labels, labels_of
from sieveline.audit.log.query import Search
from sieveline.audit.log.signing import Signer
from sieveline.audit.log.sql import Condition
from sieveline.audit.log.store import Store
from sieveline.errors import AuditError

SHIP_CURSOR = "ship:"  # `prune` spares what a cursor with this prefix has not passed

_BYTES_AT_A_TIME = 1 << 20
_READERS_WAIT_SECONDS = 5


class LocalStore(Store):
    """One log file. It holds no lock between reads, so writers never wait."""

    has_captures = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = log_path(path)
        self.location = str(self.path)
        self.database = Database(self.path)
        self.logs()

    @property
    def is_format_1(self) -> bool:
        """Whether nothing of format 2 has been written to the file."""
        return self.database.read(schema.version) == 1

    def logs(self) -> list[str]:
        return self.database.read(lambda _: [self.database.log])

    def head(self, log: str) -> Entry | None:
        return next(self._scan(log, [Condition("seq = (SELECT max(seq) FROM entries)")]), None)

    def entries(self, log: str, after: int = 0) -> Iterator[Entry]:
        # From the start means every row, even one that was given a number below 1.
        return self._scan(log, [], after=after or None)

    def policy(self, sha256: str) -> bytes | None:
        return self._body("policies WHERE sha256 = ?", sha256)

    def capture(self, entry: Entry) -> bytes | None:
        return self._body("captures WHERE seq = ?", entry.seq)

    def fault_in(self, entry: Entry, document: Document) -> str | None:
        expected = labels_of(document)
        if entry.labels == expected:
            return None
        pairs = zip(Labels._fields, entry.labels, expected, strict=True)
        column = next(name for name, stored, right in pairs if stored != right)
        return f"its {column} column was changed"

    def faults(self) -> Iterator[str]:
        if not self.database.read(schema.is_as_made):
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
        if not self.is_format_1:
            yield from self._faults_in_format_2()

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

    def record(self, log: str, act: NewEntry) -> str:
        """Adds an act to the chain, and returns its checkpoint."""

        def extend(connection: Connection) -> str:
            self.require(log)
            return Signer().extend(connection, log, [act])[0]

        return self.database.write(extend)

    def empty_journal(self) -> bool:
        """Deleted rows are overwritten with zeros, but their old pages stay in the journal."""
        deadline = time.monotonic() + _READERS_WAIT_SECONDS
        while not self.database.fold(empty_journal=True):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.002)
        return True

    def rows(self, statement: str, *values: Any) -> list[Any]:
        return self.database.read(lambda opened: opened.execute(statement, values).fetchall())

    def require(self, log: str) -> None:
        if log != self.database.log:
            raise AuditError(f"it is no longer log {log}")

    def close(self) -> None:
        self.database.close()

    def _find(self, search: Search, newest_first: bool) -> Iterator[Entry]:
        [log] = self.logs()
        last_old = self._last_of_format_1()
        scans = []
        if last_old is not None:
            old = [Condition("seq <= ?", (last_old,))]
            old += sql.conditions_for(search, is_format_1=True)
            scans.append(self._scan(log, old, newest_first=newest_first))
        if not self.is_format_1:
            new = [] if last_old is None else [Condition("seq > ?", (last_old,))]
            new += sql.conditions_for(search, is_format_1=False)
            is_by_person = "user" in search.names or "session" in search.names
            select = sql.SELECT_BY_PERSON if is_by_person else sql.SELECT
            scans.append(self._scan(log, new, newest_first=newest_first, select=select))
        candidates: Iterator[Entry] = chain(*(reversed(scans) if newest_first else scans))
        if search.query.record_id is not None:
            may_hold_id = sql.may_hold_id(search)
            candidates = (e for e in candidates if may_hold_id(e.body + (e.personal or b"")))
        return filter(search.confirms, candidates)

    def _acts(self, kind: str) -> Iterator[Entry]:
        if kind != PRUNE and self.is_format_1:
            return iter(())
        of_kind = Condition("run_id IS NULL AND instr(entries.body, ?)", (f'"kind":"{kind}"',))
        return self._scan(self.logs()[0], [of_kind])

    def _last_of_format_1(self) -> int | None:
        unsigned = "" if self.is_format_1 else "WHERE key IS NULL"
        [(last,)] = self.rows(f"SELECT max(seq) FROM entries {unsigned}")
        return None if last is None else int(last)

    def _faults_in_format_2(self) -> Iterator[str]:
        for (seq,) in self.rows("SELECT seq FROM personal EXCEPT SELECT seq FROM entries LIMIT 1"):
            yield f"the personal part {seq} belongs to no entry"
        for table in ("entries", "personal"):
            if self.rows(f"PRAGMA integrity_check({table})") != [("ok",)]:
                yield f"the table {table} is damaged, or disagrees with its indexes"

    def _body(self, source: str, key: str | int) -> bytes | None:
        found = self.rows(f"SELECT CAST(body AS BLOB) FROM {source}", key)
        return found[0][0] if found else None

    def _scan(
        self,
        log: str,
        conditions: Sequence[Condition],
        *,
        after: int | None = None,
        newest_first: bool = False,
        select: str = sql.SELECT,
    ) -> Iterator[Entry]:
        beyond, order = ("seq < ?", "DESC") if newest_first else ("seq > ?", "ASC")

        def some(connection: Connection) -> tuple[list[Entry], bool]:
            self.require(log)
            # First, since SQLite seeks by the first bound that it is given on each side.
            rest = Condition("true") if after is None else Condition(beyond, (after,))
            where = " AND ".join(condition.sql for condition in (rest, *conditions))
            values = [value for condition in (rest, *conditions) for value in condition.values]
            source = sql.SELECT_FORMAT_1 if schema.version(connection) == 1 else select
            statement = f"{source} WHERE {where} ORDER BY seq {order}"
            return _first_entries(connection, log, statement, values)

        has_more = True
        while has_more:
            entries, has_more = self.database.read(some)
            yield from entries
            after = entries[-1].seq if entries else after


def _first_entries(
    connection: Connection, log: str, statement: str, values: Sequence[Any]
) -> tuple[list[Entry], bool]:
    """As many as are read at a time, and whether there may be more."""
    entries, size = [], 0
    try:
        with closing(connection.execute(statement, values)) as found:
            for row in found:
                entries.append(Entry._make((log, *row[:7], row[7:])))
                size += len(row[3])
                if size > _BYTES_AT_A_TIME:
                    return entries, True
    except DatabaseError:
        if not entries:
            raise
        return entries, True  # the next read fails at the damaged row itself
    return entries, False
