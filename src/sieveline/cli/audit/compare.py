"""`sieveline audit compare`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import click

from sieveline.audit.log.entry import reading
from sieveline.audit.log.integrity import is_altered
from sieveline.audit.log.store import Query, Store
from sieveline.audit.queries.answers import Answer, heading
from sieveline.audit.queries.stored_runs import RunReader
from sieveline.cli.audit import display, options
from sieveline.cli.audit.differences import difference_as_json, difference_as_line
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import audit_option, say
from sieveline.engine.run import Run
from sieveline.errors import AuditError
from sieveline.wording import count

if TYPE_CHECKING:
    from sieveline.audit.shadows import Comparison

_SIDES = ("enforced", "shadow")
_HOW_TO_SHADOW = "start one with --shadow FILE on `proxy`, or Policy.load(path, shadow=FILE)"
_TOTALS = {
    "records_out": "records delivered",
    "records_withheld": "records withheld",
    "tokens_after": "tokens delivered",
    "quarantine_hits": "quarantine hits",
    "error": "failed runs",
}


class ShadowedRun(NamedTuple):
    heading: Answer  # of the run that counted
    shadow: Run
    comparison: "Comparison"


@click.command
@audit_option
@options.filters
@options.json_flag
def compare(audit: str | None, query: Query, as_json: bool) -> None:
    """List the records and tokens on which a shadow policy differs.

    Each run that differs is shown, with the records that the shadow policy would let in, keep
    out or change. Totals follow. With --hits, a hit under either policy counts.

    \b
    Examples:
      sieveline audit compare --since 24h
      sieveline audit compare --tool search --tenant acme --json
    """
    totals = _Totals()
    altered: list[Answer] = []

    def differing() -> Iterator[ShadowedRun]:
        for found in _shadowed_runs(store, query):
            advance()
            totals.add(found.comparison)
            if found.heading["altered"]:
                altered.append(found.heading)
            if found.comparison.differs:
                yield found
        if not totals.runs:
            raise AuditError(f"no matching run had a shadow policy; {_HOW_TO_SHADOW}")

    with (
        options.opened(audit) as store,
        display.distrusting(altered),
        progress("Comparing", streams=True) as advance,
    ):
        if as_json:
            display.json_array(map(_as_json, differing()))
            return
        for found in differing():
            _print(found)
        totals.print()


def _shadowed_runs(store: Store, query: Query) -> Iterator[ShadowedRun]:
    from sieveline.audit.shadows import Shadows, compare_with_shadow

    reader, shadows = RunReader(store), Shadows(store, query)
    for entry in store.find(query._replace(shadow=False, hits=False)):
        _, document, run = reader.read(entry)
        with reading(entry):
            shadow_entry = shadows.take(run.id)
            if shadow_entry is None:
                continue
            shadow = reader.read(shadow_entry).run
            if query.hits and not run.hits and not shadow.hits:
                continue
            about_run = heading(run, entry, document, store.keyring)
            about_run["altered"] |= is_altered(shadow_entry, store.keyring)
            about_run["altered"] |= not (run.policy.description and shadow.policy.description)
            comparison = compare_with_shadow(run, shadow)
        yield ShadowedRun(about_run, shadow, comparison)


def _as_json(found: ShadowedRun) -> Answer:
    about_run, shadow, comparison = found
    return {
        **about_run,
        "shadow_run_id": shadow.id,
        "shadow_fingerprint": shadow.policy.fingerprint,
        "totals": {
            "enforced": comparison.enforced._asdict(),
            "shadow": comparison.shadow._asdict(),
        },
        "note": comparison.note,
        "records": [difference_as_json(record, _SIDES) for record in comparison.records],
    }


def _print(found: ShadowedRun) -> None:
    enforced, shadow, records, note = found.comparison
    names = *display.time_and_run(found.heading), found.heading["tool"]
    facts = [f"tokens {enforced.tokens_after:,} > {shadow.tokens_after:,}"]
    if enforced.quarantine_hits != shadow.quarantine_hits:
        facts.append(f"hits {enforced.quarantine_hits:,} > {shadow.quarantine_hits:,}")
    say("  ".join(map(display.cell, [*names, ", ".join(facts)])))
    for side, effect in zip(_SIDES, (enforced, shadow), strict=True):
        if effect.error:
            say(f"  the {side} policy raised {display.cell(effect.error)}")
    if note:
        say(f"  its records cannot be compared: {note}")
    for record in records:
        say(difference_as_line(record, _SIDES))


class _Totals:
    def __init__(self) -> None:
        self.runs = self._differing = 0
        self._changes: Counter[str] = Counter()
        self._sums: Counter[tuple[str, str]] = Counter()  # by side and measure

    def add(self, comparison: "Comparison") -> None:
        self.runs += 1
        self._differing += comparison.differs
        self._changes.update(record.change for record in comparison.records)
        for side, effect in zip(_SIDES, (comparison.enforced, comparison.shadow), strict=True):
            for measure, value in effect._asdict().items():
                self._sums[side, measure] += bool(value) if measure == "error" else value

    def print(self) -> None:
        if self._differing:
            say()
        say(
            f"The shadow policy differs on {self._differing:,} of {count(self.runs, 'run')}. "
            f"It would let in {count(self._changes['let_in'], 'record')}, "
            f"keep out {self._changes['kept_out']:,} and change {self._changes['changed']:,}."
        )
        rows = [
            (label, *(f"{self._sums[side, measure]:,}" for side in _SIDES))
            for measure, label in _TOTALS.items()
        ]
        display.table(("in all", *_SIDES), rows)
