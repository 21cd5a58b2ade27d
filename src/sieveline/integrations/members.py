"""Reads a message whose sender may have given any part of it any type."""

from typing import Any


def field(value: Any, *path: str | None) -> Any:
    """What lies at `path` in nested objects, or None."""
    for key in path:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value
