"""The proxy's own session with an HTTP server, on behalf of a stdio client that has none."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from sieveline.integrations.definitions import LIST
from sieveline.integrations.members import field
from sieveline.integrations.proxy.framing import EventReader
from sieveline.integrations.proxy.messages import Message, parse
from sieveline.integrations.proxy.pending import MOST_OPEN, key_of
from sieveline.integrations.proxy.routing import SESSION_HEADER, Routing
from sieveline.integrations.proxy.upstream import FAILURES, Upstream, is_stream, read_all
from sieveline.integrations.shaper import warn
from sieveline.recent import Recent
from sieveline.tokens.json_text import dump

INITIALIZED = "notifications/initialized"
CANCELLED = "notifications/cancelled"
# The specification says 404 for a lost session. Many servers on the TypeScript SDK say 400.
LOST_STATUSES = (400, 404)

_OWN_REQUEST_SECONDS = 30
_MOST_LIST_PAGES = 100
_OWN_FAILURES = (*FAILURES, TimeoutError)


class Session:
    def __init__(self, upstream: Upstream, tell_client: Callable[[bytes], object]) -> None:
        self.routing = Routing()
        self._upstream = upstream
        self._tell_client = tell_client
        self._renewing = asyncio.Lock()
        self._renewed = asyncio.Event()
        self._hello: Any = None  # the parameters of the client's `initialize`
        self._settings: Recent[Message] = Recent(MOST_OPEN)  # to repeat in a new session
        self._questions: Recent[Any] = Recent(MOST_OPEN)  # ids of the server's open requests

    def note_from_client(self, message: Any) -> None:
        method, params = field(message, "method"), field(message, "params")
        subscription = str(field(params, "uri"))
        if method == "initialize":
            self._hello = params
        elif method == "logging/setLevel":
            self._settings.put(method, message)
        elif method == "resources/subscribe":
            self._settings.put(subscription, message)
        elif method == "resources/unsubscribe":
            self._settings.pop(subscription)
        elif method is None:
            self._questions.pop(key_of(field(message, "id")))

    def note_question(self, request_id: Any) -> None:
        self._questions.put(key_of(request_id), request_id)

    async def is_lost(self, headers: Mapping[str, str]) -> bool | None:
        """Whether the session that these headers name refuses even a ping. None if unknown."""
        if SESSION_HEADER not in headers:
            return False
        if headers[SESSION_HEADER] != self.routing.session:
            return True
        ping = _request("ping", {})
        with suppress(*_OWN_FAILURES):
            async with (
                asyncio.timeout(_OWN_REQUEST_SECONDS),
                self._upstream.open("POST", self.routing.headers(ping), dump(ping)) as response,
            ):
                return response.status_code in LOST_STATUSES
        return None

    async def renew(self, lost: str) -> bool:
        """Opens a session in place of `lost`, once for all who ask. False if that failed."""
        async with self._renewing:
            if self.routing.session == lost:
                with suppress(*_OWN_FAILURES):
                    await self._open_again()
            return self.routing.session != lost

    async def pause(self, seconds: float, session: str | None) -> None:
        """Sleeps, but no longer than `session` is the current one."""
        self._renewed.clear()
        if session == self.routing.session:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._renewed.wait(), seconds)

    async def list_tools(self, call: Message) -> None:
        """Learns which headers the tools want, as the client that made `call`."""
        params = {"_meta": field(call, "params", "_meta")}
        with suppress(*_OWN_FAILURES):
            for _ in range(_MOST_LIST_PAGES):
                listing = await self._ask(self.routing, _request(LIST, params))
                self.routing.learn_tools(listing)
                if field(listing, "nextCursor") is None:
                    return
                params["cursor"] = listing["nextCursor"]

    async def close(self) -> None:
        if self.routing.session:
            with suppress(*_OWN_FAILURES):
                headers = self.routing.headers()
                async with asyncio.timeout(1), self._upstream.open("DELETE", headers):
                    pass

    async def _open_again(self) -> None:
        # The new session numbers its requests afresh, so a late answer could meet the wrong one.
        for key, request_id in self._questions.items():
            self._questions.pop(key)
            reason = "The server's session ended"
            self._tell_client(dump(_notification(CANCELLED, requestId=request_id, reason=reason)))
        fresh = Routing()
        welcome = await self._ask(fresh, _request("initialize", self._hello))
        if welcome is None:
            return
        fresh.version = field(welcome, "protocolVersion")
        await self._ask(fresh, _notification(INITIALIZED))
        for _, setting in self._settings.items():
            await self._ask(fresh, _request(setting["method"], setting.get("params")))
        self.routing.session, self.routing.version = fresh.session, fresh.version
        self._renewed.set()
        warn("sieveline.session_renewed")
        for kind in "tools", "prompts", "resources":
            if field(welcome, "capabilities", kind, "listChanged"):
                self._tell_client(dump(_notification(f"notifications/{kind}/list_changed")))

    async def _ask(self, routing: Routing, message: Message) -> Any:
        """The result of one of the proxy's own requests, or None. No client ever sees it."""
        async with (
            asyncio.timeout(_OWN_REQUEST_SECONDS),
            self._upstream.open("POST", routing.headers(message), dump(message)) as response,
        ):
            if message["method"] == "initialize":
                routing.session = response.headers.get(SESSION_HEADER)
            if not is_stream(response):
                return field(parse(await read_all(response.aiter_bytes())).value, "result")
            reader = EventReader()
            async for chunk in response.aiter_bytes():
                for event in reader.feed(chunk):
                    answer = parse(event.data).value
                    if "id" in message and field(answer, "id") == message["id"]:
                        return answer.get("result")
        return None


def _request(method: str, params: Any) -> Message:
    request_id = f"sieveline-{os.urandom(8).hex()}"
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def _notification(method: str, **params: Any) -> Message:
    return {"jsonrpc": "2.0", "method": method, "params": params}
