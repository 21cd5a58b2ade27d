"""Pairs each run with its shadow policy's run, and says how the two differ."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from sieveline.audit.differences import Difference, differences_between
from sieveline.audit.log.entry import DamagedLog, Entry
from sieveline.audit.log.store import Query, Store
from sieveline.engine.run import Run
from sieveline.errors import PolicyError
from sieveline.recent import Recent

_MOST_WAITING = 10_000  # shadows that were written before those of earlier runs


class Effect(NamedTuple):
    """What a policy decided for one result, whether or not it was enforced."""

    records_out: int
    records_withheld: int
    tokens_after: int
    quarantine_hits: int
    error: str | None

    @classmethod
    def of(cls, run: Run) -> "Effect":
        withheld = sum(fate.fate == "dropped" for fate in run.verdicts().values())
        return cls(run.records_out, withheld, run.tokens_after, len(run.hits), run.error)


class Comparison(NamedTuple):
    enforced: Effect
    shadow: Effect
    records: list[Difference]
    note: str | None = None  # why the records could not be compared

    @property
    def differs(self) -> bool:
        return bool(self.records or self.note) or self.enforced != self.shadow


def compare_with_shadow(run: Run, shadow: Run) -> Comparison:
    """Both need their policy's description."""
    effects = Effect.of(run), Effect.of(shadow)
    try:
        return Comparison(*effects, differences_between(run, shadow))
    except PolicyError as error:
        return Comparison(*effects, [], str(error))


class Shadows:
    """The shadows of the runs that match a query. Ask for them in the order of those runs."""

    def __init__(self, store: Store, query: Query) -> None:
        # A shadow begins after its run, and has hits of its own.
        wanted = query._replace(shadow=True, until_ns=None, hits=False, run_prefix=None)
        self._to_come = {run_id for run_id, _ in _with_run_ids(store.find(wanted))}
        self._stream = _with_run_ids(store.find(wanted))
        self._waiting: Recent[Entry] = Recent(_MOST_WAITING)

    def take(self, run_id: str) -> Entry | None:
        if run_id in self._to_come:
            self._read_up_to(run_id)
        return self._waiting.pop(run_id)

    def _read_up_to(self, wanted: str) -> None:
        for run_id, entry in self._stream:
            self._to_come.discard(run_id)
            self._waiting.put(run_id, entry)
            if run_id == wanted:
                return


def _with_run_ids(shadows: Iterable[Entry]) -> Iterator[tuple[str, Entry]]:
    """Each with the id of the run that counted. A damaged one is for `verify` to name."""
    for entry in shadows:
        with suppress(DamagedLog):
            yield str(entry.document().get("shadow_of")), entry
