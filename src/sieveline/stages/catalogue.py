"""The stages that a policy file can name: ours, and those that installed packages offer."""

from importlib import import_module
from pkgutil import iter_modules

from sieveline import stages
from sieveline.engine.definition import Definition, StageFunction
from sieveline.errors import PolicyError

ENTRY_POINTS = "sieveline.stages"

STAGES = {
    found.function.__name__: found.function
    for module in iter_modules(stages.__path__, f"{stages.__name__}.")
    for found in list(vars(import_module(module.name)).values())
    if isinstance(found, Definition)
}


def stage_names() -> tuple[str, ...]:
    from importlib.metadata import entry_points

    return (*STAGES, *sorted(entry_points(group=ENTRY_POINTS).names))


def stage_named(name: str) -> StageFunction | None:
    """A package is imported only if its stage is named, and it cannot replace one of ours."""
    if name in STAGES:
        return STAGES[name]
    from importlib.metadata import entry_points

    offers = {offer.value: offer for offer in entry_points(group=ENTRY_POINTS, name=name)}
    if not offers:
        return None
    if len(offers) > 1:
        raise PolicyError(f"several packages offer the stage {name!r}: {', '.join(sorted(offers))}")
    [offer] = offers.values()
    try:
        function: StageFunction = offer.load()
    except Exception as error:
        raise PolicyError(f"the stage {name!r} cannot be loaded: {error}") from error
    return function
