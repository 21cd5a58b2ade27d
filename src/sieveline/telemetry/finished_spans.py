"""A run as the SDK's finished spans, with the ids that its receipt gives."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags, TraceState

from sieveline.engine.run import Receipt, Run
from sieveline.telemetry import names
from sieveline.telemetry.span_data import SpanData, audit_attributes, run_span, stage_spans

SCOPE = InstrumentationScope(names.SCOPE, "")

_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_STATUS = {False: Status(StatusCode.UNSET), True: Status(StatusCode.ERROR)}


class HashedResource(Resource):
    """The encoder hashes a resource for each span, and the SDK's writes itself as JSON to do so."""

    def __init__(self, attributes: Mapping[str, Any]) -> None:
        super().__init__(attributes)
        self._hash = super().__hash__()

    def __hash__(self) -> int:
        return self._hash


def finished_spans(
    run: Run, receipt: Receipt, resource: Resource, state: TraceState | None = None
) -> list[ReadableSpan]:
    trace_id = int(receipt.trace_id, 16)

    def context(span_id: str) -> SpanContext:
        return SpanContext(trace_id, int(span_id, 16), False, _SAMPLED, state)

    def span(data: SpanData, own: SpanContext, parent: SpanContext | None) -> ReadableSpan:
        return ReadableSpan(
            data.name,
            own,
            parent,
            resource,
            data.attributes,
            status=_STATUS[data.failed],
            start_time=data.start_ns,
            end_time=data.end_ns,
            instrumentation_scope=SCOPE,
        )

    root, root_context = run_span(run), context(receipt.span_id)
    root.attributes.update(audit_attributes(receipt))
    caller = context(receipt.parent_span_id) if receipt.parent_span_id else None
    stages = zip(stage_spans(run), receipt.step_span_ids, strict=False)
    children = [span(stage, context(span_id), root_context) for stage, span_id in stages]
    return [*children, span(root, root_context, caller)]
