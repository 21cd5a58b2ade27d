"""The records on which two runs of the same input differ."""

from typing import Any, Literal, NamedTuple

from sieveline.audit.rerun import envelope_of
from sieveline.engine.run import Fate, Run
from sieveline.errors import PolicyError
from sieveline.shaping.rule import ANYWHERE


class Difference(NamedTuple):
    position: int
    id: Any
    was: Fate
    now: Fate

    @property
    def change(self) -> Literal["changed", "let_in", "kept_out"]:
        if self.was.fate == self.now.fate:
            return "changed"
        return "let_in" if self.now.fate == "delivered" else "kept_out"


def differences_between(run: Run, again: Run) -> list[Difference]:
    """By the policies' verdicts, whether or not they were enforced."""
    was, now = run.verdicts(), again.verdicts()
    if again.error and not now:
        now = dict.fromkeys(was, Fate("dropped", None, "error"))
    elif not _take_the_same_records(run, again):
        raise PolicyError("the two policies take their records from different places")
    elif again.records_in == 1 != run.records_in:  # one verdict for the whole result
        now = dict.fromkeys(was, now[0])
    elif run.records_in == 1 != again.records_in:
        was, run = dict.fromkeys(now, was[0]), again
    return [
        Difference(position, _id_at(position, run, again), fate, now[position])
        for position, fate in was.items()
        if position in now and fate != now[position]
    ]


def _take_the_same_records(run: Run, again: Run) -> bool:
    paths = [envelope_of(either)[0] for either in (run, again)]
    if again.tool_error or ANYWHERE in paths:
        return run.records_in == again.records_in or 1 in (run.records_in, again.records_in)
    return paths[0] == paths[1]


def _id_at(position: int, run: Run, again: Run) -> Any:
    has_own = run.ids or again.records_in != run.records_in
    return (run if has_own else again).id_at(position)
