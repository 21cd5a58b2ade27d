"""The providers that sieveline builds, which take a run's spans and events after the call.

An application's provider never gets this short cut: its processors may want to see each span
start, in the caller's context.
"""

from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import Decision

from sieveline.engine.run import Receipt, Run
from sieveline.telemetry import names, sdk
from sieveline.telemetry.backlog import Backlog
from sieveline.telemetry.finished_spans import finished_spans

if TYPE_CHECKING:
    from opentelemetry.sdk.logs import LoggerProvider
else:
    LoggerProvider = sdk.module("sdk.logs").LoggerProvider


class DirectTracerProvider(TracerProvider):
    def __init__(self, resource: Resource) -> None:
        super().__init__(resource=resource, shutdown_on_exit=False)
        self.backlog = Backlog()
        self._processors: list[SpanProcessor] = []

    def add_span_processor(self, span_processor: SpanProcessor) -> None:
        super().add_span_processor(span_processor)
        self._processors.append(span_processor)

    def add_run(self, run: Run, receipt: Receipt, caller: Context | None) -> None:
        decided = self.sampler.should_sample(caller, int(receipt.trace_id, 16), names.RUN_SPAN)
        if decided.decision is Decision.RECORD_AND_SAMPLE:
            self.backlog.add(
                self._end_spans, run._replace(payloads=None), receipt, decided.trace_state
            )

    def _end_spans(self, run: Run, receipt: Receipt, state: trace.TraceState | None) -> None:
        for span in finished_spans(run, receipt, self.resource, state):
            for processor in self._processors:
                processor.on_end(span)


class DirectLoggerProvider(LoggerProvider):
    def __init__(self, resource: Any) -> None:
        super().__init__(resource, shutdown_on_exit=False)
        self.backlog = Backlog()
