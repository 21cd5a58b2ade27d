"""OTLP's protobuf requests and responses."""

from functools import lru_cache
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs_service
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_service
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from sieveline.audit.export.signals import ENTRY_EVENT, LogRecord, Signal, Span
from sieveline.telemetry import names
from sieveline.telemetry.text import inert
from sieveline.tokens.json_text import printable

NOT_OTLP = "its answer is not OTLP; check the port and the path"

_INTERNAL = trace_pb2.Span.SPAN_KIND_INTERNAL


def encode(item: Span | LogRecord) -> bytes:
    trace_id, span_id = bytes.fromhex(item.trace_id), bytes.fromhex(item.span_id)
    if isinstance(item, LogRecord):
        record = logs_pb2.LogRecord(
            time_unix_nano=item.time_ns,
            severity_number=logs_pb2.SEVERITY_NUMBER_INFO,
            severity_text="INFO",
            event_name=ENTRY_EVENT,
            trace_id=trace_id,
            span_id=span_id,
        )
        _set(record.body, item.body)
        _add(record.attributes, item.attributes)
        return bytes(record.SerializeToString())
    name, start_ns, end_ns, attributes, failed = item.data
    span = trace_pb2.Span()
    span.trace_id, span.span_id = trace_id, span_id
    span.parent_span_id = bytes.fromhex(item.parent_id)
    span.name, span.kind = name, _INTERNAL
    span.start_time_unix_nano, span.end_time_unix_nano = start_ns, end_ns
    if failed:
        span.status.code = trace_pb2.Status.STATUS_CODE_ERROR
    # Protobuf reads joined messages as one, so an attribute that repeats is encoded only once.
    return b"".join([span.SerializeToString(), *map(_span_with, attributes, attributes.values())])


def request(signal: Signal, resource: dict[str, Any], items: list[bytes]) -> bytes:
    message: Any
    if signal == "traces":
        message = trace_service.ExportTraceServiceRequest()
        group = message.resource_spans.add()
        scope = group.scope_spans.add()
        members = scope.spans
    else:
        message = logs_service.ExportLogsServiceRequest()
        group = message.resource_logs.add()
        scope = group.scope_logs.add()
        members = scope.log_records
    _add(group.resource.attributes, resource)
    scope.scope.name = names.SCOPE
    for item in items:
        members.add().MergeFromString(item)
    return bytes(message.SerializeToString())


def objection(signal: Signal, answer: bytes, is_json: bool = False) -> str | None:
    """Why an answer that came as a success does not confirm the whole batch; None if it does."""
    response: Any = (
        trace_service.ExportTraceServiceResponse()
        if signal == "traces"
        else logs_service.ExportLogsServiceResponse()
    )
    try:
        if is_json and answer:
            json_format.Parse(answer, response, ignore_unknown_fields=True)
        else:
            response.ParseFromString(answer)
    except (DecodeError, json_format.ParseError, ValueError):
        return NOT_OTLP
    outcome = response.partial_success
    rejected = outcome.rejected_spans if signal == "traces" else outcome.rejected_log_records
    reason = inert(outcome.error_message) or "no reason given"
    return f"it rejected {rejected} of a batch ({reason})" if rejected else None


@lru_cache(maxsize=2048, typed=True)
def _span_with(key: str, value: Any) -> bytes:
    span = trace_pb2.Span()
    _add(span.attributes, {key: value})
    return bytes(span.SerializeToString())


def _add(pairs: Any, attributes: dict[str, Any]) -> None:
    """In place, because a message that is passed to a constructor is copied."""
    for key, value in attributes.items():
        pair = pairs.add()
        pair.key = key
        _set(pair.value, value)


def _set(target: AnyValue, value: Any) -> None:
    match value:
        case str():
            target.string_value = printable(value)
        case tuple():
            target.array_value.SetInParent()  # so that an empty one is there too
            add = target.array_value.values.add
            for item in value:
                _set(add(), item)
        case bool():
            target.bool_value = value
        case int():
            target.int_value = value
        case _:
            target.double_value = value
