"""Binds `user`, `session`, `agent` and `call`, where the application has not."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sieveline.engine.pipeline import Pipeline
from sieveline.engine.placeholders import bind, bindings, placeholders_in
from sieveline.policy.policy import Policy

if TYPE_CHECKING:
    from opentelemetry.context import Context

_LONGEST_NAME = 256
_BAGGAGE_KEYS = {
    "user": ("user.id", "enduser.id"),
    "session": ("session.id", "gen_ai.conversation.id"),
    "agent": ("gen_ai.agent.name", "gen_ai.agent.id"),
}


def names_in_baggage(context: "Context | None" = None) -> dict[str, str]:
    """What OpenTelemetry baggage says, by default the current context's."""
    from opentelemetry import baggage

    entries = baggage.get_all(context)
    if not entries:
        return {}
    names = {}
    for name, keys in _BAGGAGE_KEYS.items():
        given = [entries[key] for key in keys if entries.get(key)]
        if given:
            names[name] = str(given[0])
    return names


def identified(policy: Policy, names: Mapping[str, Any]) -> AbstractContextManager[None]:
    """A caller can claim any name, so one that a stage reads with `bound` is never filled in."""
    taken = set(bindings.get())
    for rule in policy.rules:
        taken |= _bound_names(rule.pipeline)
    given = {
        name: str(value)[:_LONGEST_NAME]
        for name, value in names.items()
        if name not in taken and isinstance(value, str | int) and value != ""
    }
    return bind(**given)


@lru_cache(maxsize=1024)
def _bound_names(pipeline: Pipeline) -> frozenset[str]:
    placeholders = placeholders_in([dict(stage.params) for stage in pipeline.stages])
    return frozenset(found.name for found in placeholders if found.kind == "bound")
