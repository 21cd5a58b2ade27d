"""Tells the model what was withheld. No withheld text is ever quoted."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sieveline.engine.account import Account
from sieveline.engine.run import FILTERED, OVER_BUDGET, Step
from sieveline.records.strings import Place

TOO_LARGE = "There are results, but the first is too large for the budget."

_REASONS = {
    OVER_BUDGET: "over the token budget",
    "not_allowed": "from unapproved sources",
    "quarantined": "quarantined as possible prompt injection",
    "duplicate": "duplicate",
    "no_match": "filtered out",
}
_MOST_NAMES = 5
_MOST_AUDITED_NAMES = 50


@dataclass
class Outside:
    """What was withheld from the envelope around the records."""

    left_out: list[str] = field(default_factory=list)  # safe names of lists and fields
    unnamed: int = 0  # left out as well
    quarantined: bool = False
    clipped: int = 0
    parts_clipped: int = 0

    @property
    def shortened(self) -> int:
        return self.clipped + self.parts_clipped

    @property
    def left_out_count(self) -> int:
        return len(self.left_out) + self.unnamed

    def leave_out(self, places: Sequence[Place], name: Callable[[Place], str]) -> None:
        named = places[: max(_MOST_AUDITED_NAMES - len(self.left_out), 0)]
        self.left_out += map(name, named)
        self.unnamed += len(places) - len(named)

    def left_out_details(self) -> dict[str, Any]:
        return {"left_out": list(self.left_out), "left_out_count": self.left_out_count}


def notice(
    shown: int,
    total: int,
    steps: Sequence[Step],
    pending: Account,
    outside: Outside,
    brief: bool,
    offer: Callable[[int], str | None] | None = None,
) -> str | None:
    """`offer` says how to get the records that were over the budget, given their number."""
    dropped = _withheld(steps, pending)
    total = max(total, shown + dropped.total())  # a custom stage may have made more records
    changes = (*pending.changes, *(change for step in steps for change in step.changes))
    excerpts = any(change.kind == "focused" for change in changes)
    if not (dropped or excerpts or outside.left_out or outside.quarantined or outside.shortened):
        return None
    paging = [words] if offer and (words := offer(dropped[OVER_BUDGET])) else []
    if brief:
        why = "budget" if OVER_BUDGET in dropped or excerpts or outside.shortened else "policy"
        return " ".join([f"{shown} of {total} shown ({why}); absence proves nothing.", *paging])
    form = ", as excerpts" if excerpts and shown else ""
    sentences = [f"Showing {shown} of {total} records{form}."]
    if dropped:
        counts = (f"{n} {_REASONS.get(why, why.replace('_', ' '))}" for why, n in dropped.items())
        sentences.append(f"Withheld: {', '.join(counts)}.")
    if not shown and OVER_BUDGET in dropped:
        sentences.append(TOO_LARGE)
    if outside.left_out:
        more = outside.left_out_count - _MOST_NAMES
        names = ", ".join(outside.left_out[:_MOST_NAMES])
        sentences.append(f"Left out: {names}{f' and {more} more' if more > 0 else ''}.")
    if outside.quarantined:
        sentences.append("Other text was quarantined.")
    if outside.shortened:
        sentences.append(f"Other text shortened: {outside.shortened}.")
    return " ".join([*sentences, "Absence here proves nothing.", *paging])


def _withheld(steps: Iterable[Step], pending: Account) -> Counter[str]:
    """A custom stage counts by how many fewer came out of it.

    How well its records can be followed depends on a trace's ids, and the notice must not.
    """
    dropped: Counter[str] = Counter()
    for step in steps:
        if step.inside is None:
            named = {d.reason: len(d.positions) for d in step.drops if d.reason != FILTERED}
            dropped += Counter(named)
            dropped += Counter(no_match=step.records_in - step.records_out - sum(named.values()))
    return dropped + Counter({drop.reason: len(drop.positions) for drop in pending.drops})
