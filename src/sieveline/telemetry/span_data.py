"""What a run's spans say. Live export and export from the audit log both start here."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sieveline.engine.origin import McpRequest
from sieveline.engine.roles import Role
from sieveline.engine.run import ALLOWED, Hit, Receipt, Run, Step, as_text
from sieveline.telemetry import names
from sieveline.telemetry.identity import identity
from sieveline.telemetry.tally import as_label, name_of
from sieveline.telemetry.text import escape_for_display
from sieveline.wording import count

MAX_ID_BYTES = 4096  # a full batch of spans must stay under gRPC's 4 MiB
MAX_HIT_ID_BYTES = 2048
MAX_DIGESTS = 8
MAX_NAMES = 16  # in a list of rules, reasons or fields
TOOL_ERROR = "tool_error"  # the conventions' `error.type` for an MCP result with `isError`

_LARGEST_INT = 2**63 - 1  # OTLP drops an attribute that is larger
_ID_OVERHEAD = 6  # the most that OTLP spends on framing one string of an array
_IDENTITY = {
    "tool": names.TOOL_NAME,
    "policy": names.POLICY_NAME,
    "tenant": names.TENANT,
    "user": names.USER,
    "session": names.SESSION,
    "agent": names.AGENT,
    "call": names.CALL,
}
_DETAILS = {
    "budget": names.BUDGET,
    "overrun": names.BUDGET_OVERRUN,
    "emptied": names.BUDGET_EMPTIED,
    "pinned_lost": names.PINS_LOST,
}


class SpanData(NamedTuple):
    name: str
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    failed: bool


def run_span(run: Run) -> SpanData:
    attributes = _common(run, run)
    attributes[names.SPAN_KIND] = "CHAIN"
    attributes[names.TOKENIZER] = escape_for_display(run.tokenizer)
    attributes[names.ENFORCED] = run.enforced
    for name, text in identity(run).items():
        attributes[_IDENTITY[name]] = text
    if names.SESSION in attributes:
        attributes[names.CONVERSATION] = attributes[names.SESSION]
    if run.mcp_request:
        attributes |= _mcp_attributes(run.mcp_request)
    hits = run.hits
    # Phoenix and MLflow show these two in a span's row.
    attributes[names.INPUT] = _amounts(run.records_in, run.tokens_before)
    attributes[names.OUTPUT] = _outcome(run, hits)
    if run.shadow_of:  # under names of its own, so that no search for real runs or hits finds it
        attributes[names.SHADOW_OF] = run.shadow_of
        attributes[names.SHADOW_HITS] = len(hits)
        return SpanData(names.SHADOW_SPAN, run.start_ns, run.end_ns, attributes, failed=False)
    attributes[names.TOOL_LABEL] = as_label(name_of(run))
    attributes[names.QUARANTINE_HITS] = len(hits)
    if hits:
        attributes[names.QUARANTINE_HIT] = True  # Jaeger cannot search for "more than 0"
        attributes[names.QUARANTINE_RULES] = _rules(hits)
        attributes[names.SPAN_KIND] = "GUARDRAIL"
    if allowed := sum([len(step.hits) for step in run.steps]) - len(hits):
        attributes[names.QUARANTINE_ALLOWED] = allowed
    if run.tool_error:
        attributes.setdefault(names.ERROR_TYPE, TOOL_ERROR)
    failed = names.ERROR_TYPE in attributes
    return SpanData(names.RUN_SPAN, run.start_ns, run.end_ns, attributes, failed)


def stage_spans(run: Run) -> list[SpanData]:
    return [] if run.shadow_of else [_stage_span(run, step) for step in run.steps]


def audit_attributes(receipt: Receipt) -> dict[str, str]:
    """What the run span gains once the audit entry has been written."""
    known = {names.AUDIT_CHECKPOINT: receipt.checkpoint, names.AUDIT_ERROR: receipt.audit_error}
    return {name: value for name, value in known.items() if value}


def _mcp_attributes(request: McpRequest) -> dict[str, str]:
    known = {
        names.MCP_METHOD: request.method,
        names.REQUEST_ID: request.id,
        names.MCP_VERSION: request.protocol_version,
    }
    return {name: escape_for_display(text) for name, text in known.items() if text}


@cache
def _kind(role: Role) -> str:
    if role & (Role.GATE | Role.SCREEN | Role.REDACTION):
        return "GUARDRAIL"
    if role & (Role.SCORE | Role.ORDER) and Role.BUDGET not in role:
        return "RERANKER"
    return "CHAIN"


def _stage_span(run: Run, step: Step) -> SpanData:
    attributes = _common(run, step)
    ids, truncated = _ids(run, step.dropped() if run.ids and step.drops else (), MAX_ID_BYTES)
    attributes[names.SPAN_KIND] = "GUARDRAIL" if step.hits else _kind(step.role)
    attributes[names.STAGE_NAME] = step.stage
    attributes[names.DROPPED_COUNT] = sum([len(drop.positions) for drop in step.drops])
    attributes[names.DROPPED_IDS] = ids
    attributes[names.DROPPED_IDS_TRUNCATED] = truncated
    if step.drops:
        attributes[names.DROPPED_REASONS] = _listed([drop.reason for drop in step.drops])
    if step.hits or Role.SCREEN in step.role:
        attributes.update(_hit_attributes(run, step))
    if step.missing_fields:
        attributes[names.MISSING_FIELDS] = _listed(step.missing_fields)
    for key in step.details.keys() & _DETAILS:
        attributes[_DETAILS[key]] = min(step.details[key], _LARGEST_INT)
    name = f"{names.SCOPE}.{step.stage}"
    return SpanData(name, step.start_ns, step.end_ns, attributes, step.error is not None)


def _hit_attributes(run: Run, step: Step) -> dict[str, Any]:
    hits = [hit for hit in step.hits if hit.action != ALLOWED]
    attributes = {names.QUARANTINE_HITS: len(hits), names.QUARANTINE_RULES: _rules(hits)}
    if len(hits) < len(step.hits):
        attributes[names.QUARANTINE_ALLOWED] = len(step.hits) - len(hits)
    if digests := [hit.digest for hit in hits if hit.digest]:
        attributes[names.QUARANTINE_DIGESTS] = tuple(dict.fromkeys(digests))[:MAX_DIGESTS]
    if hits and run.ids:  # a flagged record is not among the dropped
        positions = sorted({hit.position for hit in hits if hit.position is not None})
        attributes[names.QUARANTINE_IDS], _ = _ids(run, positions, MAX_HIT_ID_BYTES)
    return attributes


def _outcome(run: Run, hits: Sequence[Hit]) -> str:
    """A line with no record text, and what matters most at its start."""
    parts = []
    if hits:
        parts.append(f"{count(len(hits), 'quarantine hit').upper()} ({', '.join(_rules(hits))})")
    if run.tool_error:
        parts.append("the tool reported an error")
    amounts = _amounts(run.records_out, run.tokens_after)
    if run.error:
        parts.append(f"failed with {run.error}")
    elif run.enforced and not run.shadow_of:
        parts.append(f"sent {amounts}")
    else:
        parts.append(f"would have sent {amounts}")
    return "; ".join(parts)


def _amounts(records: int, tokens: int) -> str:
    return f"{count(records, 'record')}, {count(tokens, 'token')}"


def _rules(hits: Sequence[Hit]) -> tuple[str, ...]:
    return _listed(sorted({hit.rule for hit in hits}))


def _common(run: Run, part: Run | Step) -> dict[str, Any]:
    attributes: dict[str, Any] = {
        names.FINGERPRINT: run.policy.fingerprint,
        names.RUN_ID: run.id,
        names.RECORDS_IN: part.records_in,
        names.RECORDS_OUT: part.records_out,
        names.TOKENS_BEFORE: part.tokens_before,
        names.TOKENS_AFTER: part.tokens_after,
        names.TOKENS_DELTA: part.tokens_after - part.tokens_before,
    }
    if part.error:
        attributes[names.ERROR_TYPE] = part.error
    return attributes


def _listed(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple([escape_for_display(text, 64) for text in texts[:MAX_NAMES]])


def _ids(run: Run, positions: Sequence[int], room: int) -> tuple[tuple[str, ...], bool]:
    """As many of these records' ids as fit in `room` bytes, and whether any were left out."""
    texts: list[str] = []
    for position in positions:
        if (found := run.ids[position]) is not None:
            text = found if type(found) is str else as_text(found)
            room -= (len(text) if text.isascii() else len(text.encode())) + _ID_OVERHEAD
            if room < 0:
                return tuple(texts), True
            texts.append(text)
    return tuple(texts), False
