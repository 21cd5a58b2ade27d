"""Remembers how far each destination has confirmed each log."""

from pathlib import Path
from sqlite3 import Connection

from sieveline.audit.export.endpoints import Endpoint
from sieveline.audit.export.output import private_file
from sieveline.audit.log import schema
from sieveline.audit.log.chain import Checkpoint, sha256
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.store import Query, Store
from sieveline.errors import AuditError
from sieveline.tokens.json_text import to_json


class Cursors:
    """They are kept in a log file that can be written, and otherwise in the user's state folder.

    A filter must not move a cursor past runs that it left out. So each filter has cursors of its
    own, and a span of time, which may be relative to now, has none.
    """

    def __init__(self, store: Store, endpoint: Endpoint, query: Query) -> None:
        self._store = store
        self._file = store if isinstance(store, LocalStore) and store.database.is_writable else None
        self._are_kept = query.since_ns is None and query.until_ns is None
        self._name = f"export:{endpoint.signal}:{endpoint}"
        choice: list[object] = [endpoint.url.query or None, query.tool, query.tenant]
        if query._replace(tool=None, tenant=None) != Query():
            choice += query
        if choice != [None] * len(choice):
            self._name += f"#{sha256(to_json(choice).encode())[:16]}"

    def load(self, log: str) -> int:
        """0 if in doubt: starting over repeats runs, but loses none."""
        if not self._are_kept:
            return 0
        if self._file:  # a log that is restored gets its cursors back too
            return self._file.cursor(self._name)
        try:
            seq, *latest = self._path(log).read_text().split()
            is_same_log = all(self._store.holds(Checkpoint.parse(text)) for text in latest)
            return int(seq) if is_same_log else 0
        except (FileNotFoundError, ValueError, AuditError):
            return 0

    def save(self, seq: int, latest: Checkpoint) -> None:
        """`latest` is the last entry that was sent. In a log without it, `seq` means nothing."""

        def store(connection: Connection) -> None:
            if schema.has_entry(connection, latest):
                connection.execute("REPLACE INTO cursors VALUES (?, ?)", (self._name, seq))

        if not self._are_kept:
            return
        if self._file:
            self._file.database.write(store)
            return
        path = self._path(latest.log)
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with private_file(path) as file:
            file.write(f"{seq} {latest}\n".encode())

    def _path(self, log: str) -> Path:
        import platformdirs

        name = sha256(to_json([self._store.location, log, self._name]).encode())
        return platformdirs.user_state_path("sieveline") / "cursors" / name
