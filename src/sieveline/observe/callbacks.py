"""Calls an `on_quarantine` callback, be it a function or a coroutine function."""

import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from sieveline.engine.off_loop import caller_loop
from sieveline.telemetry.alerts import Alert
from sieveline.telemetry.guard import guarded

Callback = Callable[[Alert], Any]

LAST_CHANCE_SECONDS = 3.0

_tasks: set[Any] = set()  # an event loop holds its tasks only weakly


def call(callback: Callback, alert: Alert) -> None:
    result = callback(alert)
    if not inspect.isawaitable(result):
        return
    import asyncio

    delivery = _deliver(result, callback, alert)
    if waiting := caller_loop.get():
        waiting.call_soon_threadsafe(_start, waiting, delivery)
        return
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(delivery)
    else:
        _start(loop, delivery)


def wait_for_tasks(deadline: float) -> None:
    """Lets coroutines that are under way end. It is for a thread other than their loop's."""
    while time.monotonic() < deadline and any(t.get_loop().is_running() for t in list(_tasks)):
        time.sleep(0.01)


def _start(loop: Any, delivery: Coroutine[Any, Any, None]) -> None:
    task = loop.create_task(delivery)
    _tasks.add(task)
    task.add_done_callback(_settle)


async def _deliver(begun: Awaitable[object], callback: Callback, alert: Alert) -> None:
    import asyncio

    try:
        await begun
    except asyncio.CancelledError:
        # A loop that ends cancels its tasks and waits for them. Two pages are better than none.
        await asyncio.wait_for(callback(alert), LAST_CHANCE_SECONDS)
        raise


def _settle(task: Any) -> None:
    _tasks.discard(task)
    if not task.cancelled():
        guarded(task.result)
