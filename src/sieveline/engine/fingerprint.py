"""Describes a policy as JSON that is the same in any process, and hashes it."""

import hashlib
import inspect
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from sieveline.engine.placeholders import NO_DEFAULT, Placeholder
from sieveline.engine.run import PolicyInfo
from sieveline.tokens.containers import as_dict
from sieveline.tokens.json_text import dump, plain
from sieveline.tokens.names import builtin_name

# Types from these modules are faithfully described by their text.
_VALUE_MODULES = frozenset({"datetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid"})
_PLAIN = (str, int, float, bool, list, tuple, set, frozenset, dict)
_DEEPEST = 32
_OPAQUE = "$opaque"


def policy_info(description: Mapping[str, Any], name: str | None = None) -> PolicyInfo:
    text = dump(description)
    return PolicyInfo(_digest(text), description, _is_faithful(text), name)


def describe(value: Any, within: tuple[int, ...] = ()) -> Any:
    """JSON for a parameter. What JSON has no type for is an object with a `$` key."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"$float": repr(value)}
    if id(value) in within:
        return {"$cycle": within.index(id(value))}
    if len(within) > _DEEPEST:
        return {_OPAQUE: _name(type(value))}
    inner = partial(describe, within=(*within, id(value)))
    if type(value) in (list, tuple):
        return list(map(inner, value))
    if isinstance(value, Placeholder):
        default = {} if value.default is NO_DEFAULT else {"default": inner(value.default)}
        return {value.kind: value.name, **default}
    if isinstance(value, Mapping):
        return {"$map": [[inner(key), inner(item)] for key, item in value.items()]}
    if isinstance(value, Set):
        return {"$set": sorted(map(inner, value), key=dump)}
    return _describe_object(value, inner)


def concealed(description: Any, label: str) -> dict[str, Any]:
    """A digest in place of a description that may hold secrets, such as a closure's values."""
    text = dump(description)
    opaque = {} if _is_faithful(text) else {_OPAQUE: True}
    return {"$hashed": label, "digest": _digest(text), **opaque}


def _describe_object(value: Any, inner: Callable[[Any], Any]) -> Any:
    kind = type(value)
    if isinstance(value, Enum):
        return {"$enum": f"{_name(kind)}.{value.name}", "value": inner(value.value)}
    if kind.__module__.partition(".")[0] in _VALUE_MODULES or kind in (bytes, range, complex):
        return {"$value": kind.__name__, "text": plain(value) if kind is bytes else str(value)}
    if isinstance(value, re.Pattern):
        return {"$pattern": inner(value.pattern), "flags": value.flags}
    if isinstance(value, ModuleType):
        return {"$module": value.__name__}
    if hasattr(kind, "describe_policy"):  # a stage or a pipeline
        return value.describe_policy()
    if callable(value):
        return builtin_name(value) or concealed(_describe_callable(value, inner), _name(value))
    return _describe_state(value, inner)


def _describe_callable(fn: Any, inner: Callable[[Any], Any]) -> Any:
    if isinstance(fn, partial):
        return [inner(fn.func), inner(fn.args), inner(sorted(fn.keywords.items()))]
    if isinstance(fn, MethodType):
        return [inner(fn.__func__), inner(fn.__self__)]
    if isinstance(fn, FunctionType):
        return _describe_function(fn, inner)
    if isinstance(fn, BuiltinFunctionType):
        return [_name(fn), inner(fn.__self__)]
    if isinstance(fn, type):
        return [_name(fn), inner(_settings(fn, fn.__module__, dir(fn)))]
    if hasattr(fn, "__objclass__"):
        return _name(fn)
    if type(fn).__module__ == "operator":
        return repr(fn)
    if hasattr(fn, "__wrapped__"):
        return inner(fn.__wrapped__)
    return [_describe_state(fn, inner), inner(type(fn).__call__)]


def _describe_function(fn: FunctionType, inner: Callable[[Any], Any]) -> Any:
    if str(fn.__globals__.get("__name__")).startswith("sieveline."):
        return [_name(fn), inner(getattr(fn, "__wrapped__", None))]

    code, names = _describe_code(fn.__code__)

    def used(value: Any) -> Any:
        if isinstance(value, ModuleType):
            return [inner(value), inner(_settings(value, value.__name__, names))]
        # A function from another module goes by its name, or whole libraries would be hashed.
        is_imported = isinstance(value, FunctionType) and value.__globals__ is not fn.__globals__
        if is_imported and not value.__closure__:
            return f"{value.__module__}.{_name(value)}"
        return inner(value)

    return {
        "code": code,
        "defaults": inner([fn.__defaults__, fn.__kwdefaults__]),
        "closure": [inner(_contents(cell)) for cell in fn.__closure__ or ()],
        "globals": {n: used(fn.__globals__[n]) for n in sorted(names) if n in fn.__globals__},
    }


def _settings(owner: Any, module: str, names: Iterable[str]) -> dict[str, Any]:
    """Plain values on the user's own class or module, such as `config.LIMIT`."""
    if module.partition(".")[0] in sys.stdlib_module_names:
        return {}
    found = {name: inspect.getattr_static(owner, name, None) for name in sorted(names)}
    return {k: v for k, v in found.items() if type(v) in _PLAIN and not k.startswith("_")}


def _describe_code(code: CodeType) -> tuple[list[Any], set[str]]:
    """A function's instructions and constants, without line numbers, and the names it uses."""
    names = set(code.co_names)
    constants: list[Any] = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            nested, nested_names = _describe_code(constant)
            constants.append(nested)
            names |= nested_names
        else:
            constants.append("..." if constant is ... else describe(constant))
    return [code.co_code.hex(), code.co_names, constants], names


def _describe_state(value: Any, inner: Callable[[Any], Any]) -> Any:
    name = _name(type(value))
    if isinstance(value, slice):
        return {"$slice": inner([value.start, value.stop, value.step])}
    fields = as_dict(value) or (value._asdict() if hasattr(type(value), "_asdict") else None)
    if fields is not None:
        return concealed([name, inner(fields)], name)
    known = {k: v for k, v in getattr(value, "__dict__", {}).items() if type(v) in _PLAIN}
    return {**concealed([name, inner(known)], name), _OPAQUE: True}


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable is assigned later, so its value cannot be pinned
        return object()


def _name(thing: Any) -> str:
    name: str = getattr(thing, "__qualname__", type(thing).__qualname__)
    return name


def _is_faithful(text: bytes) -> bool:
    return f'"{_OPAQUE}":'.encode() not in text


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:16]
