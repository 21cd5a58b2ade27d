"""Serves stdio in front of a streamable HTTP server."""

import asyncio
from collections.abc import Coroutine, Hashable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from sieveline.engine.off_loop import off_loop
from sieveline.integrations.answers import Answers
from sieveline.integrations.members import field
from sieveline.integrations.proxy.exchange import Exchange
from sieveline.integrations.proxy.framing import lines
from sieveline.integrations.proxy.messages import encode, refused_as_too_large
from sieveline.integrations.proxy.pending import key_of
from sieveline.integrations.proxy.relay import Relay, Routed
from sieveline.integrations.proxy.routing import is_stateless
from sieveline.integrations.proxy.session import CANCELLED, INITIALIZED, Session
from sieveline.integrations.proxy.stdio import (
    DRAIN_SECONDS,
    ENDLESS,
    Output,
    in_background,
    own_streams,
)
from sieveline.integrations.proxy.stopping import on_stop_signal
from sieveline.integrations.proxy.upstream import Target, Upstream

_MOST_EXCHANGES = 500  # each holds a connection, and a process has about 1,000
_WAKE_SECONDS = 0.5
_IN_ORDER_SECONDS = 1.0  # how long a message waits for the server to take the notification before


class _RunningRequest(NamedTuple):
    task: "asyncio.Task[None]"
    is_stateless: bool


class Bridge:
    def __init__(self, answers: Answers, upstream: Upstream, client: Output) -> None:
        self._answers = answers
        self._upstream = upstream
        self._client = client
        self._writer = ThreadPoolExecutor(1)  # a client that stops reading must not stop the loop
        self._session = Session(upstream, self._send)
        self._tasks: dict[asyncio.Task[None], bool] = {}  # each with whether it will end by itself
        self._requests: dict[Hashable, _RunningRequest] = {}

    async def take(self, data: bytes) -> None:
        """Returns when the next message may be taken."""
        relay = Relay(self._answers)
        routed = relay.from_client(data)
        if routed.own_answers:
            self._start(self._answer_here(routed))
        if routed.to_server is None or data.isspace():
            return
        message, method = routed.message, field(routed.message, "method")
        is_request = bool(relay.pending.open())
        if is_request and len(self._tasks) >= _MOST_EXCHANGES:
            cause = f"{_MOST_EXCHANGES} requests are waiting for the server already"
            is_batch = type(message) is list
            await self._send(
                encode(relay.fail_all(cause, message if is_batch else [message]), is_batch)
            )
            return
        if method == CANCELLED and self._cancel(field(message, "params", "requestId")):
            return
        self._session.note_from_client(message)
        exchange = self._exchange(relay).post(routed.to_server, message)
        task = self._start(exchange, ends=method != ENDLESS)
        if method in ("initialize", INITIALIZED):
            await task
        elif is_request:
            key = key_of(field(message, "id"))
            self._requests[key] = _RunningRequest(task, is_stateless(message))
            task.add_done_callback(lambda _: self._requests.pop(key, None))
        elif method is not None:
            await asyncio.wait([task], timeout=_IN_ORDER_SECONDS)
        if method == INITIALIZED:
            self._start(self._exchange(Relay(self._answers)).listen(), ends=False)

    async def drain(self) -> None:
        while busy := [task for task, ends in self._tasks.items() if ends]:
            done, _ = await asyncio.wait(busy, timeout=DRAIN_SECONDS)
            if not done:
                return

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._session.close()
        await self._upstream.close()
        self._writer.shutdown(wait=False)

    def _cancel(self, request_id: Any) -> bool:
        """Closes a request's stream. True if that is all that the server needs."""
        request = self._requests.get(key_of(request_id))
        if request is None:
            return False
        request.task.cancel()
        return request.is_stateless

    def _exchange(self, relay: Relay) -> Exchange:
        return Exchange(relay, self._upstream, self._session, self._send)

    def _start(self, work: Coroutine[Any, Any, None], ends: bool = True) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self._tasks[task] = ends
        task.add_done_callback(self._tasks.pop)
        return task

    async def _answer_here(self, routed: Routed) -> None:
        await self._send(await off_loop(routed.to_client))

    def _send(self, data: bytes | None) -> "asyncio.Future[None]":
        """Queues a message at once. Whoever awaits it reads no faster than the client does."""
        return asyncio.get_running_loop().run_in_executor(self._writer, self._write, data)

    def _write(self, data: bytes | None) -> None:
        """JSON over HTTP may be laid out over several lines, which stdio does not allow."""
        if data:
            self._client.send(data.strip().replace(b"\r", b" ").replace(b"\n", b" "))


def serve_bridge(answers: Answers, target: Target) -> None:
    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_serve(answers, Upstream(target)))


def _keep_waking(loop: asyncio.AbstractEventLoop) -> None:
    """A signal that another thread takes is handled only when the main thread next wakes."""
    loop.call_later(_WAKE_SECONDS, _keep_waking, loop)


async def _serve(answers: Answers, upstream: Upstream) -> None:
    requests, client = own_streams()
    bridge = Bridge(answers, upstream, client)
    loop, main = asyncio.get_running_loop(), asyncio.current_task()
    assert main is not None
    on_stop_signal(lambda _: loop.is_closed() or loop.call_soon_threadsafe(main.cancel))
    closed = asyncio.Event()

    def read() -> None:
        with suppress(RuntimeError, CancelledError):  # the loop has ended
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
        _keep_waking(loop)
        await closed.wait()
        await bridge.drain()
    finally:
        await bridge.close()
