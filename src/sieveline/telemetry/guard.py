"""The one guard that keeps a telemetry failure from failing the call."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from sieveline.telemetry.logs import logger

P = ParamSpec("P")
T = TypeVar("T")


def guarded(fn: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
    """`fn(...)`, or None if it raises. The error's message is left out: it may quote a record."""
    try:
        return fn(*args, **kwargs)
    except Exception as error:
        with suppress(Exception):
            part = getattr(fn, "__qualname__", type(fn).__name__)
            logger().error("sieveline.telemetry_failed", part=part, error=type(error).__name__)
        return None
