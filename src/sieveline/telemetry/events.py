"""A run's log events, sent to structlog and to an OpenTelemetry logger."""

from collections.abc import Iterator
from typing import Any, Literal

from opentelemetry import trace

from sieveline.engine.origin import this_process
from sieveline.engine.run import ALLOWED, Receipt, Run
from sieveline.telemetry import names
from sieveline.telemetry.alerts import Alert, Finding, findings_in
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.identity import identity
from sieveline.telemetry.logs import logger
from sieveline.telemetry.problems import Problem
from sieveline.telemetry.sdk import is_stand_in, logs
from sieveline.telemetry.span_data import MAX_NAMES
from sieveline.telemetry.text import escape_for_display

Level = Literal["info", "warning", "error"]
Event = tuple[Level, str, dict[str, Any]]

SEVERITIES = {
    "info": logs.SeverityNumber.INFO,
    "warning": logs.SeverityNumber.WARN,
    "error": logs.SeverityNumber.ERROR,
}


class Events:
    """Uses `provider`, or whichever provider the application has set by the time of a run."""

    def __init__(self, level: Level = "info", provider: logs.LoggerProvider | None = None) -> None:
        self._lowest = SEVERITIES[level].value
        self._provider = provider
        self._backlog = getattr(provider, "backlog", None)  # see `DirectLoggerProvider`
        self._otel: tuple[logs.LoggerProvider, logs.Logger] | None = None

    def send(self, run: Run, receipt: Receipt, alert: Alert | None) -> None:
        events = [*self._events(run, receipt, alert)]
        events = [event for event in events if SEVERITIES[event[0]].value >= self._lowest]
        if not events:
            return
        common = _common(run, receipt)
        guarded(_to_structlog, events, common)
        otel = self._otel_logger()
        if otel and self._backlog:
            self._backlog.add(_to_otel, otel, events, common, run.end_ns, receipt)
        elif otel:
            _to_otel(otel, events, common, run.end_ns, receipt)

    def send_problem(self, problem: Problem) -> None:
        """To OpenTelemetry alone: structlog has had it already."""
        if otel := self._otel_logger():
            otel.emit(
                timestamp=int(problem.time * 1e9),
                severity_number=SEVERITIES["error"],
                severity_text="ERROR",
                body=problem.event,
                attributes=problem.facts,
                event_name=problem.event,
            )

    def _otel_logger(self) -> logs.Logger | None:
        provider = self._provider or logs.get_logger_provider()
        if is_stand_in(provider):
            return None
        known = self._otel
        if known is None or known[0] is not provider:
            known = self._otel = provider, provider.get_logger(names.SCOPE)
        return known[1]

    def _events(self, run: Run, receipt: Receipt, alert: Alert | None) -> Iterator[Event]:
        if run.shadow_of:
            yield "info", names.SHADOW_SPAN, _outcome(run, receipt)
            return
        yield "error" if run.error else "info", names.RUN_SPAN, _outcome(run, receipt)
        if receipt.audit_error:
            yield "error", "sieveline.audit_failed", {"error": receipt.audit_error}
        for finding in alert.findings if alert else ():
            yield "warning", "sieveline.quarantine_hit", _finding_fields(finding)
        if allowed := [hit for step in run.steps for hit in step.hits if hit.action == ALLOWED]:
            for finding in findings_in(run, allowed):
                yield "info", "sieveline.quarantine_allowed", _finding_fields(finding)
        yield from _step_warnings(run)


class StepWarnings(Events):
    """For a plain `trace()`, whose owner sees hits and errors without a log."""

    def _events(self, run: Run, receipt: Receipt, alert: Alert | None) -> Iterator[Event]:
        return iter(()) if run.shadow_of else _step_warnings(run)


def _step_warnings(run: Run) -> Iterator[Event]:
    count_error = None
    for step in run.steps:
        for field in step.missing_fields[:MAX_NAMES]:
            yield (
                "warning",
                "sieveline.missing_field",
                {"stage": step.stage, "field": escape_for_display(field)},
            )
        if lost := step.details.get("pinned_lost"):
            yield "warning", "sieveline.pinned_lost", {"stage": step.stage, "records": lost}
        if not count_error and (count_error := step.details.get("count_error")):
            yield "warning", "sieveline.count_error", {"stage": step.stage, "error": count_error}


def _finding_fields(finding: Finding) -> dict[str, Any]:
    """Flat, since many log stores take no nested values."""
    fields = dict(vars(finding))
    places = fields.pop("places")
    fields["lines"] = tuple("{}-{}".format(*place.lines) for place in places if place.lines)
    fields["digests"] = tuple(place.digest for place in places if place.digest)
    return fields


def _outcome(run: Run, receipt: Receipt) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "fingerprint": run.policy.fingerprint,
        "records_in": run.records_in,
        "records_out": run.records_out,
        "tokens_before": run.tokens_before,
        "tokens_after": run.tokens_after,
        "hits": len(run.hits),
        "duration_ms": (run.end_ns - run.start_ns) // 1000 / 1000,
    }
    if run.error:
        fields["error"] = run.error
    if run.tool_error:
        fields["tool_error"] = True
    if run.shadow_of:
        fields["shadow_of"] = run.shadow_of
    if receipt.checkpoint:
        fields["checkpoint"] = receipt.checkpoint
    return fields


def _common(run: Run, receipt: Receipt) -> dict[str, Any]:
    service, host = run.origin or this_process()
    return {
        "run_id": run.id,
        "trace_id": receipt.trace_id,
        "span_id": receipt.span_id,
        **identity(run),
        "service": service,
        "host": host,
        "enforced": run.enforced,
    }


def _to_structlog(events: list[Event], common: dict[str, Any]) -> None:
    log = logger()
    for level, name, fields in events:
        getattr(log, level)(name, **fields, **common)


def span_context(receipt: Receipt) -> trace.SpanContext:
    return trace.SpanContext(int(receipt.trace_id, 16), int(receipt.span_id, 16), is_remote=False)


def _to_otel(
    otel: logs.Logger, events: list[Event], common: dict[str, Any], time_ns: int, receipt: Receipt
) -> None:
    context = trace.set_span_in_context(trace.NonRecordingSpan(span_context(receipt)))
    shared = {key: value for key, value in common.items() if key not in ("trace_id", "span_id")}
    for level, name, fields in events:
        otel.emit(
            timestamp=time_ns,
            context=context,
            severity_number=SEVERITIES[level],
            severity_text=level.upper(),
            body=name,
            attributes=fields | shared,
            event_name=name,
        )
