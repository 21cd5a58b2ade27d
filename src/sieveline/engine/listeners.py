"""Who hears about runs: one publisher for the process, and the traces open in this context."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from sieveline.engine.compiled import CompiledStage
from sieveline.engine.run import IdField, Receipt, Run
from sieveline.records.intake import Records


class RunSink(Protocol):
    """Sends a run out, as spans, metrics, logs and audit entries."""

    @property
    def id_field(self) -> IdField: ...  # for runs that name none

    @property
    def audits(self) -> bool: ...  # then it needs payloads, and waits for the disk

    def publish(self, run: Run) -> Receipt: ...


class Collector(Protocol):
    """Keeps runs for the code that opened it."""

    @property
    def id_field(self) -> IdField: ...

    @property
    def publisher(self) -> RunSink: ...  # used when the process has none

    def collect(self, run: Run, receipt: Receipt | None) -> None: ...


class OuterRecorder(Protocol):
    """Records the stages that a custom stage calls, as steps of its own run."""

    nested_policies: list[str]

    @property
    def in_custom_stage(self) -> bool: ...

    def nested(self, stages: Sequence[CompiledStage], records: Records) -> Records: ...


class Scope(NamedTuple):
    collectors: tuple[Collector, ...] = ()
    recorder: OuterRecorder | None = None  # set while a custom stage runs


scope: ContextVar[Scope | None] = ContextVar("sieveline_scope", default=None)
publisher: RunSink | None = None


def anyone() -> bool:
    return scope.get() is not None or publisher is not None
