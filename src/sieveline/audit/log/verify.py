"""Checks each chain in a store, in one pass and in flat memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from sieveline.audit.log import format_1
from sieveline.audit.log.acts import ERASE, PRUNE, PRUNE_CAPTURES, ROTATE, is_act
from sieveline.audit.log.chain import START, Checkpoint
from sieveline.audit.log.entry import FORMAT, RUN, DamagedLog, Document, Entry, reading
from sieveline.audit.log.integrity import (
    PartsCheck,
    has_own_personal_part,
)
from sieveline.audit.log.keys import short
from sieveline.audit.log.store import Store
from sieveline.audit.log.trust import Trust
from sieveline.audit.log.verdict import (
    Fault,
    KeyUse,
    LogVerdict,
    Pruning,
    Verdict,
    entries_from,
)
from sieveline.engine.secret import KEY_VARIABLE
from sieveline.errors import AuditError


def verify(
    store: Store,
    checkpoints: Iterable[Checkpoint] = (),
    advance: Callable[[], None] = lambda: None,
    public_keys: frozenset[str] = frozenset(),
) -> Verdict:
    """Checks every log against `public_keys`, or else against the keys at hand.

    `advance` is called for each entry read.
    """
    given = list(dict.fromkeys(checkpoints))
    try:
        while True:
            acts = _latest_acts(store)
            verdict = _verify_once(store, given, advance, public_keys)
            # A prune, an erasure or a rotation during the walk can look like tampering.
            if verdict.status != "altered" or acts == _latest_acts(store):
                return verdict
    except DamagedLog as error:
        return Verdict([], [str(error)], [])


def _latest_acts(store: Store) -> list[str]:
    kinds = PRUNE, PRUNE_CAPTURES, ERASE, ROTATE
    return [act.entry.checkpoint for kind in kinds for act in store.acts(kind)]


def _verify_once(
    store: Store,
    checkpoints: Sequence[Checkpoint],
    advance: Callable[[], None],
    public_keys: frozenset[str],
) -> Verdict:
    by_log: defaultdict[str, list[Checkpoint]] = defaultdict(list)
    for checkpoint in checkpoints:
        by_log[checkpoint.log].append(checkpoint)
    logs, verdict = store.logs(), Verdict([], [], [])
    for log in sorted(set(by_log) - set(logs)):
        if store.is_excerpt:
            verdict.unchecked.append(f"a checkpoint names log {log}, which is not in this export")
        else:
            text = f"a checkpoint names log {log}, which is not here: it was removed or replaced"
            verdict.faults.append(text)
    trust, parts = Trust(store, public_keys), PartsCheck(store)
    for log in logs:
        verdict.logs.append(_Walk(store, log, trust, parts, by_log[log]).verdict(advance))
    if store.export_key:
        faults, unchecked = trust.judge_export(store.export_key, verdict.logs)
        verdict.faults.extend(faults)
        verdict.unchecked.extend(unchecked)
    try:
        verdict.faults.extend(store.faults())
    except DamagedLog as error:
        verdict.faults.append(str(error))
    except AuditError as error:
        verdict.unchecked.append(str(error))
    return verdict


class _Walk:
    def __init__(
        self,
        store: Store,
        log: str,
        trust: Trust,
        parts: PartsCheck,
        checkpoints: Sequence[Checkpoint],
    ) -> None:
        self._store = store
        self._trust = trust
        self._retired = trust.retirements(log)
        self._parts = parts
        self._checkpoints = checkpoints
        self._found = LogVerdict(log)
        self._keys: dict[str, KeyUse] = {}
        self._last = Checkpoint(log, 0, START)
        self._start = self._last  # what the first entry that is there says came before it
        self._hashes: dict[int, str | None] = dict.fromkeys(c.seq for c in checkpoints)

    def verdict(self, advance: Callable[[], None]) -> LogVerdict:
        found = self._found
        try:
            for entry in self._store.entries(found.log):
                self._visit(entry)
                advance()
        except DamagedLog as error:
            seq = self._last.seq
            found.add_fault(seq + 1, f"it is damaged after entry {seq}: {error}")
        except AuditError as error:
            found.unchecked.append(f"it cannot be read past entry {self._last.seq}: {error}")
        else:
            self._conclude()
        found.head = str(self._last)
        return found

    def _conclude(self) -> None:
        found, is_whole = self._found, not self._store.is_excerpt
        if is_whole and self._start.seq > 0 and found.pruned is None:
            text = f"{entries_from(1, self._start.seq)} missing, and no prune accounts for that"
            found.faults.insert(0, Fault(1, text))
            found.fault_count += 1
        if (
            is_whole
            and found.unsigned
            and not format_1.is_checkable(found.log, self._store.keyring)
        ):
            found.unchecked.append(
                f"its entries of format 1 are keyed, and {KEY_VARIABLE} is not set to their key"
            )
        confirmed = [c.seq for c in self._checkpoints if self._confirm(c)]
        found.confirmed = len(confirmed)
        found.keys = list(self._keys.values())
        self._trust.judge(found, max(confirmed, default=0))

    def _visit(self, entry: Entry) -> None:
        found, last = self._found, self._last
        if found.first_seq is None:
            found.first_seq = entry.seq
            if entry.seq > 1:
                last = self._start = Checkpoint(entry.log, entry.seq - 1, entry.prev)
        if entry.seq > last.seq + 1 and not self._store.is_excerpt:
            found.add_fault(last.seq + 1, f"{entries_from(last.seq + 1, entry.seq - 1)} missing")
        fault = self._parts.fault_in_link(entry) or self._fault_in_signer(entry)
        fault = fault or self._fault_in_order(entry, last) or self._fault_in_body(entry)
        if fault:
            found.add_fault(entry.seq, f"entry {entry.seq}: {fault}")
        if entry.seq in self._hashes:
            self._hashes[entry.seq] = entry.hash
        found.entries += 1
        self._last = Checkpoint(entry.log, entry.seq, entry.hash)

    def _fault_in_signer(self, entry: Entry) -> str | None:
        if entry.key is None:
            self._found.unsigned += 1
            return "it is not signed, and follows entries that are" if self._keys else None
        use = self._keys.setdefault(entry.key, KeyUse(entry.key, entry.seq, entry.seq))
        use.last_seq, use.entries = entry.seq, use.entries + 1
        retired_at = self._retired.get(entry.key, entry.seq)
        if entry.seq > retired_at:
            return f"its key {short(entry.key)} was retired at entry {retired_at}"
        return None

    def _fault_in_order(self, entry: Entry, last: Checkpoint) -> str | None:
        if entry.seq <= last.seq:
            return "it is out of sequence"
        faults = self._found.faults
        follows_a_fault = bool(faults) and faults[-1].seq == last.seq
        if entry.seq == last.seq + 1 and entry.prev != last.hash and not follows_a_fault:
            return f"it does not follow from entry {last.seq}: one of the two was replaced"
        return None

    def _fault_in_body(self, entry: Entry) -> str | None:
        if not has_own_personal_part(entry):
            return "its personal part was changed"
        try:
            document = entry.document()
            with reading(entry):
                if document["format"] != (1 if entry.key is None else FORMAT):
                    return "its signature was removed or added"
                fault = self._store.fault_in(entry, document)
                if document["kind"] == RUN:
                    self._found.runs += 1
                    self._found.erased += document["erased"]
                    return self._parts.fault_in_run(entry, document) or fault
                return self._fault_in_act(entry, document) or fault
        except DamagedLog as error:
            return str(error)

    def _fault_in_act(self, entry: Entry, document: Document) -> str | None:
        if not is_act(document):
            return "it is of an unknown kind"
        is_prune = document["kind"] == PRUNE
        if is_prune and (document["last_seq"], document["last_hash"]) == self._start[1:]:
            facts = document["time"], document["before"], document["last_seq"]
            self._found.pruned = Pruning(entry.seq, *facts)
        return None

    def _confirm(self, checkpoint: Checkpoint) -> bool:
        found, seq, start, last = self._found, checkpoint.seq, self._start, self._last
        known = {start.seq: start.hash, 0: START}.get(seq, self._hashes[seq])
        if known == checkpoint.hash:
            return True
        cannot = f"the checkpoint of entry {seq} cannot be confirmed, because that"
        if known is not None:
            text = f"entry {seq} does not match its checkpoint: the log was rewritten up to there"
            found.add_fault(seq, text)
        elif self._store.is_excerpt:
            found.unchecked.append(f"{cannot} is not in this export")
        elif seq > last.seq:
            missing = f"{entries_from(last.seq + 1, seq)} missing from the end"
            found.add_fault(last.seq + 1, f"{missing}: the checkpoint is of entry {seq}")
        elif seq < start.seq and found.pruned:
            found.unchecked.append(f"{cannot} was pruned; give one of entry {start.seq} or later")
        else:
            found.add_fault(seq, f"the checkpoint's entry {seq} is missing")
        return False
