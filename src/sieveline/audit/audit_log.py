"""Writes runs to a log file."""

import os
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Protocol, Self

from sieveline.audit.log.database import Database, log_path
from sieveline.audit.log.encoding import Capture, NewEntry, StoredPolicy, encode_run, stored_policy
from sieveline.audit.log.signing import Signer
from sieveline.engine.run import PolicyInfo, Receipt, Run
from sieveline.engine.secret import KEY_VARIABLE, given_secret, kept_secret
from sieveline.errors import AuditError, InputError
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger
from sieveline.telemetry.problems import ProblemKind, report_problem

_MOST_CACHED_POLICIES = 256


class _RunningShipper(Protocol):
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
    run's input and `arg` values are kept for `replay`; `capture="hits"` keeps only the passages
    that hit. `ship_to` is the URL of an OpenSearch index that gets a copy in the background.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        best_effort: bool = False,
        capture: Capture = False,
        ship_to: str | None = None,
    ) -> None:
        if capture not in (True, False, "hits"):
            raise AuditError(f'capture must be True, False or "hits", not {capture!r}')
        self.path = log_path(path)
        self.best_effort = best_effort
        self.capture = capture
        self._signer = Signer()
        _warn_if_key_is_not_kept()
        self._database = Database(self.path, on_loss=partial(_report_loss, self.path))
        self._policies: dict[str, tuple[PolicyInfo, StoredPolicy]] = {}
        self._waiting: deque[_Waiting] = deque()
        self._shipper: _RunningShipper | None = None
        try:
            self._database.read(lambda to: self._signer.check(to, self._database.log))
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
        """Makes the file whole without its journal, and ships what has yet to be shipped."""
        self._database.tidy()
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
        try:
            policy = self._stored(run.policy)
            return encode_run(run, receipt, self._signer.key, policy, self.capture)
        except (InputError, TypeError) as error:
            raise AuditError(f"the run cannot be written as an audit entry: {error}") from error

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
        entries = [waiting.entry for waiting in batch]
        return self._signer.extend(connection, self._database.log, entries)


def _report_loss(path: Path, loss: str) -> None:
    report_problem(ProblemKind.AUDIT_LOG_REPLACED, path=str(path), loss=loss)


def _warn_if_key_is_not_kept() -> None:
    if not given_secret() and not kept_secret():
        fix = f"the key cannot be saved, so it ends with this process; set {KEY_VARIABLE}"
        guarded(logger().warning, "sieveline.audit_key_not_kept", fix=fix)
