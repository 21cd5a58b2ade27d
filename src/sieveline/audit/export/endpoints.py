"""Where each signal goes, from a URL or from the standard `OTEL_*` variables."""

import re
from base64 import b64encode
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import SplitResult, unquote

from opentelemetry.util.re import parse_env_headers

from sieveline.audit.export.signals import Signal
from sieveline.errors import InputError
from sieveline.outbound.http import parse_url
from sieveline.telemetry import settings
from sieveline.telemetry.text import escape_for_display

Transport = Literal["http", "grpc"]

_SIGNALS: tuple[Signal, ...] = ("traces", "logs")


class Endpoint(NamedTuple):
    signal: Signal
    transport: Transport
    url: SplitResult
    headers: dict[str, str]
    optional: bool  # nobody asked for this signal by name, so the receiver may lack it

    @property
    def address(self) -> str:
        return self.url.netloc.rpartition("@")[2]

    def __str__(self) -> str:
        """Without credentials or a query, so that it can be shown and stored."""
        return f"{self.url.scheme}://{self.address}{self.url.path}"

    def setting(self, name: str) -> str:
        return settings.otlp_setting(self.signal, name)

    @property
    def compresses(self) -> bool:
        return self.setting("COMPRESSION").lower() == "gzip"

    @property
    def timeout(self) -> float:
        """In seconds, as Python's own exporters read it."""
        text = self.setting("TIMEOUT") or "10"
        if not (text.replace(".", "", 1).isdecimal() and float(text) > 0):
            raise InputError(f"OTEL_EXPORTER_OTLP_TIMEOUT must be in seconds, not {text!r}")
        return min(float(text), 86_400)

    def quoted(self, said: str) -> str:
        """What the receiver said, without any credential that it may have repeated."""
        login = unquote(self.url.netloc.rpartition("@")[0])
        given = [*self.headers.values(), b64encode(login.encode()).decode(), login, self.url.query]
        for secret in re.findall(r"[^\s:&=]{6,}", " ".join(given)):
            said = said.replace(secret, "[redacted]").replace(unquote(secret), "[redacted]")
        return escape_for_display(said.strip())


def endpoints(
    to: str | None = None, signals: Sequence[Signal] = (), transport: Transport | None = None
) -> list[Endpoint]:
    """One for each of `signals`; without any, for each signal that has somewhere to go."""
    wanted = [signal for signal in _SIGNALS if signal in signals] or [
        signal
        for signal in _SIGNALS
        if to or (settings.otlp_setting(signal, "ENDPOINT") and not _is_off(signal))
    ]
    found = [_endpoint(signal, to, transport or settings.protocol(signal)) for signal in wanted]
    if signals or len(found) < len(_SIGNALS):
        return [endpoint._replace(optional=False) for endpoint in found]
    return found


def _is_off(signal: Signal) -> bool:
    return settings.variable(f"OTEL_{signal.upper()}_EXPORTER").lower() == "none"


def _endpoint(signal: Signal, to: str | None, transport: Transport) -> Endpoint:
    configured = settings.otlp_setting(signal, "ENDPOINT")
    if not (to or configured):
        raise InputError(f"name a collector for {signal}, or set OTEL_EXPORTER_OTLP_ENDPOINT")
    url = _parsed(to or configured, signal, transport)
    is_own = not to and bool(settings.variable(f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT"))
    if transport == "grpc":
        url = url._replace(path="")
    elif not is_own:
        base = url.path.rstrip("/").removesuffix("/v1/traces").removesuffix("/v1/logs")
        url = url._replace(path=f"{base}/v1/{signal}")
    headers = dict(parse_env_headers(settings.otlp_setting(signal, "HEADERS"), liberal=True))
    if configured and _parsed(configured, signal, "grpc").hostname != url.hostname:
        headers = {}  # they are another host's credentials
    return Endpoint(signal, transport, url, headers, signal == "logs" and not is_own)


def _parsed(text: str, signal: Signal, transport: Transport) -> SplitResult:
    if transport == "grpc" and "://" not in text:
        is_plain = settings.otlp_setting(signal, "INSECURE").lower() == "true"
        text = f"{'http' if is_plain else 'https'}://{text}"
    if url := parse_url(text):
        return url
    raise InputError("a collector's address is a URL, such as http://localhost:4318")
