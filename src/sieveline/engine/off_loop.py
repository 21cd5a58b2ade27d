"""Runs shaping in threads of its own, so that no result or audit log holds up an event loop."""

import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import ThreadPoolExecutor

P = ParamSpec("P")
T = TypeVar("T")

MOST_THREADS = 32

# In `off_loop`'s thread: the loop that is waiting for it.
caller_loop: ContextVar["AbstractEventLoop | None"] = ContextVar("sieveline_loop", default=None)


async def off_loop(fn: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls `fn` in a thread. An argument that is an iterator is read into a list first."""
    import asyncio

    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:  # not asyncio, so there is no loop to hand a thread's result to
        return fn(*args, **kwargs)
    context = copy_context()
    context.run(caller_loop.set, loop)
    work = partial(fn, *map(_read_here, args), **kwargs)
    return await loop.run_in_executor(shaping_threads(), context.run, work)


@cache
def shaping_threads() -> "ThreadPoolExecutor":
    """Not asyncio's default executor: name look-ups need that while the audit log is locked."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="sieveline")


def _read_here(argument: Any) -> Any:
    """A database cursor, or a generator over one, works only in the thread that made it."""
    return list(argument) if isinstance(argument, Iterator) else argument


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shaping_threads.cache_clear)  # a child has no threads
