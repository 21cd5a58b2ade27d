"""Takes the records out of a result, and puts shaped ones back into the same shape."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from datetime import date, time
from numbers import Number
from typing import Any

from sieveline.errors import InputError
from sieveline.policy.result import NOTICE_KEY
from sieveline.records.intake import Records, as_list, as_records
from sieveline.records.strings import Place
from sieveline.tokens.containers import MAX_DEPTH, SEQUENCES, as_dict, too_deep
from sieveline.tokens.json_text import plain

Shell = dict[Any, Any]
PlaceNamer = Callable[[Place], str]

_MOST_PATHS = 10


class Slot(list[Any]):
    """Marks where the records go. It is priced as the empty list that it is."""


def bare_records(result: Any) -> Records:
    """The records of a result that has no envelope."""
    if result is None or result == "":
        return []
    if (record := as_dict(result)) is not None:
        return as_records([record])
    return as_records(result if _is_list(result) else [{"text": result}])


def split(
    result: Any, path: str, keep: Sequence[str], name: PlaceNamer
) -> tuple[list[Any], Shell, list[Place]]:
    """The list, the envelope with a `Slot` in its place, and the lists left out of it."""
    found: list[Any] = []
    left_out: list[Place] = []
    longest = max(map(len, (path, *keep))) + 1  # no more of a path is compared, so none is copied

    def shell_of(fields: Shell, prefix: str, place: Place) -> Shell:
        if len(place) >= MAX_DEPTH:
            raise too_deep()
        shell: Shell = {}
        for index, (key, value) in enumerate(fields.items()):
            here, at = f"{prefix}{key}"[:longest], (*place, (index, key))
            if here == path and not found and (not place or path not in top):
                found.append(value)
                shell[key] = Slot()
            elif key == NOTICE_KEY:
                continue
            elif value is None or isinstance(value, str | Number | date | time):
                shell[key] = value
            elif (inner := as_dict(value)) is not None:
                if _is_table(inner) and not _is_named(here, (path, *keep)):
                    left_out.append(at)
                else:
                    shell[key] = shell_of(inner, f"{here}.", at)
            elif not _is_list(value):
                shell[key] = plain(value)
            elif (here != path and _is_kept(here, keep)) or (
                isinstance(value, list | tuple) and not value
            ):
                shell[key] = plain(list(value) if isinstance(value, Iterator) else value)
            else:
                left_out.append(at)
        return shell

    top = as_dict(result) or {}
    shell = shell_of(top, "", ())
    if not found or not (found[0] is None or _is_list(found[0])):
        raise InputError(f"the result has no list at {path!r}; {what_it_has(result, name)}")
    return [] if found[0] is None else as_list(found[0]), shell, left_out


def filled(shell: Shell, records: list[Any]) -> Shell:
    return {
        key: records if type(v) is Slot else filled(v, records) if type(v) is dict else v
        for key, v in shell.items()
    }


def pruned(
    shell: Shell, allowance: int, cost: Callable[[Any], int], place: Place = ()
) -> tuple[Shell, list[Place]]:
    """The smallest entries that fit in `allowance` and the way to the slot; and what went."""
    entries = [(cost({key: v}), i, key, v) for i, (key, v) in enumerate(shell.items())]
    kept: Shell = {}
    gone: list[Place] = []
    for size, index, key, value in sorted(entries, key=lambda entry: entry[:2]):
        if size <= allowance or type(value) is Slot:
            kept[key] = value
        elif _leads_to_slot(value):
            kept[key], inner = pruned(value, allowance, cost, (*place, (index, key)))
            size = cost({key: kept[key]})
            gone += inner
        else:
            gone.append((*place, (index, key)))
            continue
        allowance -= size
    return {key: kept[key] for key in shell if key in kept}, gone


def what_it_has(result: Any, name: PlaceNamer) -> str:
    fields = as_dict(result)
    if result is None or (isinstance(result, str) and not result.strip()):
        return "it is empty"
    if fields is None:
        kind = "a bare list" if _is_list(result) else "plain text or a single value"
        return f"it is {kind}, so leave out the records path"
    lists = [name(place) for place, _ in zip(lists_in(fields), range(_MOST_PATHS), strict=False)]
    if lists:
        return f"it has lists at: {', '.join(lists)}"
    keys = [name(((index, key),)) for index, key in zip(range(_MOST_PATHS), fields, strict=False)]
    return f"it has no list, only: {', '.join(keys) or 'nothing'}"


def lists_in(fields: Shell, place: Place = ()) -> Iterator[Place]:
    """Where the lists are that can be reached through objects alone."""
    if len(place) >= MAX_DEPTH:
        raise too_deep()
    for index, (key, value) in enumerate(fields.items()):
        if _is_list(value):
            yield (*place, (index, key))
        elif inner := as_dict(value):
            yield from lists_in(inner, (*place, (index, key)))


def _is_list(value: Any) -> bool:
    if isinstance(value, (*SEQUENCES, Set)):
        return True
    is_scalar = isinstance(value, str | bytes | bytearray)
    return isinstance(value, Iterable) and not is_scalar and as_dict(value) is None


def _is_table(fields: Shell) -> bool:
    """Objects with the same fields, under their ids, are a list in all but name."""
    rows = list(map(as_dict, fields.values()))
    if len(rows) < 2 or None in rows:
        return False
    return len(set.intersection(*(set(row or ()) for row in rows))) > 1


def _is_named(path: str, named: Sequence[str]) -> bool:
    return _is_kept(path, named) or any(other.startswith(f"{path}.") for other in named)


def _is_kept(path: str, keep: Sequence[str]) -> bool:
    return any(path == kept or path.startswith(f"{kept}.") for kept in keep)


def _leads_to_slot(value: Any) -> bool:
    return type(value) is Slot or (type(value) is dict and any(map(_leads_to_slot, value.values())))
