"""Serves stdio in front of a streamable HTTP server."""

import asyncio
import signal
from collections.abc import Coroutine, Hashable
from contextlib import suppress
from typing import Any

from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy.framing import EventReader, lines
from sieveline.integrations.proxy.pending import key_of
from sieveline.integrations.proxy.relay import Relay, refused_as_too_large
from sieveline.integrations.proxy.routing import Routing, is_stateless
from sieveline.integrations.proxy.stdio import (
    DRAIN_SECONDS,
    ENDLESS,
    Output,
    in_background,
    own_streams,
)
from sieveline.integrations.proxy.upstream import (
    FAILURES,
    Target,
    Upstream,
    cause_of,
    is_stream,
    read_all,
    relayed_body,
    relayed_events,
    unanswered,
)
from sieveline.integrations.shaper import warn

_MOST_EXCHANGES = 500  # each holds a connection, and a process has about 1,000
_RETRY_SECONDS = 1.0
_MOST_RETRIES = 3


class _Stream:
    """Where a stream of events had got to, so that it can be resumed."""

    def __init__(self, relay: Relay, method: str = "") -> None:
        self.relay = relay
        self.method = method
        self.last_id: bytes | None = None
        self.delay = _RETRY_SECONDS
        self.failure: Exception | None = None
        self.events = 0


class Bridge:
    """Each message is one exchange with a relay of its own, so it can answer no other."""

    def __init__(self, answers: Answers, upstream: Upstream, client: Output) -> None:
        self._answers = answers
        self._upstream = upstream
        self._client = client
        self._routing = Routing()
        self._tasks: dict[asyncio.Task[None], bool] = {}  # each with whether it will end by itself
        self._by_id: dict[Hashable, tuple[asyncio.Task[None], bool]] = {}

    async def take(self, data: bytes) -> None:
        relay = Relay(self._answers)
        to_server, to_client, message = relay.from_client(data)
        self._send(to_client)
        if to_server is None or data.isspace():
            return
        fields = message if type(message) is dict else {}
        method, params = str(fields.get("method")), fields.get("params")
        exchange = self._exchange(_Stream(relay, method), to_server, message)
        if method == "notifications/cancelled" and type(params) is dict:
            task, stateless = self._by_id.get(key_of(params.get("requestId")), (None, False))
            if task and stateless:
                exchange.close()
            else:
                await exchange
            if task:
                task.cancel()
        elif method == "initialize" or not relay.pending.open():
            await exchange  # what follows may depend on it
            if method == "notifications/initialized":
                self._start(self._listen(), ends=False)
        elif len(self._tasks) >= _MOST_EXCHANGES:
            exchange.close()
            cause = f"{_MOST_EXCHANGES} requests are waiting for the server already"
            self._send(relay.fail_all(cause, message if type(message) is list else [message]))
        else:
            key, task = key_of(fields.get("id")), self._start(exchange, ends=method != ENDLESS)
            self._by_id[key] = task, is_stateless(message)
            task.add_done_callback(lambda _: self._by_id.pop(key, None))

    async def drain(self) -> None:
        while busy := [task for task, ends in self._tasks.items() if ends]:
            done, _ = await asyncio.wait(busy, timeout=DRAIN_SECONDS)
            if not done:
                return

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._routing.session:
            with suppress(*FAILURES, TimeoutError):
                async with (
                    asyncio.timeout(1),
                    self._upstream.open("DELETE", self._routing.headers()),
                ):
                    pass
        await self._upstream.close()

    def _start(self, work: Coroutine[Any, Any, None], ends: bool) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks[task] = ends
        task.add_done_callback(self._tasks.pop)
        return task

    async def _exchange(self, stream: _Stream, body: bytes, message: Any) -> None:
        await self._follow(stream, "POST", self._routing.headers(message), body)
        retries = 0
        while stream.last_id and stream.relay.pending.open() and retries < _MOST_RETRIES:
            retries = 0 if await self._resume(stream) else retries + 1
        if stream.failure:
            warn("sieveline.upstream_failed", cause=cause_of(stream.failure))
        for error in unanswered(stream.relay, stream.failure):
            self._send(error)

    async def _listen(self) -> None:
        """The stream on which an older server sends what belongs to no request."""
        stream = _Stream(Relay(self._answers))
        if await self._follow(stream, "GET", self._routing.headers()):
            retries = 0
            while retries < _MOST_RETRIES:
                retries = 0 if await self._resume(stream) else retries + 1

    async def _resume(self, stream: _Stream) -> bool:
        """Whether anything came."""
        await asyncio.sleep(stream.delay)
        before, headers = stream.events, self._routing.headers()
        if stream.last_id:
            headers["last-event-id"] = stream.last_id.decode("latin-1")
        await self._follow(stream, "GET", headers)
        return stream.events > before

    async def _follow(
        self, stream: _Stream, verb: str, headers: dict[str, str], body: bytes | None = None
    ) -> bool:
        """One HTTP request. Returns whether the answer was a stream."""
        relay, streamed = stream.relay, False
        is_resumed = verb == "GET" and bool(relay.pending.open())
        try:
            async with self._upstream.open(verb, headers, body) as response:
                if stream.method == "initialize" and response.is_success:
                    self._routing.session = response.headers.get("mcp-session-id")
                if not (streamed := is_stream(response)):
                    whole = await read_all(response.aiter_bytes())
                    self._answer(stream, await relayed_body(relay, response, whole))
                    return False
                reader = EventReader()
                async for chunk in response.aiter_bytes():
                    async for event, data in relayed_events(relay, reader, chunk):
                        stream.events += 1
                        stream.last_id = event.fields.get(b"id", stream.last_id)
                        if (retry := event.fields.get(b"retry", b"")[:6]).isdigit():
                            stream.delay = int(retry) / 1000
                        self._answer(stream, data)
                    if is_resumed and not relay.pending.open():
                        break
        except FAILURES as error:
            stream.failure = error
        return streamed

    def _answer(self, stream: _Stream, data: bytes | None) -> None:
        if data:
            self._routing.learn(stream.method, data)
            self._send(data)

    def _send(self, data: bytes | None) -> None:
        """JSON over HTTP may be laid out over several lines, which stdio does not allow."""
        if data:
            self._client.send(data.strip().replace(b"\r", b" ").replace(b"\n", b" "))


def serve_bridge(answers: Answers, target: Target) -> None:
    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_serve(answers, Upstream(target)))


async def _serve(answers: Answers, upstream: Upstream) -> None:
    requests, client = own_streams()
    bridge = Bridge(answers, upstream, client)
    loop, main = asyncio.get_running_loop(), asyncio.current_task()
    assert main is not None
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(main.cancel))
    closed = asyncio.Event()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has ended
            try:
                for line in lines(requests):
                    if line.rest is None:
                        asyncio.run_coroutine_threadsafe(bridge.take(line.data), loop).result()
                    else:
                        client.send(refused_as_too_large(line))
            finally:
                loop.call_soon_threadsafe(closed.set)

    in_background(read)
    in_background(answers.shaper.warm_up)
    try:
        await closed.wait()
        await bridge.drain()
    finally:
        await bridge.close()
