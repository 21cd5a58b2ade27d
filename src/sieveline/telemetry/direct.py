"""The tracer provider that sieveline builds, which takes stage spans ready made.

Starting and ending a span costs the SDK some 20 µs, mostly in checking attributes that are
known to be clean. An application's provider never gets this short cut: its processors may want
to see each span start.
"""

from collections.abc import Sequence

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode

from sieveline.telemetry import names
from sieveline.telemetry.span_data import SpanData

_SCOPE = InstrumentationScope(names.SCOPE, "")
_STATUS = {False: Status(StatusCode.UNSET), True: Status(StatusCode.ERROR)}


class DirectProvider(TracerProvider):
    def __init__(self, resource: Resource) -> None:
        super().__init__(resource=resource, shutdown_on_exit=False)
        self._processors: list[SpanProcessor] = []

    def add_span_processor(self, span_processor: SpanProcessor) -> None:
        super().add_span_processor(span_processor)
        self._processors.append(span_processor)

    def add_children(
        self, parent: SpanContext, children: Sequence[SpanData], span_ids: Sequence[str]
    ) -> None:
        trace_id, flags, state = parent.trace_id, parent.trace_flags, parent.trace_state
        for data, span_id in zip(children, span_ids, strict=True):
            span = ReadableSpan(
                data.name,
                SpanContext(trace_id, int(span_id, 16), False, flags, state),
                parent,
                self.resource,
                data.attributes,
                status=_STATUS[data.failed],
                start_time=data.start_ns,
                end_time=data.end_ns,
                instrumentation_scope=_SCOPE,
            )
            for processor in self._processors:
                processor.on_end(span)
