"""Sends a run to an OpenTelemetry tracer: a span for each stage, under one for the run."""

import os

from opentelemetry import trace
from opentelemetry.context import Context

from sieveline.engine.run import Receipt, Run
from sieveline.telemetry import names
from sieveline.telemetry.callers import caller_context
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.span_data import SpanData, audit_attributes, run_span, stage_spans

_UNCONFIGURED = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)


class Spans:
    """Uses `provider`, or whichever provider the application has set by the time of a run."""

    def __init__(self, provider: trace.TracerProvider | None = None) -> None:
        self._provider = provider
        self._add_run = getattr(provider, "add_run", None)  # see `DirectTracerProvider`
        self._tracer: tuple[trace.TracerProvider, trace.Tracer] | None = None

    def start(self, run: Run) -> tuple[trace.Span | None, Receipt]:
        """Sends the stage spans. The run span stays open until the audit entry is written."""
        caller = guarded(caller_context)
        receipt = minted_receipt(run, caller)
        tracer = None if self._add_run else self._current_tracer()
        if tracer is None:
            return None, receipt
        root = _start(tracer, run_span(run), caller)
        own = root.get_span_context()
        if not own.is_valid or f"{own.span_id:016x}" == receipt.parent_span_id:
            return None, receipt  # a disabled SDK gives no ids of its own
        receipt = receipt._replace(trace_id=f"{own.trace_id:032x}", span_id=f"{own.span_id:016x}")
        if not root.is_recording():
            return root, receipt
        stages = stage_spans(run)
        if not stages:
            return root, receipt
        context = trace.set_span_in_context(root)
        span_ids = []
        for stage in stages:
            span = _start(tracer, stage, context)
            span.end(stage.end_ns)
            span_ids.append(f"{span.get_span_context().span_id:016x}")
        return root, receipt._replace(step_span_ids=span_ids)

    def finish(self, root: trace.Span | None, run: Run, receipt: Receipt) -> None:
        if self._add_run:
            self._add_run(run, receipt, guarded(caller_context))
        if root is None:
            return
        if receipt.audit_error and run.error:  # the output was withheld after the span began
            root.set_attributes(run_span(run).attributes)
            root.set_status(trace.StatusCode.ERROR)
        if receipt.checkpoint or receipt.audit_error:
            root.set_attributes(audit_attributes(receipt))
        root.end(run.end_ns)

    def _current_tracer(self) -> trace.Tracer | None:
        provider = self._provider or trace.get_tracer_provider()
        if isinstance(provider, _UNCONFIGURED):
            return None
        known = self._tracer
        if known is None or known[0] is not provider:
            known = self._tracer = provider, provider.get_tracer(names.SCOPE)
        return known[1]


def minted_receipt(run: Run, context: Context | None = None) -> Receipt:
    """Ids for a run that no tracer records, so that it can be exported later all the same."""
    digits = os.urandom(8 * (len(run.steps) + 1)).hex()
    span_id, *step_span_ids = [digits[at : at + 16] for at in range(0, len(digits), 16)]
    caller = trace.get_current_span(context).get_span_context()
    if not caller.is_valid:
        return Receipt(run.id, span_id, step_span_ids)
    return Receipt(f"{caller.trace_id:032x}", span_id, step_span_ids, f"{caller.span_id:016x}")


def _start(tracer: trace.Tracer, data: SpanData, context: Context | None) -> trace.Span:
    span = tracer.start_span(
        data.name, context, attributes=data.attributes, start_time=data.start_ns
    )
    if data.failed:  # with no description: an exception's message may quote a record
        span.set_status(trace.StatusCode.ERROR)
    return span
