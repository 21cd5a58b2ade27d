"""Loosens a tool's output schema, so that clients accept its shaped results."""

import re
from typing import Any

from sieveline.policy.policy import Policy
from sieveline.tokens.containers import MAX_DEPTH

_NOTES = ("title", "description", "$schema")
_BY_NAME = ("properties", "$defs", "definitions", "patternProperties")
_DEFINED = re.compile(r"#/(\$defs|definitions)/[^/]+")


def output_schema(policy: Policy, tool: str, schema: Any) -> Any:
    """A client keeps a schema, so a watched policy loosens it for whatever rule may come."""
    is_shaped = (
        policy.mode == "enforce" and policy.settings.rule_or_fallback(tool).action == "shape"
    )
    if type(schema) is not dict or not (is_shaped or policy.is_watched):
        return schema
    root = {"type": "object"} if schema.get("type") == "object" else {}
    # No stage of a fallback rule writes a field.
    keeps_types = policy.rule_for(tool) is None and not policy.is_watched
    return root | _descriptive(schema, (*_NOTES, "type") if keeps_types else _NOTES, 0)


def _descriptive(schema: Any, notes: tuple[str, ...], depth: int) -> dict[str, Any]:
    """Names and descriptions stay. A stage may remove, add, cut or overwrite any value."""
    if type(schema) is not dict or depth > MAX_DEPTH:
        return {}
    kept: dict[str, Any] = {}
    for key, value in schema.items():
        if (
            key in notes
            or key.startswith("x-")
            or (key == "$ref" and _DEFINED.fullmatch(str(value)))
        ):
            kept[key] = value
        elif key == "items":
            kept[key] = _descriptive(value, notes, depth + 1)
        elif key in _BY_NAME and type(value) is dict:
            kept[key] = {
                name: _descriptive(inner, notes, depth + 1) for name, inner in value.items()
            }
        elif key in ("anyOf", "oneOf", "allOf") and type(value) is list and value:
            kept["anyOf"] = [_descriptive(inner, notes, depth + 1) for inner in value]
    if "properties" in kept:
        kept["additionalProperties"] = True  # or typed clients would drop the notice
    return kept
