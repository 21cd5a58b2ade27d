"""Who made an MCP request, as far as its client says."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from sieveline.engine.origin import McpRequest, mcp_request
from sieveline.integrations.identity import identified, names_in_baggage
from sieveline.integrations.members import field
from sieveline.policy.policy import Policy
from sieveline.recent import Recent

if TYPE_CHECKING:
    from opentelemetry.context import Context

_CREDENTIALS = ("authorization", "x-api-key", "api-key")
_PROPAGATED = ("traceparent", "tracestate", "baggage")
_CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_MODELS_CALL_ID_KEY = "claudecode/toolUseId"
_MOST_SESSIONS = 10_000


class ClientKey(NamedTuple):
    """Who is calling over HTTP. On stdio there is one client, and both fields are None."""

    session: str | None = None
    credential: bytes | None = None

    @classmethod
    def of(cls, headers: Mapping[str, str] | None) -> "ClientKey":
        if not headers:
            return cls()
        secrets = [headers.get(name) for name in _CREDENTIALS]
        return cls(headers.get("mcp-session-id"), hashlib.sha256(ascii(secrets).encode()).digest())

    @property
    def is_on_stdio(self) -> bool:
        return self.credential is None


class Caller(NamedTuple):
    client: ClientKey
    names: Mapping[str, Any]  # user, session, agent and call
    request: McpRequest
    trace: "Context | None" = None  # the client's, if it sent one

    @contextmanager
    def attached(self, policy: Policy) -> Iterator[None]:
        """Runs made in this block are the caller's, and part of its trace."""
        from opentelemetry import context

        token = context.attach(self.trace) if self.trace else None
        outer_request = mcp_request.set(self.request)
        try:
            with identified(policy, self.names):
                yield
        finally:
            mcp_request.reset(outer_request)
            if token:
                context.detach(token)


class Callers:
    """The clients of one server."""

    def __init__(self) -> None:
        self._stdio_session = os.urandom(16).hex()
        self._stdio_version: Any = None
        self._programs: Recent[str] = Recent(_MOST_SESSIONS)

    def note_hello(self, client: ClientKey, params: Any) -> None:
        """An older client names itself only in `initialize`."""
        name = field(params, "clientInfo", "name")
        if type(name) is str and (client.session or client.is_on_stdio):
            self._programs.put(client.session, name[:256])

    def note_welcome(self, client: ClientKey, result: Any) -> None:
        """On stdio, an older client's requests do not repeat the version that was agreed."""
        if client.is_on_stdio:
            self._stdio_version = field(result, "protocolVersion")

    def caller(
        self, method: str, request_id: Any, meta: Any, headers: Mapping[str, str] | None
    ) -> Caller:
        client = ClientKey.of(headers)
        carrier = {}
        for key in _PROPAGATED:
            text = field(meta, key) or (headers or {}).get(key)
            if type(text) is str:
                carrier[key] = text
        trace = _context_in(carrier) if carrier else None
        names = {
            "session": self._session_of(client),
            "agent": field(meta, _CLIENT_INFO_KEY, "name") or self._program_of(client),
            "call": field(meta, _MODELS_CALL_ID_KEY) or request_id,
        }
        request = McpRequest(
            method, None if request_id is None else str(request_id), self._version(meta, headers)
        )
        return Caller(client, names | names_in_baggage(trace), request, trace)

    def _version(self, meta: Any, headers: Mapping[str, str] | None) -> str | None:
        agreed = headers.get("mcp-protocol-version") if headers else self._stdio_version
        version = field(meta, VERSION_KEY) or agreed
        return version if type(version) is str else None

    def _session_of(self, client: ClientKey) -> str | None:
        if client.session:  # whoever has the id itself can act in the session
            return hashlib.sha256(client.session.encode(errors="replace")).hexdigest()[:32]
        return self._stdio_session if client.is_on_stdio else None

    def _program_of(self, client: ClientKey) -> str | None:
        if not (client.session or client.is_on_stdio):
            return None
        return self._programs.get(client.session)


def _context_in(carrier: dict[str, str]) -> "Context":
    from opentelemetry import context, trace
    from opentelemetry.baggage.propagation import W3CBaggagePropagator
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    found = context.get_current()
    if not trace.get_current_span().get_span_context().is_valid:  # else a server has joined it
        found = TraceContextTextMapPropagator().extract(carrier, found)
    return W3CBaggagePropagator().extract(carrier, found)
