"""Writes a list of like records with their field names once. It loses nothing.

In `{"columns": [...], "rows": [[...], ...]}`, a dotted column is a field of a nested object.
`"all"` has the columns that are the same in every row. In the columns that `"optional"` names,
null stands for a field that the record lacks. A column in `"lists"` holds rows of its own, with
the fields given there. A record that no row can spell stays an object.
"""

from collections.abc import Iterator
from typing import Any

from sieveline.records.fields import MISSING, all_are
from sieveline.records.intake import Records
from sieveline.tokens.counting import count
from sieveline.tokens.json_text import dump

_LARGEST_SHARE = 0.95  # of the list's tokens; the model's own count may differ a little
_MOST_CELLS_FOR_A_VALUE = 4  # records with fewer fields in common are not alike
_FEWEST_INNER_ROWS = 4

Column = list[Any]


def table_if_smaller(items: list[Any]) -> Any:
    if len(items) < 2 or not all_are(dict, items) or not _are_alike(items):
        return items
    if any("." in key for record in items for key in record):
        return items
    table = _table(items)
    return table if count(table) <= _LARGEST_SHARE * count(items) else items


def _table(records: Records) -> dict[str, Any]:
    columns = dict(_columns(records, ""))
    constants = {name: cells[0] for name, cells in columns.items() if _is_constant(cells)}
    varied = {name: cells for name, cells in columns.items() if name not in constants}
    lists = {name: fields for name, cells in varied.items() if (fields := _inner_fields(cells))}
    for name in lists:
        varied[name] = list(map(_inner_rows, varied[name]))
    optional = []
    as_objects: set[int] = set()
    for name, cells in varied.items():
        lacking = [index for index, cell in enumerate(cells) if cell is MISSING]
        if lacking and any(cell is None for cell in cells):
            as_objects.update(lacking)
        elif lacking:
            optional.append(name)
    rows: list[Any] = []
    for index, record in enumerate(records):
        row = [None if cells[index] is MISSING else cells[index] for cells in varied.values()]
        rows.append(record if index in as_objects else row)
    notes = {"all": constants, "optional": optional, "lists": lists}
    return {name: note for name, note in notes.items() if note} | {
        "columns": list(varied),
        "rows": rows,
    }


def _inner_fields(cells: Column) -> list[str]:
    """The fields of the objects in a column of lists, if there are many and all have the same."""
    lists = [cell for cell in cells if cell is not MISSING]
    if not all_are(list, lists):
        return []
    objects = [item for cell in lists for item in cell]
    if len(objects) < _FEWEST_INNER_ROWS or not all_are(dict, objects):
        return []
    fields = list(objects[0])
    return fields if all(list(item) == fields for item in objects) else []


def _inner_rows(cell: Any) -> Any:
    return cell if cell is MISSING else [list(item.values()) for item in cell]


def _columns(objects: list[Any], prefix: str) -> Iterator[tuple[str, Column]]:
    present = [fields for fields in objects if fields is not MISSING]
    for key in dict.fromkeys(key for fields in present for key in fields):
        cells = [MISSING if fields is MISSING else fields.get(key, MISSING) for fields in objects]
        values = [cell for cell in cells if cell is not MISSING]
        if all(map(_can_be_columns, values)) and _are_alike(values):
            yield from _columns(cells, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", cells


def _can_be_columns(value: Any) -> bool:
    return type(value) is dict and bool(value) and not any("." in key for key in value)


def _are_alike(records: Records) -> bool:
    cells = len(set().union(*records)) * len(records)
    return cells <= _MOST_CELLS_FOR_A_VALUE * sum(map(len, records))


def _is_constant(cells: Column) -> bool:
    if any(cell is MISSING or cell != cells[0] for cell in cells):
        return False
    return len(set(map(dump, cells))) == 1  # 1 equals True and 1.0
