"""Runs as the JSON of `Trace.audit()` and the table of `Trace.report()`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sieveline.engine.run import Fate, Hit, IdField, Receipt, Run, Step
from sieveline.tokens.json_text import plain


def summary(recorded: Sequence[tuple[Run, Receipt | None]], id_field: IdField) -> dict[str, Any]:
    runs = [run for run, _ in recorded]
    policies = [
        fingerprint
        for run in runs
        for fingerprint in [run.policy.fingerprint] * (not run.policy.ad_hoc)
        + [*run.nested_policies]
    ]
    return {
        "policies": list(dict.fromkeys(policies)),
        "id_field": plain(id_field or next((run.id_field for run in runs if run.id_field), None)),
        **_totals(runs),
        "stages": [_stage(run, step) for run in runs for step in run.steps],
        "runs": [_run(run, receipt) for run, receipt in recorded],
    }


def _totals(runs: Sequence[Run]) -> dict[str, Any]:
    before = sum(run.tokens_before for run in runs)
    after = sum(run.tokens_after for run in runs)
    reduction = 1 - after / before if before else 0.0
    return {"tokens_before": before, "tokens_after": after, "reduction": reduction}


def _stage(run: Run, step: Step) -> dict[str, Any]:
    present = {
        "hits": [_hit(run, hit) for hit in step.hits],
        "changed": {change.kind: len(change.positions) for change in step.changes},
        "missing_field": list(step.missing_fields),
        "rebuilt": len(step.rebuilt),
        "inside": step.inside,
        "error": step.error,
    }
    return {
        "stage": step.stage,
        "records_in": step.records_in,
        "records_out": step.records_out,
        "tokens_before": step.tokens_before,
        "tokens_after": step.tokens_after,
        "dropped_ids": run.ids_at(step.dropped()),
        "dropped": {drop.reason: len(drop.positions) for drop in step.drops},
        "run_id": run.id,
        **plain(step.details),
        **{key: value for key, value in present.items() if value},
    }


def _run(run: Run, receipt: Receipt | None) -> dict[str, Any]:
    return {
        "run_id": run.id,
        "trace_id": receipt and receipt.trace_id,
        "tool": run.tool,
        "policy": run.policy.name,
        "fingerprint": run.policy.fingerprint,
        "pinned": run.policy.pinned,
        "enforced": run.enforced,
        "tokenizer": run.tokenizer,
        "bindings": plain(run.bindings),
        "records_in": run.records_in,
        "records_out": run.records_out,
        "tokens_before": run.tokens_before,
        "tokens_after": run.tokens_after,
        "error": run.error,
        "records": [_record(run, position, fate) for position, fate in run.fates().items()],
    }


def _record(run: Run, position: int, fate: Fate) -> dict[str, Any]:
    record = {
        "position": position,
        "id": run.id_at(position),
        "fate": fate.fate,
        "stage": fate.stage,
        "reason": fate.reason,
        "changes": list(fate.changes),
    }
    if fate.duplicate_of is not None:
        record["duplicate_of"] = fate.duplicate_of
    return record


def stage_table(runs: Sequence[Run]) -> str:
    rows: list[tuple[str, ...]] = [("stage", "in", "out", "tokens in", "tokens out", "notes")]
    for step in (step for run in runs for step in run.steps):
        counts = step.records_in, step.records_out, step.tokens_before, step.tokens_after
        name = f"{step.stage} (in {step.inside})" if step.inside else step.stage
        rows.append((name, *(f"{count:,}" for count in counts), _notes(step)))
    totals = _totals(runs)
    counts = (
        sum(run.records_in for run in runs),
        sum(run.records_out for run in runs),
        totals["tokens_before"],
        totals["tokens_after"],
    )
    change = (
        f"{abs(totals['reduction']):.0%} {'more' if totals['reduction'] < 0 else 'fewer'} tokens"
    )
    rows.append(("total", *(f"{count:,}" for count in counts), change))
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = (
        [name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), notes]
        for name, *numbers, notes in rows
    )
    return "\n".join("  ".join(cells).rstrip() for cells in lines)


def _notes(step: Step) -> str:
    counts: Counter[str] = Counter()
    counts.update({drop.reason: len(drop.positions) for drop in step.drops})
    counts.update({change.kind: len(change.positions) for change in step.changes})
    counts["hits outside the records"] = sum(hit.position is None for hit in step.hits)
    counts["rebuilt beyond recognition"] = len(step.rebuilt)
    counts["pinned lost"] = step.details.get("pinned_lost", 0)
    counts["tokens over budget"] = step.details.get("overrun", 0)
    notes = [f"{count:,} {label}" for label, count in counts.items() if count]
    notes += [f"no record has {field!r}" for field in step.missing_fields]
    notes += ["emptied by the budget"] * bool(step.details.get("emptied"))
    notes += [f"raised {step.error}"] * bool(step.error)
    return ", ".join(notes)


def _hit(run: Run, hit: Hit) -> dict[str, Any]:
    """A hit without its passage, which is record text."""
    described = {
        "id": run.id_at(hit.position),
        "position": hit.position,
        "rule": hit.rule,
        "field": hit.field,
        "action": hit.action,
    }
    if hit.lines:
        described["lines"] = list(hit.lines)
    if hit.digest:
        described["digest"] = hit.digest
    return described
