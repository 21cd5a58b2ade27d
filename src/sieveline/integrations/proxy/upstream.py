"""Talks to a streamable HTTP server, and passes what it answers through a relay."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import NamedTuple

from sieveline.engine.off_loop import off_loop
from sieveline.errors import InputError, missing_extra
from sieveline.integrations.blocks import json_in
from sieveline.integrations.proxy import framing
from sieveline.integrations.proxy.framing import TOO_LARGE, Event, EventReader, TooLarge
from sieveline.integrations.proxy.relay import CONNECTION_CLOSED, Relay, error_answer, refusal
from sieveline.integrations.shaper import INTERNAL_ERROR
from sieveline.tokens.json_text import dump

try:
    import httpx
except ImportError as error:
    raise missing_extra("The proxy's --url", "http") from error

FAILURES = (httpx.HTTPError, TooLarge, InputError)

_CONNECT_SECONDS = 30
_MOST_REDIRECTS = 5


class Target(NamedTuple):
    url: str
    headers: Mapping[str, str]  # with lower-case names; they may be secrets, as the URL may


class Upstream:
    def __init__(self, target: Target) -> None:
        try:
            self.url = httpx.URL(target.url)
        except httpx.InvalidURL:
            self.url = httpx.URL()
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise InputError("--url takes an address that starts with http:// or https://")
        self._headers = target.headers
        self._http = httpx.AsyncClient(
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64),
            # One client's cookies must not go out with another's requests.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )

    @asynccontextmanager
    async def open(
        self, method: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator[httpx.Response]:
        """Follows redirects within the server only, so that no header goes to another."""
        url = self.url
        sent = {"accept-encoding": "identity", **headers, **self._headers}
        encoded = [(k.encode(), v.encode("latin-1", "replace")) for k, v in sent.items()]
        for _ in range(_MOST_REDIRECTS):
            async with self._http.stream(method, url, headers=encoded, content=body) as response:
                if not response.has_redirect_location:
                    yield response
                    return
            moved = url.join(response.headers["location"])
            if (moved.scheme, moved.netloc) != (url.scheme, url.netloc):
                break
            url = moved
        raise httpx.TooManyRedirects("the server redirects elsewhere")

    async def close(self) -> None:
        await self._http.aclose()


def is_stream(response: httpx.Response) -> bool:
    return str(response.headers.get("content-type", "")).lower().startswith("text/event-stream")


async def read_all(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > framing.MAX_MESSAGE_BYTES:
            raise TooLarge
    return bytes(body)


async def relayed_events(
    relay: Relay, reader: EventReader, chunk: bytes
) -> AsyncIterator[tuple[Event, bytes | None]]:
    """Each event that `chunk` completes, with what the client may have of its data."""
    for event in reader.feed(chunk):
        yield event, await off_loop(relay.from_server, event.data) if event.data else None


async def relayed_body(relay: Relay, response: httpx.Response, body: bytes) -> bytes | None:
    """What the client may have of a body that is not a stream."""
    if response.is_success:
        return await off_loop(relay.from_server, body)
    # A refusal often has no id, or is not JSON at all, and clients show it as the call's error.
    parsed = json_in(body.decode(errors="replace"))
    error = parsed.get("error") if type(parsed) is dict else None
    if type(error) is not dict or "code" not in error:
        error = {
            "code": INTERNAL_ERROR,
            "message": f"The server answered HTTP {response.status_code}",
        }
    answers = [{"jsonrpc": "2.0", "id": r.id, "error": error} for r in relay.pending.open()]
    if not answers:
        return None
    return await off_loop(relay.from_server, dump(answers if len(answers) > 1 else answers[0]))


def unanswered(relay: Relay, failure: Exception | None) -> list[bytes]:
    """An error for each request that an exchange left open. It never quotes the URL."""
    requests = [request for request in relay.pending.open() if relay.pending.take(request.id)]
    if isinstance(failure, TooLarge):
        return [dump(refusal(request, TOO_LARGE)) for request in requests]
    return [dump(error_answer(r.id, CONNECTION_CLOSED, cause_of(failure))) for r in requests]


def cause_of(failure: Exception | None) -> str:
    if isinstance(failure, httpx.TooManyRedirects):
        return "The server redirects to another address; give that one as --url"
    if isinstance(failure, TooLarge):
        return TOO_LARGE
    if failure is None or isinstance(failure, InputError):
        return "The server ended the exchange without an answer that could be read"
    return f"The connection to the server failed ({type(failure).__name__})"
