"""Values that a policy leaves open: `arg` for the caller's, `bound` for the application's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

from sieveline.engine import params
from sieveline.errors import PolicyError

NO_DEFAULT: Any = ...

bindings: ContextVar[Mapping[str, Any]] = ContextVar(
    "sieveline_bindings", default=MappingProxyType({})
)


@dataclass(frozen=True, eq=False)
class Placeholder:
    kind: Literal["arg", "bound"]
    name: str
    default: Any = NO_DEFAULT

    def value(self, arguments: Mapping[str, Any]) -> Any:
        given = (arguments if self.kind == "arg" else bindings.get()).get(self.name)
        if given is not None:
            return given
        if self.default is not NO_DEFAULT:
            return self.default
        fix = (
            f"pass {self.name}=... in the call, or give the arg a default"
            if self.kind == "arg"
            else f"make the call inside `with sieveline.bind({self.name}=...)`"
        )
        raise PolicyError(f"{self.kind}({self.name!r}) has no value: {fix}")


def arg(name: str, default: Any = NO_DEFAULT) -> Any:
    """Stands for a value given per call: `pipe(records, q=...)`, or the tool's argument."""
    return Placeholder("arg", _checked_name(name), params.frozen(default))


def bound(name: str) -> Any:
    """Stands for a value that the application sets with `bind`, out of the model's reach."""
    return Placeholder("bound", _checked_name(name))


@contextmanager
def bind(**values: Any) -> Iterator[None]:
    """Sets values for `bound`, for this thread or task. They are recorded with each run."""
    outer = bindings.set(MappingProxyType({**bindings.get(), **params.frozen(values)}))
    try:
        yield
    finally:
        bindings.reset(outer)


def placeholders_in(value: Any) -> list[Placeholder]:
    if isinstance(value, Placeholder):
        return [value]
    if type(value) not in (dict, list, tuple, set, frozenset):
        return []
    items = value.values() if type(value) is dict else value
    return [found for item in items if type(item) is not str for found in placeholders_in(item)]


def filled(value: Any, arguments: Mapping[str, Any]) -> Any:
    """`value` with each placeholder in it replaced."""
    if isinstance(value, Placeholder):
        return value.value(arguments)
    if type(value) is dict:
        return {key: filled(item, arguments) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(filled(item, arguments) for item in value)
    return value


def _checked_name(name: str) -> str:
    checked: str = params.checked("placeholder", "name", params.field, name)
    return checked
