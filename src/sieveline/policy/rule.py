"""One rule of a policy: the stages for some tools, and where their records lie."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from sieveline.engine.pipeline import Pipeline
from sieveline.engine.roles import Role
from sieveline.engine.run import PolicyInfo
from sieveline.engine.stage import Stage


@dataclass(frozen=True)
class Rule:
    pipeline: Pipeline
    info: PolicyInfo
    match: str = "*"
    records: str | None = None  # the path to the list in an envelope
    keep: tuple[str, ...] = ()  # other lists of the envelope that may stay
    paging: bool = False  # the model may ask for what the budget cut

    @property
    def fingerprint(self) -> str:
        return self.info.fingerprint

    @cached_property
    def stage_names(self) -> frozenset[str]:
        return frozenset(stage.name for stage in self.pipeline.stages)

    def arguments_used(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {name: arguments[name] for name in self.pipeline.argument_names if name in arguments}

    def matches(self, tool: str) -> bool:
        return fnmatchcase(tool, self.match)

    def budget_index(self) -> int | None:
        """Which stage sets the budget for all that is delivered: the last that has one."""
        found = [i for i, stage in enumerate(self.pipeline.stages) if has_budget(stage)]
        return found[-1] if found else None


def has_budget(stage: Stage) -> bool:
    return stage.role is Role.BUDGET
