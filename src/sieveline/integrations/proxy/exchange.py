"""One message from a stdio client to an HTTP server, followed until it has its answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from sieveline.integrations.answers import CALL
from sieveline.integrations.definitions import LIST
from sieveline.integrations.members import field
from sieveline.integrations.proxy.framing import EventReader, MessageTooLarge
from sieveline.integrations.proxy.messages import id_at_edge, parse, starts_with_method
from sieveline.integrations.proxy.relay import Relay
from sieveline.integrations.proxy.routing import SESSION_HEADER, is_stateless
from sieveline.integrations.proxy.session import LOST_STATUSES, Session
from sieveline.integrations.proxy.upstream import (
    FAILURES,
    NOT_SENT,
    Upstream,
    cause_of,
    is_stream,
    read_all,
    relayed,
    relayed_body,
    unanswered,
)
from sieveline.integrations.shaper import warn

if TYPE_CHECKING:
    from httpx import Response

HEADER_MISMATCH = -32020
RESTART_SECONDS = 5  # how long a request waits for a server that was there to come back

_POLL_SECONDS = 1.0  # from one poll to the next, unless the server asks for a pause
_SHORTEST_POLL_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 15.0
_MOST_FAILED_POLLS = 3
_PASSING_REFUSALS = (408, 409, 425, 429)


class Exchange:
    """It has a relay of its own, so it can answer no other exchange's request.

    A request is sent again only if the server cannot have acted on it.
    """

    def __init__(
        self,
        relay: Relay,
        upstream: Upstream,
        session: Session,
        to_client: Callable[[bytes], Awaitable[None]],
    ) -> None:
        self._relay = relay
        self._upstream = upstream
        self._session = session
        self._routing = session.routing
        self._to_client = to_client
        self._method: Any = None
        self._last_event_id: bytes | None = None
        self._asked_pause: float | None = None
        self._failure: Exception | None = None

    async def post(self, body: bytes, message: Any) -> None:
        self._method = field(message, "method")
        headers = self._routing.headers(message)
        refusal = await self._send(headers, body)
        if refusal and self._is_waiting and await self._put_right(refusal, headers, message):
            headers = self._routing.headers(message)
            refusal = await self._send(headers, body)
        if refusal:
            await self._pass_on(await relayed_body(self._relay, *refusal))
        await self._poll(headers.get(SESSION_HEADER) or self._routing.session)
        if self._failure:
            warn("sieveline.upstream_failed", cause=cause_of(self._failure))
        for error in unanswered(self._relay, self._failure):
            await self._to_client(error)

    async def listen(self) -> None:
        """Keeps open the stream on which an older server sends what belongs to no request."""
        pause, session = _POLL_SECONDS, self._routing.session
        while True:
            if session != self._routing.session:
                session, self._last_event_id = self._routing.session, None
            headers = self._routing.headers()
            opened = time.monotonic()
            status = await self._get(headers)
            is_lost = status in LOST_STATUSES and await self._session.is_lost(headers)
            if status == 200:
                pause = self._pause_after(opened)
            elif is_lost:
                await self._session.renew(headers[SESSION_HEADER])
                await asyncio.sleep(_POLL_SECONDS / 4)  # each new session may be lost at once
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            elif status is None or is_lost is None or status >= 500 or status in _PASSING_REFUSALS:
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            elif self._last_event_id:  # the server has forgotten that event
                self._last_event_id = None
            else:
                return  # it offers no such stream
            await self._session.pause(pause, session)

    @property
    def _is_waiting(self) -> bool:
        return bool(self._relay.pending.open())

    async def _send(self, headers: dict[str, str], body: bytes) -> "tuple[Response, bytes] | None":
        """Passes on what the server answers. Its refusal is returned instead, with the body."""
        deadline = time.monotonic() + RESTART_SECONDS
        while True:
            try:
                async with self._upstream.open("POST", headers, body) as response:
                    if not response.is_success:
                        return response, await read_all(response.aiter_bytes())
                    if self._method == "initialize":
                        self._routing.session = response.headers.get(SESSION_HEADER)
                    await self._read(response)
                    return None
            except FAILURES as error:
                may_come_back = self._upstream.was_reached and time.monotonic() < deadline
                if not (isinstance(error, NOT_SENT) and may_come_back and self._is_waiting):
                    self._failure = error
                    return None
            await asyncio.sleep(0.1)

    async def _put_right(
        self, refusal: "tuple[Response, bytes]", headers: dict[str, str], message: Any
    ) -> bool:
        """Whether the request was refused unread, for a cause that has now been removed."""
        status, body = refusal[0].status_code, refusal[1]
        if status in LOST_STATUSES and SESSION_HEADER in headers:
            is_lost = status == 404 or await self._session.is_lost(headers)
            return bool(is_lost) and await self._session.renew(headers[SESSION_HEADER])
        is_mismatch = field(parse(body).value, "error", "code") == HEADER_MISMATCH
        if is_mismatch and self._method == CALL and is_stateless(message):
            await self._session.list_tools(message)
            return self._routing.headers(message) != headers
        return False

    async def _poll(self, session: str | None) -> None:
        """A server may close a call's stream as often as it likes, and answer on a later one."""
        failed, opened = 0, time.monotonic()
        while self._last_event_id and self._is_waiting and failed < _MOST_FAILED_POLLS:
            if isinstance(self._failure, MessageTooLarge):
                return
            await asyncio.sleep(max(self._pause_after(opened), failed * _POLL_SECONDS))
            opened = time.monotonic()
            if session != self._routing.session:
                return  # the answer went with the session, and the call may have run
            status = await self._get(self._routing.headers())
            if status in (*LOST_STATUSES, 405):
                return
            failed = 0 if status == 200 else failed + 1

    def _pause_after(self, opened: float) -> float:
        pause = self._asked_pause
        if pause is None:  # what is sent while no stream is open may be lost
            pause = opened + _POLL_SECONDS - time.monotonic()
        return max(pause, _SHORTEST_POLL_SECONDS)

    async def _get(self, headers: dict[str, str]) -> int | None:
        """The status, which is 200 only for a stream. None if there was no response."""
        if self._last_event_id:
            headers = headers | {"last-event-id": self._last_event_id.decode("latin-1")}
        status, self._failure = None, None
        try:
            async with self._upstream.open("GET", headers) as response:
                status = response.status_code
                if response.is_success:
                    status = 200 if is_stream(response) else 405
                    await self._read(response, until_answered=self._is_waiting)
        except NOT_SENT:
            pass  # which is no news about the call, for that was sent
        except FAILURES as error:
            self._failure = error
        return status

    async def _read(self, response: "Response", until_answered: bool = False) -> None:
        if not is_stream(response):
            body = await read_all(response.aiter_bytes())
            await self._pass_on(await relayed(self._relay, body))
            return
        reader = EventReader()
        async for chunk in response.aiter_bytes():
            for event in reader.feed(chunk):
                self._last_event_id = event.fields.get(b"id", self._last_event_id)
                milliseconds = event.fields.get(b"retry", b"")[:6]
                if milliseconds.isdigit():
                    self._asked_pause = int(milliseconds) / 1000
                await self._pass_on(await relayed(self._relay, event.data))
            if until_answered and not self._is_waiting:
                return

    async def _pass_on(self, data: bytes | None) -> None:
        if not data:
            return
        if starts_with_method(data):
            request_id = id_at_edge(data, data)
            if request_id is not None:
                self._session.note_question(request_id)
        elif self._method == LIST:
            self._routing.learn_tools(field(parse(data).value, "result"))
        elif self._method == "initialize":
            self._routing.version = field(parse(data).value, "result", "protocolVersion")
        await self._to_client(data)
