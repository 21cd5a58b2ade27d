"""Talks to a streamable HTTP server, and passes what it answers through a relay."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import NamedTuple

from sieveline.engine.off_loop import off_loop
from sieveline.errors import InputError, missing_extra
from sieveline.integrations.members import field
from sieveline.integrations.proxy import framing
from sieveline.integrations.proxy.framing import TOO_LARGE, MessageTooLarge
from sieveline.integrations.proxy.messages import CONNECTION_CLOSED, encode, error_answer, parse
from sieveline.integrations.proxy.ordering import pace_of
from sieveline.integrations.proxy.relay import Relay, refusal
from sieveline.integrations.shaper import INTERNAL_ERROR
from sieveline.tokens.json_text import dump

try:
    import httpx
except ImportError as error:
    raise missing_extra("The proxy's --url", "http") from error

FAILURES = (httpx.HTTPError, MessageTooLarge, InputError)
NOT_SENT = httpx.ConnectError
LOOPBACK = ("localhost", "127.0.0.1", "::1")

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
        self.was_reached = False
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
        encoded = _encoded({"accept-encoding": "identity", **headers, **self._headers})
        for _ in range(_MOST_REDIRECTS):
            async with self._http.stream(method, url, headers=encoded, content=body) as response:
                self.was_reached = True
                if not response.has_redirect_location:
                    yield response
                    return
            moved = url.join(response.headers["location"])
            if (moved.scheme, moved.netloc) != (url.scheme, url.netloc):
                break
            url = moved
        raise httpx.TooManyRedirects("the server redirects elsewhere")

    async def fetch(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes | None = None
    ) -> tuple[httpx.Response, bytes]:
        """One request to another address. It carries no `--header`, and follows no redirect."""
        sent = {"accept": "application/json", "accept-encoding": "identity", **headers}
        async with self._http.stream(
            method, url, headers=_encoded(sent), content=body, timeout=_CONNECT_SECONDS
        ) as response:
            return response, await read_all(response.aiter_bytes())

    async def close(self) -> None:
        await self._http.aclose()


def _encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), text.encode("latin-1", "replace")) for name, text in headers.items()]


def is_stream(response: httpx.Response) -> bool:
    return str(response.headers.get("content-type", "")).lower().startswith("text/event-stream")


async def read_all(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > framing.MAX_MESSAGE_BYTES:
            raise MessageTooLarge
    return bytes(body)


async def relayed(relay: Relay, data: bytes | None) -> bytes | None:
    """What the client may have of one message."""
    if not data:
        return None
    if pace_of(data, relay.pending).is_slow:
        return await off_loop(relay.from_server, data)
    return relay.from_server(data)


async def relayed_body(relay: Relay, response: httpx.Response, body: bytes) -> bytes | None:
    """What the client may have of a body that is not a stream."""
    if response.is_success:
        return await relayed(relay, body)
    # A refusal often has no id, or is not JSON at all, and clients show it as the call's error.
    error = field(parse(body).value, "error")
    if type(error) is not dict or "code" not in error:
        error = {
            "code": INTERNAL_ERROR,
            "message": f"The server answered HTTP {response.status_code}",
        }
    answers = [{"jsonrpc": "2.0", "id": r.id, "error": error} for r in relay.pending.open()]
    try:
        return await relayed(relay, encode(answers, is_batch=False))
    except InputError:  # nested too deeply to write, so the requests stay unanswered
        return None


def unanswered(relay: Relay, failure: Exception | None) -> list[bytes]:
    """An error for each request that an exchange left open. It never quotes the URL."""
    requests = [request for request in relay.pending.open() if relay.pending.take(request.id)]
    if isinstance(failure, MessageTooLarge):
        return [dump(refusal(request, TOO_LARGE)) for request in requests]
    words = cause_of(failure)
    if not isinstance(failure, NOT_SENT | httpx.TooManyRedirects):
        words += ". The request may have been carried out"
    return [dump(error_answer(request.id, CONNECTION_CLOSED, words)) for request in requests]


def cause_of(failure: Exception | None) -> str:
    if isinstance(failure, httpx.TooManyRedirects):
        return "The server redirects to another address; give that one as --url"
    if isinstance(failure, MessageTooLarge):
        return TOO_LARGE
    if failure is None or isinstance(failure, InputError):
        return "The server ended the exchange without an answer that could be read"
    return f"The connection to the server failed ({type(failure).__name__})"
