"""All that is private in OpenTelemetry, or differs between the versions that sieveline takes.

A private name that has gone costs only the nicety that it served.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from opentelemetry import context

_READER_LISTS = ("_metric_readers", "_sdk_config.metric_readers")  # from 1.43, and before


def module(name: str) -> Any:
    """A module under `opentelemetry`. Those for logs began with an underscore until 1.46."""
    try:
        return import_module(f"opentelemetry.{name}")
    except ModuleNotFoundError:
        return import_module(f"opentelemetry.{name}".replace(".log", "._log"))


if TYPE_CHECKING:
    from opentelemetry import logs as logs
else:
    logs = module("logs")


def pushing_readers(provider: object) -> list[Any]:
    """The readers that export an application's metrics. None, if they cannot be found."""
    pusher = module("sdk.metrics.export").PeriodicExportingMetricReader
    for path in _READER_LISTS:
        with suppress(AttributeError):
            return [reader for reader in attrgetter(path)(provider) if isinstance(reader, pusher)]
    return []


@contextmanager
def untraced() -> Iterator[None]:
    """Keeps HTTP calls out of the spans of an application that traces them."""
    key = getattr(context, "_SUPPRESS_INSTRUMENTATION_KEY", "suppress_instrumentation")
    token = context.attach(context.set_value(key, True))
    try:
        yield
    finally:
        context.detach(token)


def is_stand_in(provider: object) -> bool:
    """Whether this is what the API hands out until the application sets a provider."""
    kind = type(provider)
    return kind.__module__.startswith("opentelemetry.") and "Proxy" in kind.__name__
