"""Exports the runs of a plain `trace()`, which have no audit entries."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

from sieveline.audit.export import otlp
from sieveline.audit.export.batches import Batch
from sieveline.audit.export.endpoints import endpoints
from sieveline.audit.export.files import otlp_batch
from sieveline.audit.export.output import private_file
from sieveline.audit.export.signals import Signals
from sieveline.audit.export.transports import PATIENCE, Receiver, Undelivered
from sieveline.engine.origin import this_process
from sieveline.engine.run import Receipt, Run
from sieveline.telemetry.spans import minted_receipt


def export_trace(
    recorded: Iterable[tuple[Run, Receipt | None]], to: str | os.PathLike[str] | None
) -> None:
    signals = Signals()
    losses: list[str | None] = []
    with ExitStack() as stack:
        if to is None or (isinstance(to, str) and "://" in to):
            [endpoint] = endpoints(to, ["traces"])
            receiver = Receiver(endpoint, PATIENCE)
            encode = partial(otlp.as_protobuf, "traces")
            batch = Batch(encode, lambda parts: losses.append(receiver.send(parts)), losses.append)
        else:
            batch = otlp_batch("traces", stack.enter_context(private_file(to)).write)
        for run, receipt in recorded:
            located = run._replace(origin=run.origin or this_process())
            batch.add(batch.encode(signals.spans_of(located, receipt or minted_receipt(run))))
        batch.flush()
    if loss := next(filter(None, losses), None):
        raise Undelivered(endpoint, loss)
