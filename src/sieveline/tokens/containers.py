"""What counts as a list or an object in a tool's result, and how deep they may nest."""

import dataclasses
from collections import deque
from collections.abc import Mapping, ValuesView
from typing import Any

from sieveline.errors import InputError

MAX_DEPTH = 254  # orjson's own limit
SEQUENCES = (list, tuple, deque, ValuesView)


def too_deep() -> InputError:
    return InputError(f"a value is nested more than {MAX_DEPTH} levels deep, or contains itself")


def as_dict(value: Any) -> dict[Any, Any] | None:
    """The fields of a mapping, dataclass or pydantic model; None for anything else."""
    if type(value) is dict:
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(type(value), "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        dumped = value.model_dump()
        return dumped if isinstance(dumped, dict) else None
    is_pydantic_v1 = hasattr(type(value), "__fields_set__")
    return dict(value.dict()) if is_pydantic_v1 else None


def contents(value: Any) -> Any:
    """The data in an array or a pydantic `RootModel`, which have no fields; else `value`."""
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    if hasattr(type(value), "tolist") and not isinstance(value, memoryview):
        listed = value.tolist()
        return value if type(listed) is type(value) else listed
    return value
