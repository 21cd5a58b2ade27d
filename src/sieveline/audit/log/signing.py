"""The one way to add to a log file's chain, and the choice of the key that signs."""

from collections.abc import Iterable
from sqlite3 import Connection

from sieveline.audit.log import schema
from sieveline.audit.log.acts import (
    ROTATE,
    Author,
    Handover,
    encode_handover,
    handovers_in,
    read_acts,
)
from sieveline.audit.log.chain import START, Checkpoint, link, sha256
from sieveline.audit.log.encoding import NewEntry
from sieveline.audit.log.entry import Entry
from sieveline.audit.log.keys import Key, retired_keys, short, writing_key
from sieveline.engine.secret import KEY_VARIABLE
from sieveline.errors import AuditError

_INSERT = (
    "INSERT INTO entries (seq, prev, hash, key, signature, body, time_ns, run_id, tool, tenant, "
    "policy, agent, trace_id, shadow_of, hits, tool_error) "
    "VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
)


class Signer:
    """Adds entries within the caller's transaction. It follows a rotation of the key."""

    def __init__(self) -> None:
        self.key = writing_key()

    def extend(self, connection: Connection, log: str, entries: Iterable[NewEntry]) -> list[str]:
        """Returns the entries' checkpoints."""
        schema.upgrade(connection)
        head, signer = _last_entry(connection, log)
        if signer != self.key.public:
            self._take_over(connection, log, signer)
            head, _ = _last_entry(connection, log)
        checkpoints = []
        for entry in entries:
            head = _insert(connection, head, self.key, entry)
            checkpoints.append(str(head))
        return checkpoints

    def check(self, connection: Connection, log: str) -> None:
        """Refuses a key that this log has retired. One that it has never seen is taken."""
        for handover in handovers(connection, log):
            if handover.old == self.key.public:
                raise AuditError(
                    f"the key {short(handover.old)} was retired at entry {handover.seq}; set "
                    f"{KEY_VARIABLE} to the secret of {short(handover.new)}, and start again"
                )

    def _take_over(self, connection: Connection, log: str, last_signer: str | None) -> None:
        retired = {handover.old for handover in handovers(connection, log)}
        if self.key.public in retired:
            self.key = writing_key()
            self.check(connection, log)
        # A rotation for another log has replaced the key that this user's logs share.
        for key in retired_keys():
            if key.public == last_signer != self.key.public and key.public not in retired:
                hand_over(connection, log, key, self.key, Author())


def hand_over(connection: Connection, log: str, old: Key, new: Key, author: Author) -> Checkpoint:
    schema.upgrade(connection)
    entry = encode_handover(old, new, author)
    head, _ = _last_entry(connection, log)
    return _insert(connection, _insert(connection, head, old, entry), new, entry)


def handovers(connection: Connection, log: str) -> list[Handover]:
    if schema.version(connection) == 1:
        return []
    rows = connection.execute(
        "SELECT seq, prev, hash, CAST(body AS BLOB), key, signature FROM entries "
        "WHERE run_id IS NULL AND instr(body, ?)",
        (f'"kind":"{ROTATE}"',),
    )
    return handovers_in(read_acts([Entry(log, *row) for row in rows], ROTATE))


def signed(before: Checkpoint, key: Key, new: NewEntry) -> Entry:
    """The entry that follows `before`."""
    log, seq, prev = before.log, before.seq + 1, before.hash
    message = link(log, seq, prev, key.public, new.body_sha256)
    signature = key.sign(message)
    return Entry(log, seq, prev, sha256(message), new.body, key.public, signature, new.personal)


def _last_entry(connection: Connection, log: str) -> tuple[Checkpoint, str | None]:
    """Its checkpoint, and the key that signed it."""
    rows = connection.execute("SELECT seq, hash, key FROM entries ORDER BY seq DESC LIMIT 1")
    seq, last_hash, key = next(iter(rows.fetchall()), (0, START, None))
    return Checkpoint(log, seq, last_hash), key


def _insert(connection: Connection, before: Checkpoint, key: Key, new: NewEntry) -> Checkpoint:
    entry = signed(before, key, new)
    seq, (*labels, user, session) = entry.seq, new.labels
    connection.execute(
        _INSERT, (seq, entry.prev, entry.hash, entry.key, entry.signature, entry.body, *labels)
    )
    if new.personal:
        row = seq, user, session, new.personal
        connection.execute("REPLACE INTO personal VALUES (?, ?, ?, CAST(? AS TEXT))", row)
    if new.policy and not _has_policy(connection, new.policy.sha256):
        connection.execute("INSERT INTO policies VALUES (?, CAST(? AS TEXT))", new.policy)
    if new.capture:
        connection.execute("REPLACE INTO captures VALUES (?, CAST(? AS TEXT))", (seq, new.capture))
    return Checkpoint(entry.log, seq, entry.hash)


def _has_policy(connection: Connection, sha256: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM policies WHERE sha256 = ?", (sha256,)).fetchall())
