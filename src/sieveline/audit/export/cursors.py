"""Remembers how far each destination has confirmed each log."""

from pathlib import Path

from sieveline.audit.export.endpoints import Endpoint
from sieveline.audit.export.output import private_file
from sieveline.audit.log.chain import sha256
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.store import Query, Store
from sieveline.tokens.json_text import to_json


class Cursors:
    """They are kept in a log file that can be written, and otherwise in the user's state folder.

    A filter must not move a cursor past runs that it left out. So a tool or tenant has cursors
    of its own, and a span of time, which may be relative to now, has none.
    """

    def __init__(self, store: Store, endpoint: Endpoint, query: Query) -> None:
        self._location = store.location
        self._file = store if isinstance(store, LocalStore) and store.database.is_writable else None
        self._are_kept = query == Query(tool=query.tool, tenant=query.tenant)
        self._name = f"export:{endpoint.signal}:{endpoint}"
        choice = [endpoint.url.query or None, query.tool, query.tenant]
        if choice != [None] * len(choice):
            self._name += f"#{sha256(to_json(choice).encode())[:16]}"

    def load(self, log: str) -> int:
        if not self._are_kept:
            return 0
        if self._file:
            return self._file.cursor(self._name)
        try:
            return int(self._path(log).read_bytes())
        except (FileNotFoundError, ValueError):  # starting over repeats runs, but loses none
            return 0

    def save(self, log: str, seq: int) -> None:
        if not self._are_kept:
            return
        if self._file:
            self._file.set_cursor(self._name, seq, log)
            return
        path = self._path(log)
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with private_file(path) as file:
            file.write(b"%d\n" % seq)

    def _path(self, log: str) -> Path:
        import platformdirs

        name = sha256(to_json([self._location, log, self._name]).encode())
        return platformdirs.user_state_path("sieveline") / "cursors" / name
