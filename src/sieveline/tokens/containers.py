"""What counts as a list or an object in a tool's result, and how deep they may nest."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence, ValuesView
from enum import Enum
from functools import lru_cache
from operator import attrgetter, methodcaller
from types import SimpleNamespace
from typing import Any

from sieveline.errors import InputError
from sieveline.tokens import tables

MAX_DEPTH = 254  # orjson's own limit
SEQUENCES = (list, tuple, deque, ValuesView)
# These can be iterated, but each is sent as one piece of text.
_TEXT_LIKE = (str, bytes, bytearray, memoryview, range)

Reader = Callable[[Any], Any]


def too_deep() -> InputError:
    return InputError(f"a value is nested more than {MAX_DEPTH} levels deep, or contains itself")


def as_dict(value: Any) -> dict[Any, Any] | None:
    """The fields of a mapping, dataclass, model or database row; None for anything else."""
    kind: type = type(value)
    if kind is dict:
        fields: dict[Any, Any] | None = value
        return fields
    read = _fields_reader(kind)
    fields = read(value) if read else None
    return fields if isinstance(fields, dict) else None


def contents(value: Any) -> Any:
    """What `value` holds, one level down: a dict, a list or a plain scalar; else `value` itself.

    Nothing is used up, so a generator or a cursor comes back as it is.
    """
    kind: type = type(value)
    if kind is dict or kind is list:
        return value
    fields = as_dict(value)
    if fields is not None:
        return fields
    read = _contents_reader(kind)
    inside = read(value) if read else value
    return value if type(inside) is kind else contents(inside)


def lazy_items(value: Any) -> Iterable[Any] | None:
    """The items of a generator, cursor or query, which reading uses up or runs; else None."""
    kind: type = type(value)
    read = _lazy_reader(kind)
    return read(value) if read else None


def has_own_text(kind: Any) -> bool:
    return kind.__str__ is not object.__str__


def _libraries(kind: type) -> set[str]:
    """The packages that `kind` and its bases come from."""
    return {str(base.__module__).partition(".")[0] for base in kind.__mro__}


@lru_cache(maxsize=512)
def _fields_reader(kind: Any) -> Reader | None:
    if issubclass(kind, Enum):
        return None
    if issubclass(kind, Mapping):
        return dict
    if hasattr(kind, "__dataclass_fields__"):
        return _attributes([field.name for field in dataclasses.fields(kind)])
    if hasattr(kind, "model_dump"):
        return methodcaller("model_dump")
    if hasattr(kind, "__fields_set__"):  # pydantic 1
        return methodcaller("dict")
    if hasattr(kind, "_asdict") and hasattr(kind, "_fields"):  # named tuples, SQLAlchemy's rows
        return lambda row: tables.row(row._fields, row)
    if hasattr(kind, "__mapper__"):  # SQLAlchemy's models, less their relations, which form cycles
        return _attributes(kind.__mapper__.column_attrs.keys())
    if "pandas" in _libraries(kind):
        return tables.pandas_fields if _is_series(kind) else None
    if "numpy" in _libraries(kind):
        return lambda row: tables.numpy_contents(row) if _is_numpy_row(row) else None
    return None if has_own_text(kind) else _textless_fields_reader(kind)


def _textless_fields_reader(kind: Any) -> Reader | None:
    """For kinds that are records unless they have a text of their own, as a URL or a mail does."""
    if hasattr(kind, "keys") and issubclass(kind, Sequence):  # sqlite3
        return lambda row: tables.row(row.keys(), row)
    if all(hasattr(kind, name) for name in ("keys", "values", "items")):  # asyncpg, BigQuery
        return lambda row: tables.row(row.keys(), row.values())
    if hasattr(kind, "cursor_description"):  # pyodbc
        return lambda row: tables.row([column[0] for column in row.cursor_description], row)
    if hasattr(kind, "__attrs_attrs__"):
        return _attributes([attribute.name for attribute in kind.__attrs_attrs__])
    if hasattr(kind, "__struct_fields__"):  # msgspec
        return _attributes(kind.__struct_fields__)
    return vars if issubclass(kind, SimpleNamespace) else None


@lru_cache(maxsize=512)
def _contents_reader(kind: Any) -> Reader | None:
    libraries = _libraries(kind)
    if issubclass(kind, Enum):
        return attrgetter("value")
    if hasattr(kind, "model_dump"):  # a RootModel
        return methodcaller("model_dump")
    if "numpy" in libraries and hasattr(kind, "tolist"):
        return tables.numpy_contents
    if "pandas" in libraries and kind.__name__ in ("NAType", "NaTType"):
        return lambda _: None
    if "pandas" in libraries and hasattr(kind, "itertuples"):
        return tables.pandas_records
    if "pandas" in libraries and _is_series(kind):
        return tables.pandas_values
    if issubclass(kind, _TEXT_LIKE):
        return None
    for method in ("to_dicts", "to_pylist", "as_py", "tolist", "to_list"):  # polars, Arrow, arrays
        if hasattr(kind, method):
            return methodcaller(method)
    is_sequence = issubclass(kind, Sequence) and not has_own_text(kind)
    return list if is_sequence or issubclass(kind, SEQUENCES) else None


@lru_cache(maxsize=512)
def _lazy_reader(kind: Any) -> Reader | None:
    libraries = _libraries(kind)
    if "polars" in libraries and hasattr(kind, "collect"):
        return lambda query: query.collect().to_dicts()
    is_stream = hasattr(kind, "read")  # reading one may never end
    if is_stream or issubclass(kind, _TEXT_LIKE) or not issubclass(kind, Iterable):
        return None
    if hasattr(kind, "fetchone") and "sqlalchemy" not in libraries:
        return tables.cursor_rows
    is_query = "sqlalchemy" in libraries  # its text is its SQL
    return iter if is_query or not has_own_text(kind) else None


def _attributes(names: Iterable[str]) -> Reader:
    return lambda value: {name: getattr(value, name) for name in names}


def _is_series(kind: type) -> bool:
    return any(base.__name__ == "Series" for base in kind.__mro__)


def _is_numpy_row(value: Any) -> bool:
    return getattr(value, "ndim", None) == 0 and bool(value.dtype.names)
