"""Exports the runs of a plain `trace()`, which have no audit entries."""

import os
from collections.abc import Iterable

from sieveline.audit.export import otlp_json
from sieveline.audit.export.collector import send_spans
from sieveline.audit.export.endpoints import endpoints
from sieveline.audit.export.files import otlp_batch
from sieveline.audit.export.output import private_file
from sieveline.audit.export.signals import spans_of
from sieveline.engine.run import Receipt, Run
from sieveline.telemetry.spans import minted_receipt


def export_trace(
    recorded: Iterable[tuple[Run, Receipt | None]], to: str | os.PathLike[str] | None
) -> None:
    spans = (
        span for run, receipt in recorded for span in spans_of(run, receipt or minted_receipt(run))
    )
    if to is None or (isinstance(to, str) and "://" in to):
        [endpoint] = endpoints(to, ["traces"])
        send_spans(endpoint, spans)
        return
    with private_file(to) as file:
        batch = otlp_batch("traces", file.write)
        batch.add(map(otlp_json.encode, spans))
        batch.flush()
