"""Reads a store once to verify it, and once for what the report says."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.entry import Entry, decode_run, reading
from sieveline.audit.log.keys import Keyring
from sieveline.audit.log.store import Query, Store
from sieveline.audit.log.verdict import Verdict
from sieveline.audit.log.verify import verify
from sieveline.audit.queries.answers import intact_policy
from sieveline.audit.report.totals import Totals
from sieveline.engine.run import Run
from sieveline.errors import AuditError
from sieveline.records.fields import all_are

_BYTES_A_RUN = 4000  # of entries, on average, so that large runs do not make a large page
_LEAST_BYTES = 2_000_000
_MOST_RECORDS = 10_000_000  # in one run

Status = Literal["intact", "broken", "unverified", "empty"]


@dataclass
class Findings:
    location: str
    query: Query
    verdict: Verdict
    keyring: Keyring
    totals: Totals = field(default_factory=Totals)
    embedded: list[Entry] = field(default_factory=list)
    policies: dict[str, Any] = field(default_factory=dict)  # descriptions, by digest
    unreadable: int = 0  # entries
    cut_short: str | None = None  # why the store could not be read to its end

    @property
    def status(self) -> Status:
        status = self.verdict.status
        if status == "altered" or self.unreadable:
            return "broken"
        if status == "unchecked" or self.cut_short:
            return "unverified"
        return status


def gather(
    store: Store,
    query: Query,
    detail: int,  # how many runs are embedded with their records
    checkpoints: Iterable[Checkpoint] = (),
    advance: Callable[[], None] = lambda: None,
) -> Findings:
    verdict = verify(store, checkpoints, advance)
    found = Findings(store.location, query, verdict, store.keyring)
    # Runs that arrive from now on were not verified, so the page must not vouch for them.
    ends = {log.log: _last_verified(log.head) if not log.faults else None for log in verdict.logs}
    latest, notable = _Latest(detail), _Latest(detail // 2)
    try:
        for order, entry in enumerate(store.find(query._replace(shadow=False))):
            advance()
            if (end := ends.get(entry.log, 0)) is not None and entry.seq > end:
                continue
            try:
                is_notable = _count(entry, found.totals)
            except AuditError:
                found.unreadable += 1
                continue
            latest.add(order, entry)
            if is_notable:
                notable.add(order, entry)
        found.policies = _descriptions(store, found.totals)
    except AuditError as error:
        found.cut_short = str(error)
    chosen = dict(notable.entries)
    for order, entry in reversed(latest.entries):
        if len(chosen) < detail:
            chosen[order] = entry
    found.embedded = [chosen[order] for order in sorted(chosen, reverse=True)]
    return found


class _Latest:
    """The last entries added, up to a number and a size."""

    def __init__(self, most: int) -> None:
        self.entries: deque[tuple[int, Entry]] = deque()
        self._most = most
        self._room = self._capacity = max(most * _BYTES_A_RUN, _LEAST_BYTES)

    def add(self, order: int, entry: Entry) -> None:
        if len(entry.body) > self._capacity:  # it would push out all others, and then itself
            return
        self.entries.append((order, entry))
        self._room -= len(entry.body)
        while self._room < 0 or len(self.entries) > self._most:
            self._room += len(self.entries.popleft()[1].body)


def _last_verified(head: str | None) -> int:
    return int(head.split(":")[-2]) if head else 0


def _count(entry: Entry, totals: Totals) -> bool:
    """Adds the run to the totals, and says whether it had a hit or failed."""
    document = entry.document()
    run, _ = decode_run(entry, document)
    with reading(entry):
        if not _can_be_summed(run, document["policy"]["sha256"]):
            raise ValueError
        totals.add(run, document["policy"]["sha256"])
        return bool(run.error or run.hits)


def _can_be_summed(run: Run, policy: str) -> bool:
    """An altered entry can hold anything, and the page must still come out and say so."""
    counts = [run.start_ns, run.records_in, run.tokens_before, run.tokens_after]
    texts = [policy, run.tokenizer, run.policy.fingerprint, *(hit.rule for hit in run.hits)]
    texts += [text for text in (run.tool, run.error, run.policy.name) if text is not None]
    for step in run.steps:
        counts += step.records_in, step.records_out, step.tokens_after
        texts += step.stage, *(d.reason for d in step.drops), *(c.kind for c in step.changes)
    return (
        all_are(int, counts)
        and all_are(str, texts)
        and policy.isascii()
        and 0 <= min(counts) <= max(counts) < 2**63
        and run.records_in <= (len(run.ids) or _MOST_RECORDS)
    )


def _descriptions(store: Store, totals: Totals) -> dict[str, Any]:
    """A stored policy that fails its digest is left out: it is not what the runs were under."""
    changed = (version for _, *pair in totals.switches for version in pair)
    digests = {digest for digest, _ in (*totals.funnels, *changed)}
    found = {digest: intact_policy(store, digest) for digest in digests}
    return {digest: policy for digest, policy in found.items() if policy is not None}
