"""What makes a function a stage that gives its own account."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Apply
from sieveline.engine.ids import Scrubber
from sieveline.engine.roles import Role

StageFunction = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Definition:
    """How a stage is checked and compiled. Making one hangs it on its function."""

    function: StageFunction  # what users call, and pass to `stage`
    build: Callable[..., Apply]  # takes the checked parameters, in the function's order
    checks: Mapping[str, params.Check]  # one for each parameter, in the same order
    role: Role = Role.NONE
    refuses_arg: bool = False  # the model must not choose its parameters
    per_call: Sequence[str] = ()  # parameters that are call data, and not policy, in a plain call
    # Built-in data that the fingerprint must cover, given the parameters. None if they use none.
    version: Callable[[Mapping[str, Any]], Any] | None = None
    scrubber: Callable[..., Scrubber] | None = None  # takes the same parameters as `build`
    # Takes them too, and respells those that depend on each other, for equal fingerprints.
    canonical: Callable[..., dict[str, Any]] | None = None
    # A user's function that the stage runs. The fingerprint covers it, and `build` gets the
    # parameters that `checks` does not name as keywords.
    code: StageFunction | None = None
    fixed: Sequence[str] = ()  # parameters that take no placeholder, since set-up needs them

    def __post_init__(self) -> None:
        vars(self.function)["sieveline_definition"] = self
