"""What is said about a run's quarantine hits, in logs, callbacks and webhooks."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from sieveline.engine.ids import DIGEST_MARK, LONGEST_ID
from sieveline.engine.run import Receipt, Run
from sieveline.telemetry.text import inert

MAX_FINDINGS = 10
MAX_IDS = 10

_WHOLE_ID = LONGEST_ID + len(DIGEST_MARK) + 64  # an id that was cut could not be looked up


@dataclass(frozen=True)
class Finding:
    """The hits of one rule on one field."""

    rule: str
    field: str
    action: str
    hits: int
    record_ids: tuple[str, ...]  # of the first few records that have one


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

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def alert_for(run: Run, receipt: Receipt) -> Alert | None:
    hits = run.hits
    if not hits:
        return None
    grouped: dict[tuple[str, str, str], list[int | None]] = {}
    for position, rule, field, action, *_ in hits:
        grouped.setdefault((rule, field, action), []).append(position)
    findings = [
        Finding(inert(rule), inert(field), action, len(positions), _first_ids(run, positions))
        for (rule, field, action), positions in list(grouped.items())[:MAX_FINDINGS]
    ]
    tenant = run.tenant
    return Alert(
        run_id=run.id,
        trace_id=receipt.trace_id,
        time=run.end_ns / 1e9,
        tool=run.tool and inert(run.tool),
        tenant=tenant and inert(tenant),
        policy=run.policy.name and inert(run.policy.name),
        fingerprint=run.policy.fingerprint,
        enforced=run.enforced,
        hits=len(hits),
        rules=tuple(sorted(map(inert, {rule for rule, _, _ in grouped}))),
        findings=tuple(findings),
    )


def _first_ids(run: Run, positions: list[int | None]) -> tuple[str, ...]:
    ids = run.ids_at([position for position in positions if position is not None])
    return tuple([inert(found, _WHOLE_ID) for found in ids[:MAX_IDS]])
