"""What one run adds to the report's totals. The page sums these for the runs in view.

A count's name is a tuple of words, of which the first is its group. A zero is left out.
"""

from collections import Counter
from typing import Literal

from sieveline.audit.queries.exposure import exposures
from sieveline.audit.shadows import Comparison
from sieveline.engine.run import ALLOWED, Run
from sieveline.records.fields import all_are

Counts = Counter[tuple[str, ...]]
Kind = Literal["result", "page", "refusal", "definitions"]

_MOST_RECORDS = 10_000_000  # in one run
_LARGEST_COUNT = 2**53  # that a browser holds exactly


def kind_of(run: Run) -> Kind:
    """By its first step's facts as well as its name, which a custom stage can have too."""
    for step in run.steps[:1]:
        if step.stage == "page" and "after_run" in step.details:
            return "page"
        if step.stage == "refusal" and any(drop.reason == "writes_mark" for drop in step.drops):
            return "refusal"
        if step.stage == "definitions" and "digests" in step.details:
            return "definitions"
    return "result"


def counts_of(run: Run) -> Counts:
    """Raises ValueError for values that only an altered entry can hold."""
    if not 0 <= run.records_in <= (len(run.ids) or _MOST_RECORDS):
        raise ValueError("an impossible number of records")
    counts: Counts = Counter({("runs",): 1})
    for hit, exposure in exposures(run):
        group = "excepted" if hit.action == ALLOWED else "hit"
        counts[group, exposure.seen, hit.rule] += 1
    kind = kind_of(run)
    if kind == "result":
        _count_records(run, counts)
        _count_stages(run, counts)
    elif kind == "page":  # its records were counted in the run that first cut them
        counts["tokens", "paged"] = run.tokens_after
    return checked(counts)


def shadow_counts(policy: int, comparison: Comparison) -> Counts:
    """`policy` is the shadow policy's number in the page."""
    measures = Counter(record.change for record in comparison.records).items()
    counts: Counts = Counter({("shadow", str(policy), name): n for name, n in measures})
    counts["shadow", str(policy), "runs"] = 1
    counts["shadow", str(policy), "differs"] = int(comparison.differs)
    counts["shadow", str(policy), "not_compared"] = int(comparison.note is not None)
    for side, effect in ("enforced", comparison.enforced), ("shadow", comparison.shadow):
        counts["shadow", str(policy), side, "withheld"] = effect.records_withheld
        counts["shadow", str(policy), side, "tokens"] = effect.tokens_after
        counts["shadow", str(policy), side, "hits"] = effect.quarantine_hits
        counts["shadow", str(policy), side, "failed"] = int(effect.error is not None)
    return checked(counts)


def checked(counts: Counts) -> Counts:
    """An altered entry can hold anything, and the page must still come out and say so."""
    values = list(counts.values())
    words = [word for name in counts for word in name]
    if not all_are(str, words) or not all_are(int, values):
        raise ValueError("a name or a count of the wrong type")
    if max(map(abs, values)) >= _LARGEST_COUNT:
        raise ValueError("an impossible count")
    return Counter({name: value for name, value in counts.items() if value})


def _count_records(run: Run, counts: Counts) -> None:
    counts["records",] = run.records_in
    for position, fate in run.fates().items():
        if fate.fate == "unknown":
            counts["caution", "rebuilt"] = 1
        elif fate.fate == "dropped" and position < run.records_in:
            # A rebuilt record is known to be withheld only because its run failed.
            reason = "error" if fate.reason in (None, "rebuilt") else str(fate.reason)
            counts["withheld", reason] += 1
        elif fate.changes and run.enforced:
            counts.update(("changed", change) for change in set(fate.changes))
    if run.records_in > 1 and (not run.ids or None in run.ids):
        counts["caution", "without_ids"] = 1
    if not run.error:
        counts["tokens", "received"] = run.tokens_before
    if not run.error and run.enforced:
        counts["tokens", "removed"] = run.tokens_before - run.tokens_after


def _count_stages(run: Run, counts: Counts) -> None:
    """What each stage did, or in observe mode would have done."""
    for step in () if run.error else run.steps:
        name = f"{step.stage} (in {step.inside})" if step.inside else step.stage
        counts["stage", name, "tokens"] += step.tokens_before - step.tokens_after
        for drop in step.drops:
            counts["stage", name, "withheld", drop.reason] += len(drop.positions)
        for change in step.changes:
            counts["stage", name, "changed", change.kind] += len(change.positions)
