"""Serves streamable HTTP in front of a streamable HTTP server."""

import asyncio
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from sieveline.engine.off_loop import off_loop
from sieveline.errors import InputError, missing_extra
from sieveline.integrations.answers import Answers
from sieveline.integrations.callers import ClientKey
from sieveline.integrations.members import field
from sieveline.integrations.proxy.framing import TOO_LARGE, EventReader, MessageTooLarge
from sieveline.integrations.proxy.messages import CONNECTION_CLOSED, INVALID_REQUEST, error_answer
from sieveline.integrations.proxy.pending import MOST_OPEN, OpenRequest, key_of
from sieveline.integrations.proxy.relay import Relay
from sieveline.integrations.proxy.stopping import on_stop_signal
from sieveline.integrations.proxy.upstream import (
    FAILURES,
    LOOPBACK,
    Target,
    Upstream,
    cause_of,
    is_stream,
    read_all,
    relayed,
    relayed_body,
    unanswered,
)
from sieveline.integrations.shaper import warn
from sieveline.recent import Recent
from sieveline.telemetry.logs import logger
from sieveline.tokens.json_text import dump

try:
    import starlette.requests as http
    import uvicorn

    from sieveline.integrations.proxy.oauth import OAuthRoutes
except ImportError as error:
    raise missing_extra("The proxy's --listen", "http") from error

if TYPE_CHECKING:
    from httpx import Response
    from starlette.types import Receive, Scope, Send

# These describe one connection or one encoding of a body, and the proxy makes its own.
_OWN_HEADERS = frozenset(
    {"host", "origin", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
    | {"expect", "date", "server", "proxy-authorization", "proxy-authenticate", "alt-svc", "etag"}
    | {"content-length", "content-encoding", "accept-encoding", "content-digest"}
)
_JSON = [(b"content-type", b"application/json")]


class _HttpResponse:
    """The response to one request."""

    def __init__(self, send: "Send") -> None:
        self._send = send
        self.started = False
        self.finished = False

    async def start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.started = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, body: bytes, more: bool = True) -> None:
        self.finished = not more
        await self._send({"type": "http.response.body", "body": body, "more_body": more})

    async def whole(self, status: int, body: bytes, headers: list[tuple[bytes, bytes]]) -> None:
        await self.start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.write(body, more=False)

    async def refuse(self, status: int, words: str, code: int = INVALID_REQUEST) -> None:
        await self.whole(status, dump(error_answer(None, code, words)), _JSON)


class Listener:
    """An ASGI application. Each request has a relay of its own, so clients cannot mix."""

    def __init__(self, answers: Answers, upstream: Upstream, hosts: Iterable[str]) -> None:
        self._answers = answers
        self._upstream = upstream
        self._hosts = {host.lower().strip("[]") for host in (*LOOPBACK, *hosts)}
        self._paths = {"", "/mcp", upstream.url.path.rstrip("/")}
        self._oauth = OAuthRoutes(upstream)
        self._resumable: Recent[tuple[str, OpenRequest]] = Recent(MOST_OPEN)

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        request, reply = http.Request(scope, receive), _HttpResponse(send)
        origin = request.headers.get("origin")
        if not self._allows(f"//{request.headers.get('host', '')}"):
            return await reply.refuse(421, "This Host is not allowed; see --allow-host")
        if origin is not None and not self._allows(origin):
            return await reply.refuse(403, "This Origin is not allowed; see --allow-host")
        if self._oauth.serves(scope["path"]):
            response = await self._oauth.answer(request)
            return await response(scope, receive, send)
        if scope["path"].rstrip("/") not in self._paths:
            return await reply.refuse(404, "The MCP endpoint is /mcp")
        if request.method not in ("POST", "GET", "DELETE"):
            return await reply.refuse(405, "The MCP endpoint takes POST, GET and DELETE")
        try:
            body = await read_all(request.stream())
        except MessageTooLarge:
            return await reply.refuse(413, TOO_LARGE)
        except http.ClientDisconnect:
            return None
        # A client cancels a request by going away, and the server has to see that.
        work = asyncio.ensure_future(self._exchange(request, body, reply))
        gone = asyncio.ensure_future(receive())
        gone.add_done_callback(lambda _: reply.finished or work.cancel())
        try:
            with suppress(asyncio.CancelledError):
                await work
        finally:
            gone.cancel()

    def _allows(self, url: str) -> bool:
        try:
            return urlsplit(url).hostname in self._hosts
        except ValueError:
            return False

    async def _exchange(self, request: http.Request, body: bytes, reply: _HttpResponse) -> None:
        client = ClientKey.of(request.headers)
        relay = Relay(self._answers, request.headers)
        to_server, own, message = None, None, None
        if request.method == "POST":
            routed = relay.from_client(body)
            to_server, message = routed.to_server, routed.message
            own = await off_loop(routed.to_client) if routed.may_wait else routed.to_client()
            if to_server is None:
                return await reply.whole(200 if own else 202, own or b"", _JSON)
        elif "last-event-id" in request.headers:
            for _, (session, earlier) in self._resumable.items():
                if session == client.session:
                    relay.pending.add(earlier)
        try:
            headers = {k: v for k, v in request.headers.items() if k not in _OWN_HEADERS}
            async with self._upstream.open(request.method, headers, to_server) as response:
                if field(message, "method") == "initialize":
                    greeted = client._replace(session=response.headers.get("mcp-session-id"))
                    self._answers.callers.note_hello(greeted, field(message, "params"))
                if "www-authenticate" in response.headers:
                    challenge = self._oauth.challenge(response.headers["www-authenticate"], request)
                    response.headers["www-authenticate"] = challenge
                if is_stream(response):
                    asked = relay.pending.open() if request.method == "POST" else []
                    await self._stream(relay, response, reply, own, asked, client.session)
                else:
                    await self._body(relay, response, reply, own)
        except FAILURES as error:
            warn("sieveline.upstream_failed", cause=cause_of(error))
            if errors := unanswered(relay, error) if request.method == "POST" else []:
                await reply.whole(
                    200 if isinstance(error, MessageTooLarge) else 502, _as_one(errors), _JSON
                )
            else:
                await reply.refuse(502, cause_of(error), CONNECTION_CLOSED)

    async def _body(
        self, relay: Relay, response: "Response", reply: _HttpResponse, own: bytes | None
    ) -> None:
        body = await read_all(response.aiter_bytes())
        has_calls = any(request.awaits_a_result for request in relay.pending.open())
        headers, status = _passed_headers(response), response.status_code
        if not response.is_success and not has_calls and response.request.method != "GET":
            return await reply.whole(status, body, headers)
        shaped = await relayed_body(relay, response, body)
        if not relay.enforces:
            return await reply.whole(status, body, headers)
        missing = unanswered(relay, None) if response.request.method == "POST" else []
        if answers := [text for text in (shaped, own, *missing) if text]:
            headers = [pair for pair in headers if pair[0] != b"content-type"] + _JSON
            status = 200 if status == 202 else status
        await reply.whole(status, _as_one(answers), headers)

    async def _stream(
        self,
        relay: Relay,
        response: "Response",
        reply: _HttpResponse,
        own: bytes | None,
        asked: list[OpenRequest],
        session: str | None,
    ) -> None:
        await reply.start(response.status_code, _passed_headers(response))
        if own:
            await reply.write(b"data: %s\n\n" % own)
        reader, failure = EventReader(), None
        session = session or response.headers.get("mcp-session-id")
        try:
            async for chunk in response.aiter_bytes():
                try:
                    for event in reader.feed(chunk):
                        data = await relayed(relay, event.data)
                        if asked and session and b"id" in event.fields:
                            for request in asked:  # the client can now fetch its answer by GET
                                self._resumable.put(
                                    (session, key_of(request.id)), (session, request)
                                )
                            asked = []
                        if relay.enforces:
                            await reply.write(event.encode(data or (b"" if event.fields else None)))
                except MessageTooLarge:
                    if relay.enforces:
                        raise
                    reader = EventReader()
                if not relay.enforces:
                    await reply.write(chunk)
        except FAILURES as error:
            warn("sieveline.upstream_failed", cause=cause_of(failure := error))
        if relay.enforces and (asked or isinstance(failure, MessageTooLarge)):
            for text in unanswered(relay, failure):
                await reply.write(b"data: %s\n\n" % text)
        await reply.write(b"", more=False)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise a signal again once it has stopped, before telemetry is flushed."""
        yield


def serve_http(
    answers: Answers, target: Target, host: str, port: int, hosts: Iterable[str]
) -> None:
    application = Listener(answers, Upstream(target), [host, *hosts])
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"--listen cannot use {host} port {port}: {error.strerror}") from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    answers.shaper.warm_up()
    logger().info("sieveline.listening", host=host, port=listening.getsockname()[1], path="/mcp")
    config = uvicorn.Config(
        application,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=3,
    )
    server = _Server(config)
    on_stop_signal(lambda number: server.handle_exit(number, None))
    with listening:
        server.run([listening])


def _passed_headers(response: "Response") -> list[tuple[bytes, bytes]]:
    pairs = ((name.lower(), value) for name, value in response.headers.raw)
    return [pair for pair in pairs if pair[0].decode("latin-1") not in _OWN_HEADERS]


def _as_one(answers: list[bytes]) -> bytes:
    """Several answers are a batch."""
    if len(answers) < 2:
        return b"".join(answers)
    items = (text[1:-1] if text.startswith(b"[") else text for text in map(bytes.strip, answers))
    return b"[%s]" % b",".join(items)
