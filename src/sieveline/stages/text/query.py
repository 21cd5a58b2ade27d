"""The `query` parameter."""

from numbers import Number
from typing import Any

from sieveline.engine import params


def check_query(value: Any) -> str:
    """One string. A number stands for its text, since a model or a shell may pass one."""
    if type(value) is str:
        return value
    parts = (value,) if _is_number(value) else params.ordered(value, "a string or a list of them")
    return " ".join([str(part) if _is_number(part) else params.text(part) for part in parts])


def _is_number(value: Any) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)
