"""A stored run as spans, and an entry as log records, before either is encoded."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from sieveline.audit.log.entry import RUN, Document, Entry, decode_run
from sieveline.engine.run import Receipt, Run
from sieveline.telemetry import names, settings
from sieveline.telemetry.span_data import SpanData, audit_attributes, run_span, stage_span
from sieveline.telemetry.text import inert

Signal = Literal["traces", "logs"]

ENTRY_EVENT = "sieveline.audit.entry"
PART_CHARS = 200_000  # at four bytes each, a part still fits a batch


class Span(NamedTuple):
    trace_id: str
    span_id: str
    parent_id: str  # empty for a root
    data: SpanData


class LogRecord(NamedTuple):
    time_ns: int
    trace_id: str  # both ids are empty for an entry that is not a run
    span_id: str
    body: str
    attributes: dict[str, Any]


def spans_of(run: Run, receipt: Receipt) -> Iterator[Span]:
    root = run_span(run)
    root.attributes.update(audit_attributes(receipt))
    yield Span(receipt.trace_id, receipt.span_id, receipt.parent_span_id or "", root)
    for step, span_id in zip(run.steps, receipt.step_span_ids, strict=True):
        yield Span(receipt.trace_id, span_id, receipt.span_id, stage_span(run, step))


def log_records_of(entry: Entry, document: Document) -> Iterator[LogRecord]:
    """The body is the very text that was hashed, so a copy of the chain can be checked."""
    attributes: dict[str, Any] = {
        names.AUDIT_CHECKPOINT: entry.checkpoint,
        "sieveline.audit.prev": entry.prev,
    }
    ids = "", ""
    if document["kind"] == RUN:
        ids = document["trace_id"], document["span_id"]
        labels = {
            names.RUN_ID: document["run_id"],
            names.FINGERPRINT: document["policy"]["fingerprint"],
            names.TOOL_NAME: document["tool"],
            names.TENANT: document["tenant"],
        }
        attributes.update({name: inert(text) for name, text in labels.items() if text})
    text = entry.body.decode()
    starts = range(0, len(text), PART_CHARS)
    for number, start in enumerate(starts, 1):
        place = {"sieveline.audit.part": number, "sieveline.audit.parts": len(starts)}
        body = text[start : start + PART_CHARS]
        yield LogRecord(document["time_ns"], *ids, body, attributes | place)


def items_of(signal: Signal, entry: Entry, document: Document) -> Iterator[Span | LogRecord]:
    if signal == "logs":
        return log_records_of(entry, document)
    return spans_of(*decode_run(entry, document)) if document["kind"] == RUN else iter(())


def resource_attributes() -> dict[str, Any]:
    """What the variables say. An id made up for this process would make each resend differ."""
    attributes: dict[str, Any] = dict(settings.resource().attributes)
    if "service.instance.id" not in settings.variable("OTEL_RESOURCE_ATTRIBUTES"):
        attributes.pop("service.instance.id", None)
    if attributes["service.name"].startswith("unknown_service"):
        attributes["service.name"] = names.SCOPE
    return attributes
