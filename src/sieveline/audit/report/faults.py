"""Says which run a fault in the chain concerns, since an entry's number means little."""

from contextlib import suppress
from typing import NamedTuple

from sieveline.audit.log.entry import RUN, reading
from sieveline.audit.log.store import Store
from sieveline.audit.log.verdict import Verdict
from sieveline.audit.times import iso_time
from sieveline.engine.run import as_text
from sieveline.errors import AuditError

_MOST_TRIED = 3  # entries, from the fault on


class FaultyRun(NamedTuple):
    """As its entry now has it. If that is missing or unreadable, the next run."""

    entry: int
    time: str
    tool: str | None
    run_id: str


def faulty_runs(store: Store, verdict: Verdict) -> dict[tuple[str, int], FaultyRun]:
    places = [(log.log, fault.seq) for log in verdict.logs for fault in log.faults if fault.seq]
    found = {place: _first_run_from(store, *place) for place in places}
    return {place: run for place, run in found.items() if run}


def _first_run_from(store: Store, log: str, seq: int) -> FaultyRun | None:
    with suppress(AuditError):
        for _, entry in zip(range(_MOST_TRIED), store.entries(log, seq - 1), strict=False):
            with suppress(AuditError), reading(entry):
                document = entry.document()
                if document["kind"] == RUN:
                    time = iso_time(document["time_ns"])[:19].replace("T", " ")
                    tool = document["tool"] and as_text(document["tool"])
                    return FaultyRun(entry.seq, time, tool, as_text(document["run_id"]))
    return None
