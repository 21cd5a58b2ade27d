"""`trace()`: keeps the runs of a block of code, to read as a table or as JSON."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sieveline.engine import listeners, params
from sieveline.engine.run import Receipt, Run
from sieveline.observe.summary import stage_table, summary


class Trace:
    """The runs made inside one `with trace()` block."""

    def __init__(self, id_field: params.Fields | None = None) -> None:
        self.id_field = params.id_field(id_field)
        self.recorded: list[tuple[Run, Receipt | None]] = []

    @property
    def publisher(self) -> listeners.RunSink:
        return _default_publisher()

    @property
    def runs(self) -> list[Run]:
        return [run for run, _ in self.recorded]

    def collect(self, run: Run, receipt: Receipt | None) -> None:
        from sieveline.audit.credentials import without_credentials

        self.recorded.append((without_credentials(run._replace(payloads=None)), receipt))

    def report(self) -> str:
        """A table of the records and tokens at each stage."""
        return stage_table(self.runs)

    def audit(self) -> dict[str, Any]:
        """The stages, and what became of each record, as strict JSON data."""
        return summary(self.recorded, self.id_field)

    def export(self, to: str | os.PathLike[str] | None = None) -> None:
        """Sends the runs as spans to a collector's URL, or writes them to a file as OTLP/JSON.

        Without `to`, the `OTEL_EXPORTER_OTLP_*` variables name the collector. If it does not
        confirm every span, that is an `AuditError`.
        """
        from sieveline.audit.export.traces import export_trace

        export_trace(self.recorded, to)


@contextmanager
def trace(id_field: params.Fields | None = None) -> Iterator[Trace]:
    """Records every stage that runs in this thread or task. `id_field` names records' ids."""
    collector = Trace(id_field)
    around = listeners.scope.get() or listeners.Scope()
    outer = listeners.scope.set(listeners.Scope((*around.collectors, collector)))
    try:
        yield collector
    finally:
        listeners.scope.reset(outer)


@cache
def _default_publisher() -> listeners.RunSink:
    """Without `instrument()`, a trace sends spans to the application's provider, and warnings."""
    from sieveline.observe.publisher import Publisher
    from sieveline.telemetry.spans import Spans

    return Publisher(Spans())
