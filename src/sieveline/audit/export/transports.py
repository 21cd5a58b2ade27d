"""Sends one request and reads the answer.

The SDK's exporters cannot be used here: they call a batch delivered without reading whether the
receiver rejected part of it.
"""

import gzip
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from sieveline.audit.export.endpoints import Endpoint
from sieveline.audit.export.otlp_proto import NOT_OTLP, objection
from sieveline.errors import AuditError, InputError, missing_extra
from sieveline.telemetry.text import inert

TIMEOUT = 10.0  # seconds

_CERTIFICATES = ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE")
_GRPC_SERVICES = {"traces": "trace.v1.TraceService", "logs": "logs.v1.LogsService"}
_GRPC_PASSING = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "ABORTED", "CANCELLED")


class Undelivered(AuditError):
    """The receiver did not confirm a batch."""

    def __init__(self, endpoint: Endpoint, why: str, pause: float = 0) -> None:
        super().__init__(f"cannot export {endpoint.signal} to {endpoint}: {why}")
        self.pause = pause  # the seconds that it asked to be left alone


class Unavailable(Undelivered):
    """The same request may succeed later."""


class Unsupported(Undelivered):
    """The receiver has no endpoint for this signal."""


class Connection(Protocol):
    def send(self, request: bytes) -> None: ...

    def close(self) -> None: ...


def connect(endpoint: Endpoint) -> Connection:
    return _Grpc(endpoint) if endpoint.transport == "grpc" else _Http(endpoint)


class _Http:
    def __init__(self, endpoint: Endpoint) -> None:
        import requests

        self._endpoint = endpoint
        self._session = requests.Session()
        self._session.headers.update(endpoint.headers)
        self._session.headers["Content-Type"] = "application/x-protobuf"
        self._compresses = _compresses(endpoint)
        if self._compresses:
            self._session.headers["Content-Encoding"] = "gzip"
        authority, key, certificate = map(endpoint.setting, _CERTIFICATES)
        self._options: dict[str, Any] = {
            "verify": authority or True,
            "cert": (certificate, key) if certificate and key else certificate or None,
            "timeout": _timeout(endpoint),
            "allow_redirects": False,  # one would turn the POST into a GET, which may succeed
        }

    def send(self, request: bytes) -> None:
        from requests import exceptions

        endpoint = self._endpoint
        body = gzip.compress(request, 1) if self._compresses else request
        # The library's own messages quote the URL and headers, so they are not passed on.
        try:
            answer = self._session.post(endpoint.url.geturl(), body, **self._options)
        except exceptions.SSLError:
            raise Unavailable(endpoint, "TLS failed; check the scheme and certificates") from None
        except exceptions.Timeout:
            raise Unavailable(endpoint, "it did not answer in time") from None
        except ValueError:
            raise Undelivered(endpoint, "the URL or a header is not valid") from None
        except exceptions.RequestException:
            raise Unavailable(endpoint, "no HTTP connection could be kept to it") from None
        status, kind = answer.status_code, answer.headers.get("Content-Type", "")
        why = f"it answered HTTP {status}"
        if status in (404, 405, 501):
            raise Unsupported(endpoint, why)
        if status in (408, 429) or status >= 500:
            pause = answer.headers.get("Retry-After", "")[:9]
            raise Unavailable(endpoint, why, int(pause) if pause.isdecimal() else 0)
        if status >= 300:
            raise Undelivered(endpoint, why)
        if "html" in kind and answer.content:
            raise Undelivered(endpoint, NOT_OTLP)
        if fault := objection(endpoint.signal, answer.content, "json" in kind):
            raise Undelivered(endpoint, fault)

    def close(self) -> None:
        self._session.close()


class _Grpc:
    def __init__(self, endpoint: Endpoint) -> None:
        try:
            self._grpc = import_module("grpc")
        except ImportError as error:
            raise missing_extra("OTLP over gRPC", "grpc") from error
        self._endpoint = endpoint
        self._timeout = _timeout(endpoint)
        self._channel: Any = None

    def send(self, request: bytes) -> None:
        endpoint = self._endpoint
        self._channel = self._channel or self._open()
        method = f"/opentelemetry.proto.collector.{_GRPC_SERVICES[endpoint.signal]}/Export"
        headers = tuple(endpoint.headers.items())
        try:
            answer = self._channel.unary_unary(method)(request, self._timeout, headers)
        except ValueError:
            raise Undelivered(endpoint, "a header is not valid") from None
        except self._grpc.RpcError as error:
            self.close()  # or the channel's own back-off would be added to ours
            code = error.code().name
            failure = Unavailable if code in _GRPC_PASSING else Undelivered
            why = f"gRPC status {code} ({inert(error.details() or '')})"
            raise (Unsupported if code == "UNIMPLEMENTED" else failure)(endpoint, why) from None
        if fault := objection(endpoint.signal, answer):
            raise Undelivered(endpoint, fault)

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            channel.close()

    def _open(self) -> Any:
        grpc, endpoint = self._grpc, self._endpoint
        compression = grpc.Compression.Gzip if _compresses(endpoint) else None
        if endpoint.url.scheme == "http":
            return grpc.insecure_channel(endpoint.address, compression=compression)
        paths = map(endpoint.setting, _CERTIFICATES)
        trust = grpc.ssl_channel_credentials(*(Path(p).read_bytes() if p else None for p in paths))
        return grpc.secure_channel(endpoint.address, trust, compression=compression)


def _compresses(endpoint: Endpoint) -> bool:
    return endpoint.setting("COMPRESSION").lower() == "gzip"


def _timeout(endpoint: Endpoint) -> float:
    """In seconds, as Python's own exporters read it."""
    text = endpoint.setting("TIMEOUT")
    if text and not (text.replace(".", "", 1).isdecimal() and float(text) > 0):
        raise InputError(f"OTEL_EXPORTER_OTLP_TIMEOUT must be a number of seconds, not {text!r}")
    return min(float(text or TIMEOUT), 86_400)
