"""What is said about a run's quarantine hits, in logs, callbacks and webhooks."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from sieveline.engine.ids import DIGEST_MARK, LONGEST_ID
from sieveline.engine.run import Hit, Receipt, Run
from sieveline.telemetry.identity import identity
from sieveline.telemetry.text import escape_for_display

MAX_FINDINGS = 10
MAX_IDS = 10

_WHOLE_ID = LONGEST_ID + len(DIGEST_MARK) + 64  # an id that was cut could not be looked up


@dataclass(frozen=True)
class HitPlace:
    """Where a hit lies, without its text."""

    record_id: str | None
    lines: tuple[int, int] | None  # the passage's first and last in its field, from 1
    digest: str | None  # the passage's SHA-256, by which a policy can allow it


@dataclass(frozen=True)
class Finding:
    """The hits of one rule on one field."""

    rule: str
    field: str
    action: str
    hits: int
    record_ids: tuple[str, ...]  # of the first few records that have one
    places: tuple[HitPlace, ...] = ()  # of the first few hits


@dataclass(frozen=True)
class Alert:
    """A run that had quarantine hits. It holds no record text, and every string is printable."""

    run_id: str
    trace_id: str
    time: float  # in seconds since the epoch
    tool: str | None
    tenant: str | None
    policy: str | None
    fingerprint: str
    enforced: bool  # False in observe mode, where the text still reached the model
    hits: int
    rules: tuple[str, ...]
    findings: tuple[Finding, ...]  # the first few; `hits` and `rules` cover them all
    user: str | None = None
    session: str | None = None
    agent: str | None = None
    call: str | None = None
    service: str | None = None
    host: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def alert_for(run: Run, receipt: Receipt) -> Alert | None:
    hits = run.hits
    if not hits or run.shadow_of:
        return None
    known: dict[str, Any] = {"tool": None, "tenant": None, "policy": None, **identity(run)}
    return Alert(
        run_id=run.id,
        trace_id=receipt.trace_id,
        time=run.end_ns / 1e9,
        fingerprint=run.policy.fingerprint,
        enforced=run.enforced,
        hits=len(hits),
        rules=tuple(sorted(map(escape_for_display, {hit.rule for hit in hits}))),
        findings=findings_in(run, hits),
        service=escape_for_display(run.service),
        host=escape_for_display(run.host),
        **known,
    )


def findings_in(run: Run, hits: list[Hit]) -> tuple[Finding, ...]:
    grouped: dict[tuple[str, str, str], list[Hit]] = {}
    for hit in hits:
        grouped.setdefault((hit.rule, hit.field, hit.action), []).append(hit)
    return tuple([_finding(run, alike) for alike in list(grouped.values())[:MAX_FINDINGS]])


def _finding(run: Run, hits: list[Hit]) -> Finding:
    positions = dict.fromkeys(hit.position for hit in hits if hit.position is not None)
    ids = tuple(
        [escape_for_display(found, _WHOLE_ID) for found in run.ids_at(list(positions))[:MAX_IDS]]
    )
    places = tuple([_place(run, hit) for hit in hits[:MAX_IDS]])
    first = hits[0]
    return Finding(
        escape_for_display(first.rule),
        escape_for_display(first.field),
        first.action,
        len(hits),
        ids,
        places,
    )


def _place(run: Run, hit: Hit) -> HitPlace:
    found = run.id_at(hit.position)
    return HitPlace(
        None if found is None else escape_for_display(found, _WHOLE_ID), hit.lines, hit.digest
    )
