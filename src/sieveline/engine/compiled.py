"""A stage that is ready to run."""

from typing import NamedTuple

from sieveline.engine.account import Apply
from sieveline.engine.ids import Scrubber
from sieveline.engine.roles import Role


class CompiledStage(NamedTuple):
    """A stage with every parameter filled in."""

    name: str
    apply: Apply
    custom: bool = False  # it gives no account, so its records are followed by identity
    scrub: Scrubber | None = None  # removes from ids what the stage removes from records
    role: Role = Role.NONE
