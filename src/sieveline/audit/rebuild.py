"""Makes a pipeline again from a stored policy. Only built-in stages can be: no code is stored."""

from collections.abc import Mapping
from typing import Any

from sieveline.engine.pipeline import Pipeline
from sieveline.engine.placeholders import arg, bound
from sieveline.engine.stage import Stage, stage
from sieveline.errors import PolicyError
from sieveline.stages.catalogue import STAGES
from sieveline.tokens.json_text import dump

_VERSION = "$version"


def rebuild(description: Mapping[str, Any]) -> tuple[list[Stage | Pipeline], list[str]]:
    """The stages, and the names of those whose built-in rules have changed since."""
    parts: list[Stage | Pipeline] = []
    changed: list[str] = []
    for described in description["stages"]:
        if "use" not in described:
            inner, inner_changed = rebuild(described)
            parts.append(Pipeline(inner))
            changed += inner_changed
            continue
        parts.append(_stage(described))
        now = parts[-1].describe_policy()
        if any(dump(now.get(k)) != dump(v) for k, v in described.items() if k != _VERSION):
            raise PolicyError(f"the stage {described['use']} cannot be made again as it was")
        if dump(now.get(_VERSION)) != dump(described.get(_VERSION)):
            changed.append(described["use"])
    return parts, changed


def _stage(described: Mapping[str, Any]) -> Stage:
    name = described["use"]
    if "$code" in described or name not in STAGES:
        raise PolicyError(f"its stage {name} is custom code, which the log does not hold")
    given = {key: value for key, value in described.items() if key not in ("use", _VERSION)}
    return stage(STAGES[name], **{key: _value(v, f"{name}'s {key}") for key, v in given.items()})


def _key(described: Any, place: str) -> Any:
    if isinstance(described, list):
        return tuple(_key(item, place) for item in described)
    value = _value(described, place)
    return frozenset(value) if isinstance(value, set) else value


def _value(described: Any, place: str) -> Any:
    match described:
        case list():
            return [_value(item, place) for item in described]
        case {"$map": pairs}:
            return {_key(key, place): _value(item, place) for key, item in pairs}
        case {"$set": items}:
            return {_key(item, place) for item in items}
        case {"$float": text}:
            return float(text)
        case {"arg": name, "default": default}:
            return arg(name, _value(default, place))
        case {"arg": name}:
            return arg(name)
        case {"bound": name}:
            return bound(name)
        case dict():
            raise PolicyError(
                f"{place} is a Python function or object, which the log does not hold"
            )
    return described
