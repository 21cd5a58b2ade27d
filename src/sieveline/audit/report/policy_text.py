"""What differs between two policies' descriptions, in words."""

from collections import Counter
from typing import Any

from sieveline.tokens.json_text import to_json

Settings = dict[str, Any]


def what_changed(old: Any, new: Any) -> list[str]:
    (old_own, old_stages), (new_own, new_stages) = _parts(old), _parts(new)
    lines = _changed_settings("", old_own, new_own)
    for name, settings in old_stages.items():
        if name not in new_stages:
            lines.append(f"{name} was removed{_listed('; it had', settings)}")
    for name, settings in new_stages.items():
        if name not in old_stages:
            lines.append(f"{name} was added{_listed(', with', settings)}")
    shared = [name for name in new_stages if name in old_stages]
    if shared != [name for name in old_stages if name in new_stages]:
        lines.append(f"the order is now {', '.join(new_stages)}")
    for name in shared:
        lines += _changed_settings(f"{name}: ", old_stages[name], new_stages[name])
    return lines


def _parts(description: Any) -> tuple[Settings, dict[str, Settings]]:
    """A policy's own settings, and each stage's by a name that is unique."""
    own = dict(description) if isinstance(description, dict) else {"stages": description}
    if not isinstance(own.get("stages"), list):
        return own, {}
    stages: dict[str, Settings] = {}
    seen: Counter[str] = Counter()
    for stage in own.pop("stages"):
        settings = stage if isinstance(stage, dict) else {"use": stage}
        use = settings.get("use")
        name = use if isinstance(use, str) else "custom stage"
        seen[name] += 1
        stages[name if seen[name] == 1 else f"{name} no. {seen[name]}"] = settings
    return own, stages


def _listed(lead: str, settings: Settings) -> str:
    pairs = [
        f"{key} = {to_json(value)}"
        for key, value in settings.items()
        if key not in ("use", "$version") and value is not None
    ]
    return f"{lead} {', '.join(pairs)}" if pairs else ""


def _changed_settings(prefix: str, old: Settings, new: Settings) -> list[str]:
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
        words = [f"{verb} {', '.join(members)}" for verb, members in moves.items() if members]
        if words:
            return " and ".join(words)
    return f"went from {_value(before)} to {_value(after)}"


def _value(value: Any) -> str:
    return "not set" if value is None else to_json(value)
