"""OTLP/JSON. Protobuf's own JSON will not do: it writes ids in base64, and OTLP wants hex."""

from functools import lru_cache
from typing import Any

import orjson

from sieveline.audit.export.signals import ENTRY_EVENT, LogRecord, Signal, Span
from sieveline.telemetry import names
from sieveline.tokens.json_text import dump

_INTERNAL, _ERROR, _INFO = 1, 2, 9  # a span's kind, its status, and a log record's severity
_KEYS = {
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
}


def encode(item: Span | LogRecord) -> bytes:
    ids = {"traceId": item.trace_id, "spanId": item.span_id}
    fields: dict[str, Any]
    if isinstance(item, Span):
        name, start_ns, end_ns, attributes, failed = item.data
        fields = {
            "parentSpanId": item.parent_id,
            "name": name,
            "kind": _INTERNAL,
            "startTimeUnixNano": str(start_ns),
            "endTimeUnixNano": str(end_ns),
            "status": {"code": _ERROR} if failed else {},
        }
    else:
        attributes = item.attributes
        fields = {
            "timeUnixNano": str(item.time_ns),
            "severityNumber": _INFO,
            "severityText": "INFO",
            "eventName": ENTRY_EVENT,
            "body": _value(item.body),
        }
    return orjson.dumps({**ids, **fields, "attributes": _attributes(attributes)})


def request(signal: Signal, resource: dict[str, Any], items: list[bytes]) -> bytes:
    """One line of a file."""
    outer, middle, inner = _KEYS[signal]
    scope = {"scope": {"name": names.SCOPE}, inner: list(map(orjson.Fragment, items))}
    group = {"resource": {"attributes": _attributes(resource)}, middle: [scope]}
    return orjson.dumps({outer: [group]}, option=orjson.OPT_APPEND_NEWLINE)


def _attributes(attributes: dict[str, Any]) -> list[orjson.Fragment]:
    return list(map(_attribute, attributes, attributes.values()))


@lru_cache(maxsize=2048, typed=True)  # most attributes repeat from span to span
def _attribute(key: str, value: Any) -> orjson.Fragment:
    return orjson.Fragment(dump({"key": key, "value": _value(value)}))


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple):
        return {"arrayValue": {"values": list(map(_value, value))}}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue" if isinstance(value, float) else "stringValue": value}
