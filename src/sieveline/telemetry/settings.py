"""Reads the standard `OTEL_*` variables that the SDK leaves to whoever sets it up."""

import os
import uuid
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from sieveline.engine.origin import this_process
from sieveline.errors import PolicyError, missing_extra
from sieveline.telemetry import sdk

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

Signal = Literal["traces", "metrics", "logs"]

_EXPORTERS = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
    "logs": ("log_exporter", "OTLPLogExporter"),
}


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def otlp_setting(signal: Signal, name: str) -> str:
    """`OTEL_EXPORTER_OTLP_<SIGNAL>_<NAME>`, or else `OTEL_EXPORTER_OTLP_<NAME>`, or else ""."""
    prefix = "OTEL_EXPORTER_OTLP"
    return variable(f"{prefix}_{signal.upper()}_{name}") or variable(f"{prefix}_{name}")


def exporter_names(signal: Signal) -> list[str]:
    """Where a signal is to go. With no variables set, that is nowhere."""
    named = variable(f"OTEL_{signal.upper()}_EXPORTER").lower().replace(",", " ").split()
    if "none" in named or variable("OTEL_SDK_DISABLED").lower() == "true":
        return []
    return list(dict.fromkeys(named)) or ["otlp"] * bool(otlp_setting(signal, "ENDPOINT"))


def protocol(signal: Signal) -> Literal["grpc", "http"]:
    named = otlp_setting(signal, "PROTOCOL").lower()
    if named == "grpc":
        return "grpc"
    if named in ("", "http/protobuf", "http/json"):  # a receiver of JSON takes protobuf too
        return "http"
    raise PolicyError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf, not {named!r}")


def otlp_exporter(signal: Signal) -> Any:
    """The official exporter. It reads the endpoint, headers, timeout and certificates itself."""
    module, name = _EXPORTERS[signal]
    transport = protocol(signal)
    try:
        found = sdk.module(f"exporter.otlp.proto.{transport}.{module}")
    except ImportError as error:
        if transport != "grpc":
            raise
        raise missing_extra("OTLP over gRPC", "grpc") from error
    return getattr(found, name)()


def resource(worker: bool = False) -> "Resource":
    """Names this process. A worker inherits its parent's variables, and must not share its id."""
    from opentelemetry.sdk.resources import SERVICE_INSTANCE_ID, OTELResourceDetector, Resource

    from sieveline.telemetry.finished_spans import HashedResource

    given = OTELResourceDetector().detect().attributes
    service, host = this_process()
    attributes = {"service.name": service, "host.name": host}
    if SERVICE_INSTANCE_ID not in given:
        attributes[SERVICE_INSTANCE_ID] = _random_id(os.getpid())
    elif worker:
        attributes[SERVICE_INSTANCE_ID] = f"{given[SERVICE_INSTANCE_ID]!s}-{os.getpid()}"
    return HashedResource(Resource.create(attributes).attributes)


@cache
def _random_id(pid: int) -> str:
    """Without one, two processes would overwrite each other's series. Older SDKs make none."""
    return str(uuid.uuid4())
