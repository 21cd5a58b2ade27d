"""Sends each run out. The order matters: the audit entry needs the span ids, and the run span
needs the entry's hash."""

from sieveline.engine.run import IdField, Receipt, Run
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import log_warnings
from sieveline.telemetry.spans import Spans, minted_receipt


class Publisher:
    def __init__(self, spans: Spans, id_field: IdField = None) -> None:
        self.id_field = id_field
        self.audits = False
        self._spans = spans

    def publish(self, run: Run) -> Receipt:
        root, receipt = guarded(self._spans.start, run) or (None, minted_receipt(run))
        if root is not None:
            guarded(self._spans.finish, root, run, receipt)
        guarded(log_warnings, run, receipt)
        return receipt
