"""What a run's own page shows. Only some runs have this in the report, since it is large."""

from collections.abc import Iterator, Sequence
from typing import Any

from sieveline.audit.log.entry import id_texts
from sieveline.audit.log.integrity import is_altered
from sieveline.audit.log.keys import Keyring
from sieveline.audit.queries.answers import WHO
from sieveline.audit.queries.cuts import CutText, cuts_of
from sieveline.audit.queries.exposure import exposures
from sieveline.audit.queries.stored_runs import StoredRun
from sieveline.audit.report.counts import kind_of
from sieveline.audit.report.run_table import Numbering
from sieveline.audit.shadows import compare_with_shadow
from sieveline.engine.run import Fate, Run, Step, as_text
from sieveline.wording import count


class Details:
    def __init__(self, keyring: Keyring) -> None:
        self.runs: list[dict[str, Any]] = []
        self._fates = Numbering()
        self._keyring = keyring

    def add(self, stored: StoredRun, shadow: StoredRun | None) -> None:
        entry, document, run = stored
        fates = run.fates()
        others = {name: value for name, value in run.bindings.items() if name not in WHO}
        detail = {
            "id": run.id,
            "checkpoint": entry.checkpoint,
            "altered": is_altered(entry, self._keyring) or not run.policy.description,
            "span": as_text(document["span_id"]),
            **{name: getattr(run, name) for name in ("agent", "call", "service", "host")},
            "bound": as_text(others) if others else None,
            "tokens": [int(run.tokens_before), int(run.tokens_after)],
            "hits": _hits(run),
            "omissions": [
                f"{line} ({step.stage})." for step in run.steps for line in _omissions(run, step)
            ],
            "ids": id_texts(run.ids),
            "fates": [self._number_of(fate) for fate in fates.values()],
            "duplicates": {
                str(position): int(fate.duplicate_of)
                for position, fate in fates.items()
                if fate.duplicate_of is not None
            },
            "shadow": shadow and self._shadow(run, shadow),
        }
        self.runs.append(detail)

    def fates(self) -> list[dict[str, Any]]:
        """What the numbers among a run's `fates` stand for."""
        return [fate._asdict() for fate in self._fates]

    def _number_of(self, fate: Fate) -> int:
        stage = fate.stage and as_text(fate.stage)
        reason = fate.reason and as_text(fate.reason)
        return self._fates[Fate(fate.fate, stage, reason, None, tuple(map(as_text, fate.changes)))]

    def _shadow(self, run: Run, shadow: StoredRun) -> dict[str, Any]:
        comparison = compare_with_shadow(run, shadow.run)
        return {
            "altered": is_altered(shadow.entry, self._keyring),
            "note": comparison.note,
            "records": [
                {
                    "position": found.position,
                    "id": id_texts([found.id])[0],
                    "enforced": self._number_of(found.was),
                    "shadow": self._number_of(found.now),
                }
                for found in comparison.records
            ],
        }


def _hits(run: Run) -> list[dict[str, Any]]:
    return [
        {
            "position": None if hit.position is None else int(hit.position),
            "rule": as_text(hit.rule),
            "field": as_text(hit.field),
            "lines": hit.lines and _line_range(hit.lines),
            "action": as_text(hit.action),
            "digest": hit.digest and as_text(hit.digest),
            "seen": exposure.seen,
            "cause": exposure.cause,
            "stage": exposure.stage and as_text(exposure.stage),
        }
        for hit, exposure in exposures(run)
    ]


def _omissions(run: Run, step: Step) -> Iterator[str]:
    """What a step took out of the records that stayed, or from around them."""
    facts = step.details
    for cut in cuts_of(run, step):
        yield _cut_in_words(run, cut)
    if facts.get("items_cut"):
        yield f"Cut {count(facts['items_cut'], 'item')} from lists or objects"
    if facts.get("left_out"):
        names = [f"“{name}”" for name in facts["left_out"]]
        unnamed = facts.get("left_out_count", 0) - len(names)
        if unnamed > 0:
            names.append(f"{unnamed:,} more")
        yield f"Left out {', '.join(names)}"
    for found in facts.get("redactions", ()):
        values = count(found["count"], f"{found['kind']} value")
        yield f"Redacted {values} in the field “{found['field']}”"
    if facts.get("pinned_lost"):
        yield f"Withheld {count(facts['pinned_lost'], 'pinned record')}"
    for field in step.missing_fields:
        yield f"Looked for the field “{field}”, which no record had"


def _cut_in_words(run: Run, cut: CutText) -> str:
    if kind_of(run) == "page":
        return f"Delivered {_lines(cut.kept)} of {cut.lines:d} from {_place(run, cut)}"
    return f"Cut {_lines(cut.cut)} of {cut.lines:d} from {_place(run, cut)}"


def _place(run: Run, cut: CutText) -> str:
    field = "the text" if cut.field == "*" else f"the field “{cut.field}”"
    if cut.position is None:
        return f"{field}, outside the records"
    record_id = run.id_at(cut.position)
    if record_id is not None:
        return f"{field} of record {as_text(record_id)}"
    return field if run.records_in == 1 else f"{field} of the record at position {cut.position}"


def _lines(ranges: Sequence[Sequence[int]]) -> str:
    is_one_line = len(ranges) == 1 and ranges[0][0] == ranges[0][1]
    return f"{'line' if is_one_line else 'lines'} {', '.join(map(_line_range, ranges))}"


def _line_range(ends: Sequence[int]) -> str:
    return "–".join(dict.fromkeys(f"{line:d}" for line in ends))
