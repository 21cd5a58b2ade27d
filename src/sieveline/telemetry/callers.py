"""Finds the span that a run belongs under."""

import sys

from opentelemetry import trace
from opentelemetry.context import Context

_OPENINFERENCE = "openinference.instrumentation.langchain"


def caller_context() -> Context | None:
    """None stands for the current context.

    OpenInference's spans for LangChain never become current, so it is asked for its own.
    """
    module = sys.modules.get(_OPENINFERENCE)
    if module is None or not module.LangChainInstrumentor().is_instrumented_by_opentelemetry:
        return None
    span = module.get_current_span()
    if span is None or _start_of(trace.get_current_span()) > _start_of(span):
        return None  # the tool has opened a span of its own since
    return trace.set_span_in_context(span)


def _start_of(span: trace.Span) -> int:
    return getattr(span, "start_time", None) or 0
