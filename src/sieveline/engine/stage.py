"""A stage with its parameters bound."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.definition import Definition, StageFunction
from sieveline.engine.fingerprint import concealed, describe, policy_info
from sieveline.engine.ids import SECRET_NAME
from sieveline.engine.placeholders import NO_DEFAULT, Placeholder, arg, filled, placeholders_in
from sieveline.engine.roles import Role
from sieveline.engine.run import PolicyInfo
from sieveline.engine.runner import run
from sieveline.errors import InputError, PolicyError
from sieveline.records.intake import Records, as_records
from sieveline.records.strings import strings_in
from sieveline.tokens.json_text import printable


class Stage:
    """A function with its parameters checked, frozen and compiled. Made by `stage`."""

    id_field = None
    nested_policies: Sequence[str] = ()

    def __init__(
        self, function: StageFunction, given: Mapping[str, Any], plain_call: bool = False
    ) -> None:
        self.function = function
        self.name = printable(getattr(function, "__name__", type(function).__name__))
        self.definition: Definition | None = _definition_of(function)
        self.params: dict[str, Any] = params.frozen(dict(given))
        if not plain_call:
            self._match_signature()
        self._open = {k: found for k, v in self.params.items() if (found := placeholders_in(v))}
        placeholders = [found for several in self._open.values() for found in several]
        self.argument_names = [found.name for found in placeholders if found.kind == "arg"]
        if self.definition:
            self._check(self.definition)
        users_code = self.definition.code if self.definition else function
        # Described now, while its closure has these values.
        self._code = None if users_code is None else describe(users_code)
        self.compiled = None if self._open else (self._compile(self.params),)
        per_call = self.definition.per_call if plain_call and self.definition else ()
        self._call_data = {
            name: self.params[name]
            for name in per_call
            if name not in self._open and self.params[name] is not None
        }
        self.argument_names += self._call_data

    def __call__(self, records: Iterable[Any], /, **arguments: Any) -> Records:
        return run(self, records, arguments)

    def call_plainly(self, records: Iterable[Any]) -> Records:
        """Its call data goes as arguments, which the audit log keeps only with a capture."""
        return run(self, records, self._call_data)

    def __repr__(self) -> str:
        return f"stage({', '.join([self.name, *(f'{k}={v!r}' for k, v in self.params.items())])})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Stage, (self.function, self.params)

    @property
    def role(self) -> Role:
        return self.definition.role if self.definition else Role.NONE

    @cached_property
    def info(self) -> PolicyInfo:
        return policy_info({"stages": [self.describe_policy()]})._replace(ad_hoc=True)

    def describe_policy(self) -> dict[str, Any]:
        described = {name: describe(value) for name, value in self.params.items()}
        if self.definition is None or self.definition.code:
            for name, value in described.items():
                if SECRET_NAME.search(name) and isinstance(value, str):
                    described[name] = concealed(value, name)
            return {
                "use": self.name,
                "$code": self._code,
                "params": dict(sorted(described.items())),
            }
        described.update({name: describe(arg(name)) for name in self._call_data})
        version = self.definition.version and self.definition.version(self.params)
        if version is not None:
            described["$version"] = version
        return {"use": self.name, **described}

    def compile(self, arguments: Mapping[str, Any]) -> Sequence[CompiledStage]:
        if self.compiled:
            return self.compiled
        compiled = self._compile(self.values(arguments))
        given = {name: arguments.get(name) for name in self.argument_names}
        return (compiled._replace(apply=partial(_without_arguments, compiled.apply, given)),)

    def values(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The checked parameters of one call, with placeholders filled in."""
        values = dict(self.params)
        for name in self._open:
            value = filled(values[name], arguments)
            if self.definition and name in self.definition.checks:
                value = params.checked(self.name, name, self.definition.checks[name], value)
            values[name] = value
        return values

    def _match_signature(self) -> None:
        if not callable(self.function) or inspect.iscoroutinefunction(self.function):
            raise PolicyError(
                f"a stage is a plain function from records to records, not {self.name}"
            )
        try:
            signature = inspect.signature(self.function)
        except ValueError:  # some built-in functions publish no signature
            return
        try:
            signature.bind_partial([], **self.params)  # so that a misspelling is named first
            call = signature.bind([], **self.params)
        except TypeError as error:
            known = ", ".join(list(signature.parameters)[1:]) or "none"
            raise PolicyError(f"{self.name}: {error}; its parameters are: {known}") from None
        call.apply_defaults()
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in list(signature.parameters.items())[1:]:
            if parameter.kind in named:
                self.params[name] = call.arguments[name]

    def _check(self, definition: Definition) -> None:
        if definition.refuses_arg and self.argument_names:
            raise PolicyError(
                f"{self.name} cannot take arg({self.argument_names[0]!r}), because the model "
                "chooses tool arguments; use bound(...) and set it with bind(...)"
            )
        checked = {}
        for name, check in definition.checks.items():
            value = checked[name] = self.params[name]
            if name not in self._open:
                checked[name] = params.checked(self.name, name, check, value)
            elif name in definition.fixed:
                raise PolicyError(f"{self.name}: {name} must be known at set-up, not per call")
            elif isinstance(value, Placeholder) and value.default is not NO_DEFAULT:
                params.checked(self.name, name, check, value.default)
        if definition.canonical and not self._open:
            checked |= definition.canonical(*checked.values())
        unchecked = {name: value for name, value in self.params.items() if name not in checked}
        self.params = checked | unchecked

    def _compile(self, values: Mapping[str, Any]) -> CompiledStage:
        if self.definition is None:
            return CompiledStage(self.name, partial(self._call_custom, values), custom=True)
        scrubber = self.definition.scrubber
        checked = [values[name] for name in self.definition.checks]
        unchecked = {name: values[name] for name in values if name not in self.definition.checks}
        apply = self.definition.build(*checked, **unchecked)
        return CompiledStage(self.name, apply, False, scrubber and scrubber(*checked), self.role)

    def _call_custom(
        self, values: Mapping[str, Any], records: Records, _: Account | None
    ) -> Records:
        output = self.function(list(records), **values)
        if not isinstance(output, list):
            kind = "None" if output is None else f"a {type(output).__name__}"
            raise PolicyError(f"the stage {self.name} returned {kind}; it must return a list")
        try:
            return as_records(output)
        except InputError as error:
            raise InputError(f"in the output of the stage {self.name}: {error}") from None


def _definition_of(function: StageFunction) -> Definition | None:
    """functools.wraps copies attributes, and a wrapper of a stage is not that stage."""
    found: Definition | None = getattr(function, "sieveline_definition", None)
    return found if found and found.function is function else None


def _without_arguments(
    apply: Apply, arguments: Mapping[str, Any], records: Records, account: Account | None
) -> Records:
    """A field that the caller named is call data, so the step has the placeholder instead."""
    output = apply(records, account)
    if account and account.missing_fields:
        names = {text: f"arg({name})" for name in arguments for text in strings_in(arguments[name])}
        account.missing_fields = [names.get(field, field) for field in account.missing_fields]
    return output


def stage(fn: StageFunction, /, **parameters: Any) -> Stage:
    """Binds a stage's parameters. They are checked and frozen now, not at the first call."""
    if isinstance(fn, Stage):
        return Stage(fn.function, {**fn.params, **parameters}) if parameters else fn
    if isinstance(fn, partial) and not fn.args:
        return stage(fn.func, **{**fn.keywords, **parameters})
    return Stage(fn, parameters)
