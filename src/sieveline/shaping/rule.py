"""One rule of a policy, and one call that it applies to."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sieveline.engine.pipeline import Pipeline
from sieveline.engine.roles import Role
from sieveline.engine.run import PolicyInfo
from sieveline.engine.stage import Stage, stage
from sieveline.errors import PolicyError
from sieveline.records.fields import EVERY_STRING
from sieveline.stages.budget import trim_to_budget
from sieveline.stages.quarantine import quarantine

ANYWHERE = ("*",)  # as a rule's `records`: whatever lists or text the result turns out to have
ERROR_BUDGET = 1000

Action = Literal["shape", "pass", "block"]


class Call(NamedTuple):
    tool: str | None
    arguments: Mapping[str, Any] = {}
    client: Hashable = None  # pages and marks belong to the client that got them
    settings: Any = None  # those of a watched policy when the call began


@dataclass(frozen=True)
class Rule:
    pipeline: Pipeline
    info: PolicyInfo
    match: str = "*"
    records: tuple[str, ...] = ()  # the paths to the lists in an envelope
    keep: tuple[str, ...] = ()  # other lists of the envelope that may stay beside a gate
    page_tool: str | None = None  # by which the model may ask for what the budget cut
    allow_marks: bool = False  # its tools may be given our marks as arguments
    as_table: bool = False  # like records are sent with their field names once
    action: Action = "shape"

    @property
    def fingerprint(self) -> str:
        return self.info.fingerprint

    @property
    def takes_any_result(self) -> bool:
        return self.records == ANYWHERE

    def matches(self, tool: str) -> bool:
        return fnmatchcase(tool, self.match)

    def arguments_used(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {name: arguments[name] for name in self.pipeline.argument_names if name in arguments}

    def stages_for(self, role: Role) -> list[Stage]:
        return [found for found in self.pipeline.stages if role & found.role]

    @cached_property
    def budget_indexes(self) -> list[int]:
        return [i for i, found in enumerate(self.pipeline.stages) if Role.BUDGET in found.role]

    @cached_property
    def projections(self) -> list[Stage]:
        return self.stages_for(Role.PROJECTION)

    @cached_property
    def gated_fields(self) -> list[str]:
        fields = [gate.params.get("field") for gate in self.gates]
        return [field for field in fields if isinstance(field, str)]

    @cached_property
    def gates(self) -> list[Stage]:
        """A plain function says nothing of its role, so it may be a gate too."""
        stages = self.pipeline.stages
        return [found for found in stages if Role.GATE in found.role or not found.definition]

    @cached_property
    def guards(self) -> list[Stage]:
        """Its screens and redactions, set to cover every string and to drop nothing."""
        guards = []
        for found in self.stages_for(Role.SCREEN | Role.REDACTION):
            masking = {"action": "mask"} if Role.SCREEN in found.role else {}
            guards.append(stage(found, fields=EVERY_STRING, **masking))
        return guards

    @cached_property
    def envelope_guards(self) -> list[Stage]:
        """The same, but that an envelope has room for a flag."""
        originals = self.stages_for(Role.SCREEN | Role.REDACTION)
        return [
            stage(found, fields=EVERY_STRING) if found.params.get("action") == "flag" else guard
            for found, guard in zip(originals, self.guards, strict=True)
        ]

    def for_any_result(self, arguments: Mapping[str, Any], is_error: bool) -> "Rule":
        """For an error, or a result of another shape: screened, redacted and within the budget."""
        stages = list(self.guards)
        if not self.stages_for(Role.SCREEN):
            stages.insert(0, stage(quarantine, action="mask"))
        budget = {"max_tokens": ERROR_BUDGET} if is_error else {}
        for found in self.stages_for(Role.BUDGET):
            try:
                values = found.values(arguments)
            except PolicyError:  # the bad argument may be the very thing that an error is about
                values = {"max_tokens": ERROR_BUDGET, "tokenizer": None}
            budget = {"max_tokens": values["max_tokens"], "tokenizer": values["tokenizer"]}
        if budget:
            stages.append(stage(trim_to_budget, **budget))
        return replace(self, pipeline=Pipeline(stages), records=ANYWHERE, keep=())
