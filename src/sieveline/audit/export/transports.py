"""Sends one request and reads the answer, as OTLP's specification says.

The SDK's exporters cannot be used here: they call a batch delivered without reading whether the
receiver rejected part of it.
"""

import gzip
import os
import re
import ssl
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from sieveline.audit.export import otlp
from sieveline.audit.export.batches import TooLarge
from sieveline.audit.export.endpoints import Endpoint
from sieveline.errors import AuditError, InputError, missing_extra
from sieveline.outbound.http import HttpClient, Unanswered
from sieveline.outbound.retry import LONGEST_ASKED, retry_delay

PATIENCE = 10.0  # seconds for which an outage is waited out, unless following

_PROTOBUF = "application/x-protobuf"
_CERTIFICATES = ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE")
_GRPC_SERVICES = {"traces": "trace.v1.TraceService", "logs": "logs.v1.LogsService"}
_HTTP_PASSING = (429, 502, 503, 504)
_GRPC_PASSING = (
    "CANCELLED",
    "DEADLINE_EXCEEDED",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNAVAILABLE",
    "DATA_LOSS",
)
_GRPC_TOO_LARGE = re.compile("larger than max|too large|exceeds max")  # a quota has the same code


class Undelivered(AuditError):
    """The receiver did not confirm a request."""

    def __init__(self, endpoint: Endpoint, why: str, pause: float = 0) -> None:
        super().__init__(f"cannot export {endpoint.signal} to {endpoint}: {why}")
        self.pause = pause  # the seconds that it asked to be left alone


class ReceiverBusy(Undelivered):
    """The same request may succeed later."""


class Unsupported(Undelivered):
    """The receiver has no endpoint for this signal."""


class Receiver:
    """`note` hears of each outage. `patience` does not count pauses that the receiver asks for."""

    def __init__(
        self, endpoint: Endpoint, patience: float, note: Callable[[str], object] = lambda _: None
    ) -> None:
        self.endpoint = endpoint
        self._transport = _Grpc(endpoint) if endpoint.transport == "grpc" else _Http(endpoint)
        self._patience = patience
        self._note = note

    def send(self, parts: list[bytes]) -> str | None:
        """Says what the receiver rejected, if anything. That must not be sent again."""
        outcome = otlp.rejected(self.endpoint.signal, *self._persist(b"".join(parts)))
        if outcome is None:
            raise Undelivered(self.endpoint, "its answer is not OTLP; check the port and the path")
        rejected, reason = outcome
        if not rejected:
            return None
        return f"it rejected {rejected} of a batch ({self.endpoint.quoted(reason) or 'no reason'})"

    def _persist(self, request: bytes) -> tuple[bytes, bool]:
        deadline, asked = time.monotonic() + self._patience, 0.0
        failures = 0
        while True:
            try:
                return self._transport.send(request)
            except ReceiverBusy as outage:
                failures += 1
                asked = min(asked + outage.pause, LONGEST_ASKED)
                delay = retry_delay(failures, outage.pause)
                if time.monotonic() + delay > deadline + asked:
                    raise
                if failures == 1:
                    self._note(f"{outage}; trying again")
                time.sleep(delay)


class _Http:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        headers = endpoint.headers | ({"Content-Encoding": "gzip"} if endpoint.compresses else {})
        self._client = HttpClient(endpoint.url, headers, endpoint.timeout, _tls(endpoint))

    def send(self, request: bytes) -> tuple[bytes, bool]:
        """The answer, and whether it is JSON."""
        endpoint = self._endpoint
        body = gzip.compress(request, 1) if endpoint.compresses else request
        try:
            status, answer, kind, pause = self._client.request("POST", body, _PROTOBUF)
        except Unanswered as error:
            failure = ReceiverBusy if error.is_passing else Undelivered
            raise failure(endpoint, str(error)) from None
        if status < 300:
            return answer, "json" in kind or "html" in kind  # a page must not pass as protobuf
        if status == 413:
            raise TooLarge
        why = f"it answered HTTP {status}"
        if answer and "html" not in kind:
            told = otlp.parsed(Status(), answer, "json" in kind)
            reason = getattr(told, "message", "") or answer.decode(errors="replace")
            why += f" ({endpoint.quoted(reason)})"
        if status in _HTTP_PASSING:
            raise ReceiverBusy(endpoint, why, pause)
        raise (Unsupported if status in (404, 405, 501) else Undelivered)(endpoint, why)


def _tls(endpoint: Endpoint) -> ssl.SSLContext | None:
    if endpoint.url.scheme == "http":
        return None
    authority, key, certificate = map(endpoint.setting, _CERTIFICATES)
    try:
        context = ssl.create_default_context(cafile=authority or os.getenv("REQUESTS_CA_BUNDLE"))
        if certificate:
            context.load_cert_chain(certificate, key or None)
    except OSError as error:
        raise InputError(
            f"a certificate or key for OTLP cannot be read: {error.strerror}"
        ) from None
    return context


class _Grpc:
    def __init__(self, endpoint: Endpoint) -> None:
        try:
            self._grpc = import_module("grpc")
        except ImportError as error:
            raise missing_extra("OTLP over gRPC", "grpc") from error
        self._endpoint = endpoint

    def send(self, request: bytes) -> tuple[bytes, bool]:
        endpoint = self._endpoint
        method = f"/opentelemetry.proto.collector.{_GRPC_SERVICES[endpoint.signal]}/Export"
        headers = tuple(endpoint.headers.items())
        try:
            with self._open() as channel:  # one that was kept would add its own back-off to ours
                return channel.unary_unary(method)(request, endpoint.timeout, headers), False
        except ValueError:
            raise Undelivered(endpoint, "a header is not valid") from None
        except self._grpc.RpcError as error:
            raise self._failure(error) from None

    def _failure(self, error: Any) -> Exception:
        code, details, pause = error.code().name, error.details() or "", _asked_pause(error)
        why = f"gRPC status {code} ({self._endpoint.quoted(details)})"
        if code in _GRPC_PASSING or (code == "RESOURCE_EXHAUSTED" and pause is not None):
            return ReceiverBusy(self._endpoint, why, pause or 0)
        if code == "RESOURCE_EXHAUSTED" and _GRPC_TOO_LARGE.search(details):
            return TooLarge()
        return (Unsupported if code == "UNIMPLEMENTED" else Undelivered)(self._endpoint, why)

    def _open(self) -> Any:
        grpc, endpoint = self._grpc, self._endpoint
        compression = grpc.Compression.Gzip if endpoint.compresses else None
        if endpoint.url.scheme == "http":
            return grpc.insecure_channel(endpoint.address, compression=compression)
        paths = map(endpoint.setting, _CERTIFICATES)
        trust = grpc.ssl_channel_credentials(*(Path(p).read_bytes() if p else None for p in paths))
        return grpc.secure_channel(endpoint.address, trust, compression=compression)


def _asked_pause(error: Any) -> float | None:
    packed = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    status, retry = otlp.parsed(Status(), packed, is_json=False), RetryInfo()
    if status and any(detail.Unpack(retry) for detail in status.details):
        return float(retry.retry_delay.ToNanoseconds() / 1e9)
    return None
