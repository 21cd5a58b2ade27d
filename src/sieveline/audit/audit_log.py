"""Writes runs to a log file."""

import os
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from sqlite3 import Connection
from typing import Protocol, Self

from sieveline.audit.log.chain import key_fault, sha256
from sieveline.audit.log.database import Database, log_path
from sieveline.audit.log.entry import StoredPolicy, encode_capture, encode_run, stored_policy
from sieveline.audit.log.schema import Labels, NewEntry, extend
from sieveline.engine.ids import KEY_VARIABLE, audit_key
from sieveline.engine.run import PolicyInfo, Receipt, Run
from sieveline.errors import AuditError, InputError

_MOST_CACHED_POLICIES = 256


class _Shipper(Protocol):
    def wake(self) -> None: ...

    def flush(self) -> object: ...

    def close(self) -> None: ...


@dataclass
class _Waiting:
    entry: NewEntry
    process: int = field(default_factory=os.getpid)
    taken: bool = False
    checkpoint: str | None = None
    failure: str = "the write to the audit log was interrupted"


class AuditLog:
    """A log for `instrument(audit=...)`. Threads, forks and other processes can share its file.

    With `best_effort`, a call goes on when its entry cannot be written. With `capture`, each
    run's input and `arg` values are kept for `replay`. `ship_to` is the URL of an OpenSearch
    index that gets a copy of the log, in the background.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        best_effort: bool = False,
        capture: bool = False,
        ship_to: str | None = None,
    ) -> None:
        self.path = log_path(path)
        self.best_effort = best_effort
        self.capture = capture
        self._key = audit_key()
        self._database = Database(self.path, creates=True, key=self._key)
        self._accepted_log: str | None = None
        self._policies: dict[str, tuple[PolicyInfo, StoredPolicy]] = {}
        self._waiting: deque[_Waiting] = deque()
        self._shipper: _Shipper | None = None
        try:
            self._database.read(lambda _: self._check_key())
        except AuditError:
            self._database.close()
            if not best_effort:
                raise
        if ship_to is not None:
            from sieveline.audit.fleet.background import BackgroundShipper  # slow to import

            self._shipper = BackgroundShipper(self.path, ship_to)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def append(self, run: Run, receipt: Receipt) -> str:
        """Writes and syncs the run's entry, and returns its checkpoint.

        A failure is an `AuditError` even with `best_effort`, which is for the caller to apply.
        """
        mine = _Waiting(self._new_entry(run, receipt))
        self._waiting.append(mine)
        with self._database.lock:
            if not mine.taken:
                self._write_waiting()
        if mine.checkpoint is None:
            raise AuditError(mine.failure)
        if self._shipper:
            self._shipper.wake()
        return mine.checkpoint

    def flush(self) -> None:
        """Ships what has yet to be shipped. The file itself is never behind."""
        if self._shipper:
            self._shipper.flush()

    def close(self) -> None:
        """Ends shipping and lets go of the file. A call still under way opens it again."""
        shipper, self._shipper = self._shipper, None
        try:
            if shipper:
                shipper.close()
        finally:
            self._database.close()

    def _new_entry(self, run: Run, receipt: Receipt) -> NewEntry:
        if audit_key() != self._key:  # the run's ids would have digests that `why` cannot find
            raise AuditError(f"{KEY_VARIABLE} has changed since the audit log was opened")
        try:
            policy = self._stored(run.policy)
            capture = encode_capture(run) if self.capture else None
            body = encode_run(
                run, receipt, key=self._key, policy_sha256=policy.sha256, capture=capture
            )
        except (InputError, TypeError) as error:
            raise AuditError(f"the run cannot be written as an audit entry: {error}") from error
        labels = Labels(run.start_ns, run.id, run.tool, run.tenant, policy.sha256)
        return NewEntry(labels, body, sha256(body), policy, capture)

    def _stored(self, policy: PolicyInfo) -> StoredPolicy:
        known = self._policies.get(policy.fingerprint)
        if known is None or known[0] is not policy:
            if len(self._policies) >= _MOST_CACHED_POLICIES:
                self._policies.clear()
            known = self._policies[policy.fingerprint] = policy, stored_policy(policy)
        return known[1]

    def _write_waiting(self) -> None:
        """One sync serves every thread that queued up during the last."""
        queued = [self._waiting.popleft() for _ in range(len(self._waiting))]
        # What was queued before a fork is the parent's to write.
        batch = [waiting for waiting in queued if waiting.process == os.getpid()]
        for waiting in batch:
            waiting.taken = True
        try:
            checkpoints = self._database.write(partial(self._extend, batch))
        except AuditError as error:
            for waiting in batch:
                waiting.failure = str(error)
        else:
            for waiting, checkpoint in zip(batch, checkpoints, strict=True):
                waiting.checkpoint = checkpoint

    def _extend(self, batch: list[_Waiting], connection: Connection) -> list[str]:
        self._check_key()
        entries = [waiting.entry for waiting in batch]
        return extend(connection, self._database.log, self._key, entries)

    def _check_key(self) -> None:
        log = self._database.log
        if log != self._accepted_log:
            if fault := key_fault(log, self._key):
                raise AuditError(f"{fault}; a log keeps the key that it began with, or none")
            self._accepted_log = log
