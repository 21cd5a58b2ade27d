"""Tells the model what was withheld. No withheld text is ever quoted."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sieveline.engine.account import Account
from sieveline.engine.run import OVER_BUDGET, Step

TOO_LARGE = "There are results, but the first is too large for the budget."

_REASONS = {
    OVER_BUDGET: "over the token budget",
    "not_allowed": "from unapproved sources",
    "quarantined": "quarantined as possible prompt injection",
    "duplicate": "duplicate",
    "no_match": "filtered out",
}
_MOST_NAMES = 5


@dataclass
class Outside:
    """What was withheld from the envelope around the records."""

    left_out: list[str] = field(default_factory=list)  # safe names of lists and fields
    quarantined: int = 0
    clipped: int = 0
    parts_clipped: int = 0

    @property
    def shortened(self) -> int:
        return self.clipped + self.parts_clipped


def notice(
    shown: int,
    total: int,
    accounts: Iterable[Step | Account],
    outside: Outside,
    brief: bool,
    offer: Callable[[int], str | None] | None = None,
) -> str | None:
    """`offer` says how to get the records that were over the budget, given their number."""
    dropped: Counter[str] = Counter()
    excerpts = False
    for account in accounts:
        dropped.update({drop.reason: len(drop.positions) for drop in account.drops})
        excerpts = excerpts or any(change.kind == "focused" for change in account.changes)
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
        more = len(outside.left_out) - _MOST_NAMES
        names = ", ".join(outside.left_out[:_MOST_NAMES])
        sentences.append(f"Left out: {names}{f' and {more} more' if more > 0 else ''}.")
    for number, what in (outside.quarantined, "quarantined"), (outside.shortened, "shortened"):
        if number:
            sentences.append(f"Other text {what}: {number}.")
    return " ".join([*sentences, "Absence here proves nothing.", *paging])
