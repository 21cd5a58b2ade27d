"""Reads database rows, NumPy values and DataFrames, without importing their libraries."""

from collections.abc import Iterable, Iterator
from typing import Any

_FINER_THAN_PYTHON = ("ns]", "ps]", "fs]", "as]")  # NumPy's units of time below a microsecond


def row(names: Iterable[Any], values: Iterable[Any]) -> dict[Any, Any]:
    return dict(zip(distinct_names(names), values, strict=True))


def cursor_rows(cursor: Any) -> Iterator[Any]:
    """A driver's rows are bare tuples by default, and only the cursor has the columns' names."""
    names = None
    for values in cursor:
        if type(values) is tuple and getattr(cursor, "description", None):
            names = names or distinct_names(column[0] for column in cursor.description)
            yield dict(zip(names, values, strict=True))
        else:
            yield values


def distinct_names(names: Iterable[Any]) -> list[Any]:
    """A join can give two columns one name. The later gets its position added, as in `id_3`."""
    given = list(names)
    taken = set(given)
    if len(taken) == len(given):
        return given
    distinct: dict[Any, None] = {}
    for position, name in enumerate(given):
        if name in distinct:
            while name in taken:
                name = f"{name}_{position}"
            taken.add(name)
        distinct[name] = None
    return list(distinct)


def numpy_contents(array: Any) -> Any:
    """The Python values in an array or a scalar."""
    dtype = array.dtype
    if dtype.names and array.ndim:
        return list(array)
    if dtype.names:
        return {name: array[()][name] for name in dtype.names}
    if dtype.kind in "mM" and dtype.str.endswith(_FINER_THAN_PYTHON):
        array = array.astype(f"{dtype.kind}8[us]")  # `tolist` would give bare integers
    return array.tolist()


def pandas_records(frame: Any) -> list[dict[str, Any]]:
    """A record for each row. An index that holds labels comes first, as columns."""
    names = list(map(_column_name, frame.columns))
    columns = [pandas_values(column) for _, column in frame.items()]
    if _has_labels(frame.index):
        for level in reversed(range(frame.index.nlevels)):
            name = frame.index.names[level]
            name = "index" if name is None else _column_name(name)
            labels = pandas_values(frame.index.get_level_values(level))
            if name in names and columns[names.index(name)] == labels:
                continue
            while name in names:  # the column keeps its name, since a gate may ask for it
                name += "_"
            names.insert(0, name)
            columns.insert(0, labels)
    names = distinct_names(names)
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def pandas_fields(series: Any) -> dict[str, Any] | None:
    """A Series with labels, such as one row or a count by group, is an object."""
    if not _has_labels(series.index):
        return None
    return row(map(_column_name, series.index), pandas_values(series))


def pandas_values(series: Any) -> list[Any]:
    values: list[Any] = series.tolist()
    for position in series.isna().__array__().nonzero()[0].tolist():
        values[position] = None
    return values


def _has_labels(index: Any) -> bool:
    """Unnamed integers are row numbers, also after a filter or a sort has mixed them up."""
    return index.name is not None or (index.dtype.kind not in "iu" and len(index) > 0)


def _column_name(label: Any) -> str:
    if isinstance(label, tuple):
        return "_".join(_column_name(part) for part in label if part != "")
    return str(label.isoformat() if hasattr(label, "isoformat") else label)
