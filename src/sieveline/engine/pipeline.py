"""Composes stages."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from sieveline.engine import params
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.definition import StageFunction
from sieveline.engine.fingerprint import policy_info
from sieveline.engine.run import PolicyInfo
from sieveline.engine.runner import run
from sieveline.engine.stage import Stage, stage
from sieveline.errors import PolicyError
from sieveline.records.intake import Records
from sieveline.tokens.json_text import printable


class Pipeline:
    """Stages applied left to right. Made by `pipeline`."""

    def __init__(
        self,
        stages: Iterable[StageFunction],
        name: str | None = None,
        id_field: params.Fields | None = None,
    ) -> None:
        if isinstance(stages, str | set | frozenset | Mapping) or not isinstance(stages, Iterable):
            raise PolicyError(f"a pipeline takes a list of stages, not {type(stages).__name__}")
        name = params.checked("pipeline", "name", params.optional(params.text), name)
        self.name = name and printable(name)
        self._parts = tuple(part if isinstance(part, Pipeline) else stage(part) for part in stages)
        inner_id_field = next((part.id_field for part in self._parts if part.id_field), None)
        self.id_field: str | tuple[str, ...] | None = params.id_field(id_field) or inner_id_field
        self.stages: tuple[Stage, ...] = tuple(
            found
            for part in self._parts
            for found in (part.stages if isinstance(part, Pipeline) else (part,))
        )
        self.argument_names = [name for found in self.stages for name in found.argument_names]

    def __call__(self, records: Iterable[Any], /, **arguments: Any) -> Records:
        return run(self, records, arguments)

    def __repr__(self) -> str:
        return f"pipeline({list(self._parts)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self._parts, self.name, self.id_field)

    @property
    def fingerprint(self) -> str:
        """A hash of the stages and their parameters, the same in any process."""
        return self.info.fingerprint

    def describe(self) -> dict[str, Any]:
        """The JSON that `fingerprint` is the hash of."""
        return copy.deepcopy(dict(self.info.description))

    def describe_policy(self) -> dict[str, Any]:
        return {"stages": [part.describe_policy() for part in self._parts]}

    @cached_property
    def info(self) -> PolicyInfo:
        return policy_info(self.describe_policy(), self.name)

    @cached_property
    def nested_policies(self) -> Sequence[str]:
        inner = [part for part in self._parts if isinstance(part, Pipeline)]
        return [found for part in inner for found in (part.fingerprint, *part.nested_policies)]

    def compile(self, arguments: Mapping[str, Any]) -> Sequence[CompiledStage]:
        return [compiled for found in self.stages for compiled in found.compile(arguments)]


def pipeline(
    stages: Iterable[StageFunction],
    name: str | None = None,
    id_field: params.Fields | None = None,
) -> Pipeline:
    """Applies `stages` left to right. Any function from records to records is a stage.

    `name` labels its telemetry, and `id_field` says which field identifies a record there.
    """
    return Pipeline(stages, name, id_field)
