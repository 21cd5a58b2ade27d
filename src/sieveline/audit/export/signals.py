"""A stored run as the SDK's spans, and an entry as its log records."""

from functools import lru_cache
from typing import Any, Literal

from opentelemetry import trace
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from sieveline.audit.log.entry import RUN, Document, Entry, decode_run
from sieveline.audit.stored_roles import with_roles
from sieveline.engine.origin import Origin
from sieveline.engine.run import Receipt, Run
from sieveline.telemetry import names, sdk
from sieveline.telemetry.events import SEVERITIES, Level, span_context
from sieveline.telemetry.finished_spans import SCOPE, HashedResource, finished_spans
from sieveline.telemetry.span_data import run_span

Signal = Literal["traces", "logs"]

ENTRY_EVENT = "sieveline.audit.entry"
PART_CHARS = 200_000  # at four bytes each, a part still fits a request

_sdk_logs = sdk.module("sdk.logs")


class Signals:
    """Makes the items to export. What the `OTEL_*` variables say of the service comes first."""

    def __init__(self) -> None:
        self._resource = lru_cache(maxsize=256)(_resource)

    def spans_of(self, run: Run, receipt: Receipt) -> list[Any]:
        return finished_spans(run, receipt, self._resource(run.origin))

    def items_of(self, signal: Signal, entry: Entry, document: Document) -> list[Any]:
        recorded = decode_run(entry, document) if document["kind"] == RUN else None
        if signal == "logs":
            return self._log_records(entry, document["time_ns"], recorded)
        if recorded is None:
            return []
        run, receipt = recorded
        return self.spans_of(with_roles(run), receipt)

    def _log_records(
        self, entry: Entry, time_ns: int, recorded: tuple[Run, Receipt] | None
    ) -> list[Any]:
        """The body is the very text that was hashed, so a copy of the chain can be checked."""
        attributes = {names.AUDIT_CHECKPOINT: entry.checkpoint, "sieveline.audit.prev": entry.prev}
        if entry.key and entry.signature:
            attributes["sieveline.audit.key"] = entry.key
            attributes["sieveline.audit.signature"] = entry.signature
        level: Level = "info"
        ids, origin = trace.INVALID_SPAN_CONTEXT, None
        if recorded:
            run, receipt = recorded
            attributes |= run_span(run).attributes
            ids, origin = span_context(receipt), run.origin
            if run.error and not run.shadow_of:
                level = "error"
            elif names.QUARANTINE_HIT in attributes:
                level = "warning"
        text = entry.body.decode()
        parts = [text[start : start + PART_CHARS] for start in range(0, len(text), PART_CHARS)]
        records = []
        for number, part in enumerate(parts, 1):
            place = {"sieveline.audit.part": number, "sieveline.audit.parts": len(parts)}
            record = sdk.logs.LogRecord(
                timestamp=time_ns,
                context=trace.set_span_in_context(trace.NonRecordingSpan(ids)),
                severity_text=level.upper(),
                severity_number=SEVERITIES[level],
                body=part,
                attributes=attributes | place,
                event_name=ENTRY_EVENT,
            )
            records.append(_sdk_logs.ReadableLogRecord(record, self._resource(origin), SCOPE))
        return records


def _resource(origin: Origin | None) -> Resource:
    """With no instance id made up for this process, which would make each resend differ."""
    recorded = {"service.name": names.SCOPE}
    if origin and origin.service:  # an entry of format 1 has none
        recorded = {"service.name": origin.service, "host.name": origin.host}
    return HashedResource({**recorded, **OTELResourceDetector().detect().attributes})
