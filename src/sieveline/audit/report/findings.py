"""Reads a store once to verify it, and once for what the report says."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.entry import Entry, reading
from sieveline.audit.log.store import Query, Store
from sieveline.audit.log.verdict import Status, Verdict
from sieveline.audit.log.verify import verify
from sieveline.audit.queries.answers import intact_policy
from sieveline.audit.queries.gaps import pruned_period
from sieveline.audit.queries.stored_runs import RunReader, StoredRun
from sieveline.audit.report.changes import Changes, PolicyRun, Version
from sieveline.audit.report.counts import counts_of, shadow_counts
from sieveline.audit.report.detail_choice import Candidate, DetailChoice
from sieveline.audit.report.details import Details
from sieveline.audit.report.faults import FaultyRun, faulty_runs
from sieveline.audit.report.run_table import RunTable, is_notable
from sieveline.audit.shadows import Shadows, compare_with_shadow
from sieveline.errors import AuditError


@dataclass
class Findings:
    location: str
    query: Query
    verdict: Verdict
    details: Details
    faulty: dict[tuple[str, int], FaultyRun]  # by a fault's log and entry
    table: RunTable = field(default_factory=RunTable)
    changes: Changes = field(default_factory=Changes)
    descriptions: list[Any] = field(default_factory=list)  # by policy number; None if altered
    shadowed: set[tuple[int, int]] = field(default_factory=set)  # policies, each with its shadow
    pruned: str | None = None
    unreadable: int = 0  # entries
    cut_short: str | None = None  # why the store could not be read to its end

    @property
    def status(self) -> Status:
        if self.verdict.status == "altered" or self.unreadable:
            return "altered"
        return "unchecked" if self.cut_short else self.verdict.status


def gather(
    store: Store,
    query: Query,
    detail: int,  # how many runs have their records in the page
    checkpoints: Iterable[Checkpoint] = (),
    advance: Callable[[], None] = lambda: None,
    public_keys: frozenset[str] = frozenset(),
) -> Findings:
    verdict = verify(store, checkpoints, advance, public_keys)
    faulty = faulty_runs(store, verdict)
    found = Findings(store.location, query, verdict, Details(store.keyring), faulty)
    reader, chosen = RunReader(store), DetailChoice(detail)
    try:
        shadows = Shadows(store, query)
        for entry in _verified(store.find(query._replace(shadow=False)), verdict):
            advance()
            try:
                _add(entry, reader, shadows, found, chosen)
            except AuditError:
                found.unreadable += 1
        if query.since_ns is not None:
            found.changes.look_back(_earlier_runs(store, reader, found, advance))
        found.descriptions = [intact_policy(store, digest) for digest, *_ in found.table.policies]
        found.pruned = pruned_period(store, query)
    except AuditError as error:
        found.cut_short = str(error)
    for _, entry, shadow in chosen.entries():
        with suppress(AuditError), reading(entry):  # then it is a run without detail
            found.details.add(reader.read(entry), shadow and reader.read(shadow))
    return found


def _verified(entries: Iterable[Entry], verdict: Verdict) -> Iterator[Entry]:
    """Runs that arrived after the check were not verified, so the page must not vouch for them."""
    ends = {log.log: int(log.head.split(":")[-2]) for log in verdict.logs if log.head}
    faulty_logs = {log.log for log in verdict.logs if log.faults}
    for entry in entries:
        if entry.log in faulty_logs or entry.seq <= ends.get(entry.log, 0):
            yield entry


def _add(
    entry: Entry, reader: RunReader, shadows: Shadows, found: Findings, chosen: DetailChoice
) -> None:
    stored = reader.read(entry)
    with reading(entry):
        shadow_entry = shadows.take(stored.run.id)
        if found.query.shadow and shadow_entry is None:
            return
        counted = _counted(stored, found.table)
        shadow = shadow_entry and reader.read(shadow_entry)
        if shadow:
            comparison = compare_with_shadow(stored.run, shadow.run)
            shadow_policy = found.table.policy_number(shadow)
            counted.counts.update(shadow_counts(shadow_policy, comparison))
            found.shadowed.add((counted.version.policy, shadow_policy))
        found.table.add(stored, counted.counts, shadow.run if shadow else None)
        found.changes.add(counted)
        is_wanted = is_notable(stored.run) or (entry.log, entry.seq) in found.faulty
    chosen.add(Candidate(found.table.runs, entry, shadow_entry), is_wanted)


def _counted(stored: StoredRun, table: RunTable) -> PolicyRun:
    version = Version(table.policy_number(stored), bool(stored.run.enforced))
    return PolicyRun(stored.run, version, counts_of(stored.run))


def _earlier_runs(
    store: Store, reader: RunReader, found: Findings, advance: Callable[[], None]
) -> Iterator[PolicyRun]:
    query = found.query._replace(since_ns=None, until_ns=found.query.since_ns, shadow=False)
    for entry in store.find(query, newest_first=True):
        advance()
        with suppress(AuditError), reading(entry):
            yield _counted(reader.read(entry), found.table)
