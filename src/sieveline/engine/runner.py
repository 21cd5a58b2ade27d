"""Calls a list of stages, and records the call only if something is listening."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from sieveline.engine import listeners
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.recorder import Recorder
from sieveline.engine.run import IdField, PolicyInfo
from sieveline.records.intake import Records, as_records


class Runnable(Protocol):
    """A stage or a pipeline."""

    @property
    def info(self) -> PolicyInfo: ...

    @property
    def id_field(self) -> IdField: ...

    @property
    def nested_policies(self) -> Sequence[str]: ...

    @property
    def argument_names(self) -> Sequence[str]: ...

    def compile(self, arguments: Mapping[str, Any]) -> Sequence[CompiledStage]: ...


def run(
    target: Runnable, source: Iterable[Any], arguments: Mapping[str, Any], tool: str | None = None
) -> Records:
    scope = listeners.scope.get()
    if scope is None and listeners.publisher is None:
        records = as_records(source)
        for stage in target.compile(arguments):
            records = stage.apply(records, None)
        return list(records) if records is source else records
    # A tool that a custom stage calls is a call of its own, with its own audit entry.
    if scope and scope.recorder and scope.recorder.in_custom_stage and tool is None:
        if not target.info.ad_hoc:
            scope.recorder.nested_policies += [target.info.fingerprint, *target.nested_policies]
        return scope.recorder.nested(target.compile(arguments), list(as_records(source)))
    with Recorder(target.info, tool=tool, id_field=target.id_field) as recorder:
        records = as_records(source)
        stages = prepare(recorder, target, arguments)
        recorder.receive(records)
        recorder.admit(records)
        for stage in stages:
            records = recorder.step(stage, records)
        recorder.deliver(records)
    return list(records) if records is source else records


def prepare(
    recorder: Recorder, target: Runnable, arguments: Mapping[str, Any]
) -> Sequence[CompiledStage]:
    """The stages to apply. This comes before `admit`, so that no id is held unscrubbed."""
    stages = target.compile(arguments)
    recorder.scrubbers += [stage.scrub for stage in stages if stage.scrub]
    recorder.nested_policies += target.nested_policies
    recorder.arguments = {n: arguments[n] for n in target.argument_names if n in arguments}
    return stages
