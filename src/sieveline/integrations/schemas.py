"""Loosens a tool's output schema, so that clients accept its shaped results."""

import re
from typing import Any

from sieveline.policy.policy import Policy
from sieveline.tokens.containers import MAX_DEPTH

_NOTES = ("title", "description", "$schema")
_BY_NAME = ("properties", "$defs", "definitions", "patternProperties")
_DEFINED = re.compile(r"#/(\$defs|definitions)/[^/]+")
_STRING_LIMITS = ("pattern", "minLength", "maxLength", "propertyNames")


def output_schema(policy: Policy, tool: str, schema: Any) -> Any:
    if type(schema) is not dict or policy.mode != "enforce":
        return schema
    if policy.rule_for(tool) is None:
        return _without_string_limits(schema, 0) if policy.unmatched == "screen" else schema
    root = {"type": "object"} if schema.get("type") == "object" else {}
    return root | _descriptive(schema, 0)


def _descriptive(schema: Any, depth: int) -> dict[str, Any]:
    """Names and descriptions stay. A stage may remove, add, cut or overwrite any value."""
    if type(schema) is not dict or depth > MAX_DEPTH:
        return {}
    kept: dict[str, Any] = {}
    for key, value in schema.items():
        if (
            key in _NOTES
            or key.startswith("x-")
            or (key == "$ref" and _DEFINED.fullmatch(str(value)))
        ):
            kept[key] = value
        elif key == "items":
            kept[key] = _descriptive(value, depth + 1)
        elif key in _BY_NAME and type(value) is dict:
            kept[key] = {name: _descriptive(inner, depth + 1) for name, inner in value.items()}
        elif key in ("anyOf", "oneOf", "allOf") and type(value) is list and value:
            kept["anyOf"] = [_descriptive(inner, depth + 1) for inner in value]
    if "properties" in kept:
        kept["additionalProperties"] = True  # or typed clients would drop the notice
    return kept


def _without_string_limits(schema: Any, depth: int, is_names: bool = False) -> Any:
    """The screen swaps a string for a fixed sentence, and changes nothing else."""
    if type(schema) is list and depth <= MAX_DEPTH:
        return [_without_string_limits(item, depth + 1) for item in schema]
    if type(schema) is not dict or depth > MAX_DEPTH:
        return schema
    return {
        key: value
        if not is_names and key in ("const", "enum", "default", "examples", "not", "if", "oneOf")
        else _without_string_limits(value, depth + 1, not is_names and key in _BY_NAME)
        for key, value in schema.items()
        if is_names or key not in _STRING_LIMITS
    }
