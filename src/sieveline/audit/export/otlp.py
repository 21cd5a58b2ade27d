"""OTLP's requests, from the official encoders, and what its answers say."""

from base64 import b64decode
from collections.abc import Sequence
from typing import Any

import orjson
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from sieveline.audit.export.signals import Signal
from sieveline.telemetry import sdk

_ENCODERS = {
    "traces": encode_spans,
    "logs": sdk.module("exporter.otlp.proto.common.log_encoder").encode_logs,
}
_JSON_KEYS = {
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
}


def as_protobuf(signal: Signal, items: Sequence[Any]) -> bytes:
    """A request. Protobuf reads several that are joined as one."""
    return bytes(_ENCODERS[signal](items).SerializeToString())


def as_json(signal: Signal, items: Sequence[Any]) -> bytes:
    """One resource's part of a request. Protobuf writes ids in base64, and OTLP wants hex."""
    resources, scopes, members = _JSON_KEYS[signal]
    request = json_format.MessageToDict(
        _ENCODERS[signal](items),
        always_print_fields_with_no_presence=True,  # some receivers insist on them
        use_integers_for_enums=True,
    )
    [group] = request[resources]
    for member in group[scopes][0][members]:
        for key in member.keys() & ("traceId", "spanId", "parentSpanId"):
            member[key] = b64decode(member[key]).hex()
    return orjson.dumps(group)


def json_line(signal: Signal, groups: Sequence[bytes]) -> bytes:
    return b'{"%b":[%b]}\n' % (_JSON_KEYS[signal][0].encode(), b",".join(groups))


def parsed(message: Any, answer: bytes, is_json: bool) -> Any:
    """`message` filled from an answer, or None if the answer is something else."""
    try:
        if is_json and answer:
            return json_format.Parse(answer, message, ignore_unknown_fields=True)
        return message.FromString(answer)
    except (DecodeError, json_format.ParseError, ValueError, TypeError):
        return None


def rejected(signal: Signal, answer: bytes, is_json: bool) -> tuple[int, str] | None:
    """How many items a success leaves out, and why. None if the answer is not OTLP."""
    empty = ExportTraceServiceResponse() if signal == "traces" else ExportLogsServiceResponse()
    response = parsed(empty, answer, is_json)
    if response is None:
        return None
    outcome = response.partial_success
    count = outcome.rejected_spans if signal == "traces" else outcome.rejected_log_records
    return count, outcome.error_message
