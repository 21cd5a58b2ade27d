"""Checks each chain in a store, in one pass and in flat memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sieveline.audit.log.chain import START, Checkpoint, is_keyed, key_fault, link, sha256
from sieveline.audit.log.entry import PRUNE, RUN, Entry, reading
from sieveline.audit.log.store import Store
from sieveline.engine.ids import audit_key
from sieveline.errors import AuditError

MOST_FAULTS = 20  # for each log; the rest are only counted


class Fault(NamedTuple):
    seq: int | None  # the first entry that it concerns, if it concerns any
    text: str


class Pruning(NamedTuple):
    """The record that accounts for the missing start of a log."""

    seq: int
    time: str
    before: str
    last_seq: int


@dataclass
class LogVerdict:
    log: str
    entries: int = 0
    runs: int = 0
    first_seq: int | None = None
    head: str | None = None  # the checkpoint of the last entry
    pruned: Pruning | None = None
    confirmed: int = 0  # how many of the given checkpoints hold
    faults: list[Fault] = field(default_factory=list)  # the earliest entry first
    fault_count: int = 0

    @property
    def keyed(self) -> bool:
        return is_keyed(self.log)


class Verdict(NamedTuple):
    logs: list[LogVerdict]
    faults: list[str]  # those that belong to no one log

    @property
    def intact(self) -> bool:
        return not self.faults and not any(log.faults for log in self.logs)


def verify(
    store: Store, checkpoints: Iterable[Checkpoint] = (), advance: Callable[[], None] = lambda: None
) -> Verdict:
    """Checks every log, with the key in SIEVELINE_AUDIT_KEY if there is one.

    `advance` is called for each entry read.
    """
    given: defaultdict[str, list[Checkpoint]] = defaultdict(list)
    for checkpoint in dict.fromkeys(checkpoints):
        given[checkpoint.log].append(checkpoint)
    logs = store.logs()
    faults = [
        f"a checkpoint names log {log}, which is not here: it was removed or replaced"
        for log in sorted(set(given) - set(logs))
    ]
    verdicts = [_verify_log(store, log, given[log], advance) for log in logs]
    try:
        faults += store.faults()
    except AuditError as error:
        faults.append(str(error))
    return Verdict(verdicts, faults)


def has_own_hash(entry: Entry, key: bytes | None) -> bool:
    return entry.hash == link(entry.log, entry.seq, entry.prev, sha256(entry.body), key)


def _verify_log(
    store: Store, log: str, checkpoints: Sequence[Checkpoint], advance: Callable[[], None]
) -> LogVerdict:
    key = audit_key()
    if fault := key_fault(log, key):
        hint = "" if is_keyed(log) else "; if it should be, it was rewritten without the key"
        return LogVerdict(log, faults=[Fault(None, fault + hint)], fault_count=1)
    while True:
        verdict = _Walk(store, log, key, checkpoints).verdict(advance)
        if not verdict.faults or not _was_pruned_meanwhile(store, verdict):
            return verdict


def _was_pruned_meanwhile(store: Store, verdict: LogVerdict) -> bool:
    try:
        first = next(store.entries(verdict.log), None)
    except AuditError:
        return False
    return first is not None and verdict.first_seq is not None and first.seq > verdict.first_seq


class _Walk:
    def __init__(
        self, store: Store, log: str, key: bytes | None, checkpoints: Sequence[Checkpoint]
    ) -> None:
        self._store = store
        self._key = key
        self._checkpoints = checkpoints
        self._found = LogVerdict(log)
        self._last = Checkpoint(log, 0, START)
        self._start = self._last  # what the first entry that is there says came before it
        self._hashes: dict[int, str | None] = dict.fromkeys(c.seq for c in checkpoints)
        self._policies: set[str] = set()

    def verdict(self, advance: Callable[[], None]) -> LogVerdict:
        found = self._found
        try:
            for entry in self._store.entries(found.log):
                self._visit(entry)
                advance()
        except AuditError as error:
            seq = self._last.seq
            self._fault(seq + 1, f"it cannot be checked past entry {seq}: {error}")
        else:
            if self._start.seq > 0 and found.pruned is None:
                text = f"{_missing(1, self._start.seq)}, and no prune accounts for that"
                found.faults.insert(0, Fault(1, text))
                found.fault_count += 1
            for checkpoint in self._checkpoints:
                self._confirm(checkpoint)
        found.head = str(self._last)
        return found

    def _visit(self, entry: Entry) -> None:
        found, last = self._found, self._last
        if found.first_seq is None:
            found.first_seq = entry.seq
            if entry.seq > 1:
                last = self._start = Checkpoint(entry.log, entry.seq - 1, entry.prev)
        if entry.seq > last.seq + 1:
            self._fault(last.seq + 1, _missing(last.seq + 1, entry.seq - 1))
        if not has_own_hash(entry, self._key):
            fault: str | None = "it was changed, moved or inserted: its hash does not match"
        elif entry.seq <= last.seq:
            fault = "it is out of sequence"
        elif entry.seq == last.seq + 1 and entry.prev != last.hash and not self._is_bad(last.seq):
            fault = f"it does not follow from entry {last.seq}: one of the two was replaced"
        else:
            fault = self._fault_in_body(entry)
        if fault:
            self._fault(entry.seq, f"entry {entry.seq}: {fault}")
        if entry.seq in self._hashes:
            self._hashes[entry.seq] = entry.hash
        found.entries += 1
        self._last = Checkpoint(entry.log, entry.seq, entry.hash)

    def _fault_in_body(self, entry: Entry) -> str | None:
        try:
            document = entry.document()
            with reading(entry):
                fault = self._store.fault_in(entry, document)
                if document["kind"] == RUN:
                    self._found.runs += 1
                    return self._fault_in_policy(**document["policy"]) or fault
                if document["kind"] != PRUNE:
                    return "it is of an unknown kind"
                if (document["last_seq"], document["last_hash"]) == self._start[1:]:
                    facts = document["time"], document["before"], document["last_seq"]
                    self._found.pruned = Pruning(entry.seq, *facts)
                return fault
        except AuditError as error:
            return str(error)

    def _fault_in_policy(self, fingerprint: str, **policy: str) -> str | None:
        digest = policy["sha256"]
        if digest in self._policies:
            return None
        self._policies.add(digest)
        body = self._store.policy(digest)
        if body is None:
            return f"its policy {fingerprint} was removed"
        return None if sha256(body) == digest else f"its policy {fingerprint} was changed"

    def _confirm(self, checkpoint: Checkpoint) -> None:
        seq, start, last = checkpoint.seq, self._start, self._last
        known = START if seq == 0 else start.hash if seq == start.seq else self._hashes[seq]
        if known == checkpoint.hash:
            self._found.confirmed += 1
        elif seq > last.seq:
            text = f"{_missing(last.seq + 1, seq)} from the end: the checkpoint is of entry {seq}"
            self._fault(last.seq + 1, text)
        elif known is not None:
            text = f"entry {seq} does not match its checkpoint: the log was rewritten up to there"
            self._fault(seq, text)
        elif seq < start.seq and self._found.pruned:
            text = f"the checkpoint of entry {seq} cannot be confirmed, because that was pruned"
            self._fault(seq, f"{text}; give one of entry {start.seq} or later")
        else:
            self._fault(seq, f"the checkpoint's entry {seq} is missing")

    def _is_bad(self, seq: int) -> bool:
        return bool(self._found.faults) and self._found.faults[-1].seq == seq

    def _fault(self, seq: int | None, text: str) -> None:
        self._found.fault_count += 1
        if len(self._found.faults) < MOST_FAULTS:
            self._found.faults.append(Fault(seq, text))


def _missing(first: int, last: int) -> str:
    return (
        f"entry {first} is missing" if first == last else f"entries {first} to {last} are missing"
    )
