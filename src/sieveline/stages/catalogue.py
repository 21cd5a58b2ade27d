"""The stages that a policy file can name: each `Definition` in a module of this package."""

from importlib import import_module
from pkgutil import iter_modules

from sieveline import stages
from sieveline.engine.definition import Definition

STAGES = {
    found.function.__name__: found.function
    for module in iter_modules(stages.__path__, f"{stages.__name__}.")
    for found in list(vars(import_module(module.name)).values())
    if isinstance(found, Definition)
}
