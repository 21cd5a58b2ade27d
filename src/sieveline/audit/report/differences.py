"""What differs between two policies' descriptions, in words."""

from collections import Counter
from typing import Any

from sieveline.tokens.json_text import to_json

_MOST_LINES = 12
_LONGEST_VALUE = 120


def differences(old: Any, new: Any) -> list[str]:
    (old_own, old_stages), (new_own, new_stages) = _parts(old), _parts(new)
    lines = _settings("", old_own, new_own)
    lines += [f"{name} was removed" for name in old_stages if name not in new_stages]
    lines += [f"{name} was added" for name in new_stages if name not in old_stages]
    shared = [name for name in new_stages if name in old_stages]
    if shared != [name for name in old_stages if name in new_stages]:
        lines.append(f"the order is now {', '.join(new_stages)}")
    for name in shared:
        lines += _settings(f"{name}: ", old_stages[name], new_stages[name])
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {more:,} more"] if more > 0 else lines


def _parts(description: Any) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """A policy's own settings, and each stage's by a name that is unique."""
    own = dict(description) if isinstance(description, dict) else {"stages": description}
    if not isinstance(own.get("stages"), list):
        return own, {}
    stages: dict[str, dict[str, Any]] = {}
    seen: Counter[str] = Counter()
    for stage in own.pop("stages"):
        settings = stage if isinstance(stage, dict) else {"use": stage}
        use = settings.get("use")
        name = use if isinstance(use, str) else "custom stage"
        seen[name] += 1
        stages[name if seen[name] == 1 else f"{name} no. {seen[name]}"] = settings
    return own, stages


def _settings(prefix: str, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    lines = []
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if to_json(before) != to_json(after):
            name = "the built-in rules" if key == "$version" else key
            lines.append(f"{prefix}{name} {_change(before, after)}")
    return lines


def _change(before: Any, after: Any) -> str:
    if isinstance(before, list) and isinstance(after, list):
        old, new = dict.fromkeys(map(to_json, before)), dict.fromkeys(map(to_json, after))
        moves = {
            "now has": [member for member in new if member not in old],
            "no longer has": [member for member in old if member not in new],
        }
        if words := [f"{verb} {_short(', '.join(who))}" for verb, who in moves.items() if who]:
            return " and ".join(words)
    return f"went from {_short(to_json(before))} to {_short(to_json(after))}"


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"
