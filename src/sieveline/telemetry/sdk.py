"""All that is private in OpenTelemetry, or differs between the versions that sieveline takes.

A private name that has gone costs only the nicety that it served.
"""

from contextlib import suppress
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any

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
    if is_stand_in(provider):
        return []
    provider = getattr(provider, "provider", provider)  # logfire wraps the SDK's
    pusher = module("sdk.metrics.export").PeriodicExportingMetricReader
    for path in _READER_LISTS:
        with suppress(AttributeError):
            return [reader for reader in attrgetter(path)(provider) if isinstance(reader, pusher)]
    return []


def is_stand_in(provider: object) -> bool:
    """Whether this is what the API hands out until the application sets a provider."""
    kind = type(provider)
    return kind.__module__.startswith("opentelemetry.") and "Proxy" in kind.__name__
