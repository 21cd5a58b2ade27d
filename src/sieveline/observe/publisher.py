"""Sends each run out. The order matters: the audit entry needs the span ids, and the run span
needs the entry's hash."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from opentelemetry.trace import Span

from sieveline.audit.credentials import without_credentials
from sieveline.engine.run import IdField, Receipt, Run
from sieveline.errors import AuditError
from sieveline.observe.callbacks import Callback, call
from sieveline.telemetry.alerts import alert_for
from sieveline.telemetry.events import Events, StepWarnings
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.metrics import Metrics
from sieveline.telemetry.problems import Problem
from sieveline.telemetry.spans import Spans, minted_receipt

_answer_is_waiting = ContextVar("sieveline_answer_is_waiting", default=False)
_unreported: deque[Callable[[], None]] = deque()


class AuditSink(Protocol):
    """What is needed of an `AuditLog`."""

    @property
    def path(self) -> Path: ...

    @property
    def best_effort(self) -> bool: ...

    @property
    def capture(self) -> object: ...

    def append(self, run: Run, receipt: Receipt) -> str: ...

    def flush(self) -> object: ...

    def close(self) -> object: ...


class Audit(NamedTuple):
    log: AuditSink
    required: bool  # if the entry cannot be written, the output is withheld


class Publisher:
    def __init__(
        self,
        spans: Spans,
        id_field: IdField = None,
        *,
        metrics: Metrics | None = None,
        events: Events | None = None,
        audits: Sequence[Audit] = (),
        callbacks: Sequence[Callback] = (),
        afterwards: Callable[[bool], object] | None = None,  # told whether the run is urgent
    ) -> None:
        self.id_field = id_field
        self.audits = bool(audits)
        self._spans = spans
        self._metrics = metrics
        self._events = events or StepWarnings()
        self._audits = audits
        self._callbacks = callbacks
        self._afterwards = afterwards

    def publish(self, run: Run) -> Receipt:
        run = without_credentials(run)
        root, receipt = guarded(self._spans.start, run) or (None, minted_receipt(run))
        receipt, failure = self._append(run, receipt)
        if failure and not run.error:
            run = run._replace(error=receipt.audit_error, delivered=(), tokens_after=0)
        if _answer_is_waiting.get() and not (run.hits or run.error or receipt.audit_error):
            _unreported.append(partial(copy_context().run, self._report, root, run, receipt))
        else:
            self._report(root, run, receipt)
        if failure:
            raise failure
        return receipt

    def _report(self, root: Span | None, run: Run, receipt: Receipt) -> None:
        guarded(self._spans.finish, root, run, receipt)
        urgent = self._metrics and guarded(self._metrics.record, run, receipt)
        alert = guarded(alert_for, run, receipt)
        guarded(self._events.send, run, receipt, alert)
        if alert:
            for callback in self._callbacks:
                guarded(call, callback, alert)
        if self._afterwards:
            guarded(self._afterwards, bool(urgent))

    def publish_problem(self, problem: Problem) -> None:
        if self._metrics:
            guarded(self._metrics.record_problem, problem)
        guarded(self._events.send_problem, problem)
        for callback in self._callbacks:
            if hasattr(callback, "post_problem"):  # a plain function expects an `Alert`
                guarded(callback.post_problem, problem)
        if self._afterwards:
            guarded(self._afterwards, True)

    def _append(self, run: Run, receipt: Receipt) -> tuple[Receipt, AuditError | None]:
        """The receipt with the last log's checkpoint, and the error that must end the call."""
        written, failure = receipt, None
        for log, required in self._audits:
            try:
                written = written._replace(checkpoint=log.append(run, receipt))
            except Exception as error:
                written = written._replace(audit_error=type(error).__name__)
                if required and not run.shadow_of:  # a shadow policy changes nothing
                    failure = _as_audit_error(error, log)
        return written, failure


@contextmanager
def answering() -> Iterator[None]:
    """Spans, metrics and logs wait until this block has sent its answer. The audit never waits,
    and nor does a run with a hit or an error."""
    outer = _answer_is_waiting.set(True)
    try:
        yield
    finally:
        _answer_is_waiting.reset(outer)
        report_the_rest()


def report_the_rest() -> None:
    """A flush calls this too, since a client that has stopped reading holds its answer up."""
    with suppress(IndexError):  # another thread may take the last
        while _unreported:
            _unreported.popleft()()


def _as_audit_error(error: Exception, log: AuditSink) -> AuditError:
    if isinstance(error, AuditError):
        return error
    failure = AuditError(f"cannot write to the audit log {log.path}: {type(error).__name__}")
    failure.__cause__ = error
    return failure
