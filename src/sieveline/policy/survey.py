"""Finds the records in a sample result, and what their fields are for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from sieveline.errors import InputError
from sieveline.records import fields
from sieveline.records.intake import Records
from sieveline.shaping.envelope import TEXT
from sieveline.shaping.locate import lists_in
from sieveline.stages.places import place_name
from sieveline.tokens.json_text import dump

_MOST_RECORDS = 200
_DEEPEST = 3
_MOST_TEXTS = 4
_MOST_FACTS = 8
_FEWEST_KEYED = 4  # objects of one shape, side by side
_MANY = 8  # values of one field in a record

_LIST_NAME = re.compile(r"results?|items|hits|records|rows|data|entries|edges|nodes|values?", re.I)
_ABOUT_NAME = re.compile(r"col(umn)?s|column_?(names|headers)|fields|headers|errors|warnings", re.I)
_ID_NAMES = ("id", "uid", "uuid", "guid", "doi", "key", "sha", "url", "uri", "link", "slug", "name")
_TITLE_NAME = re.compile(r"title|name|subject|summary|headline|reason|label", re.I)
_TEXT_NAME = re.compile(
    r"body|text|content|page_content|snippet|description|abstract|extract|excerpt|message|info",
    re.I,
)
_FACT_NAME = re.compile(
    r"stat(e|us)|type|kind|level|severity|priority|score|count|number|version|price|year|rating"
    r"|author|login|tags|labels|(date_?)?(creat|updat|publish|modifi)\w*|\w*(date|time|timestamp)",
    re.I,
)
_LINK_NAMES = ("html_url", "web_url", "permalink", "url", "link", "uri", "href")
_WORDS = re.compile(r"[^\W\d_]{2}[,.:]? +[^\W\d_]|[^\x00-\u024f]{3}")  # or an unspaced script


class Column:
    """The scalars at one path, over the sample's records."""

    def __init__(self, path: str, values: list[Any], total: int, in_list: bool) -> None:
        self.path = path
        self.name = path.rpartition(".")[2]
        self.depth = path.count(".")
        self.in_list = in_list
        self.values = values
        self.total = total
        self.strings = [value for value in values if type(value) is str]

    @cached_property
    def variety(self) -> int:
        return len(set(self.values))

    @cached_property
    def chars(self) -> float:
        """For each record, counting a repeated string once."""
        return sum(map(len, set(self.strings))) / self.total

    @property
    def longest(self) -> int:
        return max(map(len, self.strings), default=0)

    @property
    def is_link(self) -> bool:
        return bool(self.strings) and all(
            s.startswith(("http://", "https://")) for s in self.strings
        )

    @cached_property
    def is_prose(self) -> bool:
        worded = sum(bool(_WORDS.search(text[:500])) for text in self.strings)
        return bool(self.strings) and worded * 2 >= len(self.strings) and not self.is_link


class Survey(NamedTuple):
    path: str | None  # None for a bare list or a lone record
    records: int
    other_lists: list[str]
    id_field: str | None
    is_unique: bool
    link: Column | None
    texts: list[Column]
    clipped: list[str] | str  # the `field` by which `truncate_field` reaches them
    facts: list[Column]
    fields: int
    is_lone: bool  # one object, which may hold its data in any form
    other_record_lists: list[str]  # those of the other lists that hold objects


def survey(sample: Any) -> Survey:
    path, records, other_lists = _find_records(sample)
    columns = _columns(records[:_MOST_RECORDS])
    id_column = min(filter(_may_identify, columns), key=_id_rank, default=None)
    texts = _texts(columns)
    clipped = [c.path for c in texts if list not in map(type, fields.column(records, c.path))]
    links = [c for c in columns if c.is_link and not c.depth and _link_rank(c) is not None]
    link = min(links, key=lambda column: _link_rank(column) or 0, default=None)
    rest = [c for c in columns if c not in (id_column, link, *texts) and _is_fact(c)]
    rest.sort(key=lambda c: (not _FACT_NAME.fullmatch(c.name), c.depth, c.variety == 1))
    facts = sorted(rest[:_MOST_FACTS], key=columns.index)
    is_unique = (
        id_column is not None
        and id_column.variety == id_column.total > 1
        and id_column.name.lower() in _ID_NAMES[:-2]  # a name may repeat in the next result
    )
    id_field = id_column.path if id_column else None
    is_lone = path is None and type(sample) is dict
    return Survey(
        path,
        len(records),
        list(other_lists),
        id_field,
        is_unique,
        link,
        texts,
        clipped or fields.EVERY_STRING,
        facts,
        len(columns),
        is_lone,
        [path for path, items in other_lists.items() if fields.all_are(dict, items)],
    )


def _find_records(sample: Any) -> tuple[str | None, Records, dict[str, list[Any]]]:
    if type(sample) is list and sample and all(type(item) is dict for item in sample):
        return None, sample, {}
    if type(sample) is not dict or not sample:
        raise InputError("the sample holds no records; give a result with a list of objects in it")
    lists = _lists_by_path(sample)
    size = len(dump(sample))
    named = [path for path in lists if _is_named(path, _LIST_NAME)]
    weights = {}
    for name, found in lists.items():
        is_most_of_it = len(lists) == 1 and len(dump(found)) * 2 > size
        holds_plain_results = found and "id" not in sample and (name in named or is_most_of_it)
        if dict in map(type, found) or holds_plain_results:
            weights[name] = len(dump(found)) * _weight_of_name(name)
    path = max(weights, key=weights.__getitem__, default=None)
    empty = [name for name in named if not lists[name]]
    # Lists that are the lesser part of an object, and not named as results, are its fields.
    items = [] if path is None else lists[path]
    objects = [item for item in items if type(item) is dict]
    share = 1 if objects and path in named else len(dump(items)) / size
    if empty and (path is None or share < 0.5):
        raise InputError(f"the sample's list at {empty[0]!r} is empty; give one with records")
    if path is None or share < (0.5 if "id" in sample else 0.1):
        return None, [_without_maps(sample)], {}
    records = objects or [{TEXT: item} for item in items]
    return (
        path,
        records,
        {other: value for other, value in lists.items() if other != path and value},
    )


def _lists_by_path(sample: dict[str, Any]) -> dict[str, list[Any]]:
    """Those whose path a policy can name."""
    lists = {}
    for place, value in lists_in(sample, (0,)):
        path = ".".join(step[1] for step in place if isinstance(step, tuple))
        if place_name(place) == path:
            lists[path] = value
    return lists


def _weight_of_name(path: str) -> float:
    if _is_named(path, _LIST_NAME):
        return 4
    if is_about_records(path):
        return 0.1
    return 1


def is_about_records(path: str) -> bool:
    """Whether a list says how to read the records, or why some are missing."""
    return _is_named(path, _ABOUT_NAME)


def _is_named(path: str, names: re.Pattern[str]) -> bool:
    return bool(names.fullmatch(path.rpartition(".")[2]))


def _without_maps(value: Any) -> Any:
    """An object keyed by id is emptied: the next result will have other keys."""
    if type(value) is not dict:
        return value
    shapes = {frozenset(item) if type(item) is dict else None for item in value.values()}
    is_map = len(value) >= _FEWEST_KEYED and len(shapes) == 1 and None not in shapes
    if is_map:
        return {}
    return {key: _without_maps(item) for key, item in value.items()}


def _columns(records: Records) -> list[Column]:
    values: dict[tuple[str, bool], list[Any]] = defaultdict(list)
    for record in records:
        for path, in_list, value in _leaves(record, (), False):
            values[path, in_list].append(value)
    return [
        Column(path, found, len(records), in_list)
        for (path, in_list), found in values.items()
        if _can_be_named(path)
    ]


def _leaves(value: Any, keys: tuple[str, ...], in_list: bool) -> Iterator[tuple[str, bool, Any]]:
    if type(value) is dict:
        if len(keys) >= _DEEPEST:
            return
        for key, item in value.items():
            if not keys or "." not in key:
                yield from _leaves(item, (*keys, key), in_list)
    elif type(value) is list:
        for item in value[:_MOST_RECORDS]:
            if type(item) is not list:
                yield from _leaves(item, keys, True)
    elif value is not None and value != "":
        yield ".".join(keys), in_list, value


def _can_be_named(path: str) -> bool:
    return 0 < len(path) <= 80 and path.isprintable() and path not in ("*", "_notice")


def _may_identify(column: Column) -> bool:
    is_whole = not column.in_list and len(column.values) == column.total
    is_short = column.longest <= 500 and all(type(v) in (str, int) for v in column.values)
    is_named = column.name.lower().lstrip("_") in _ID_NAMES or _is_id_name(column.name)
    return is_whole and is_short and is_named and column.variety >= 0.8 * column.total


def _is_id_name(name: str) -> bool:
    if re.search(r"(exit|status|return|error)_?code$", name, re.I):
        return False
    return bool(
        re.search(r"(?i:id)$|Key$|_(key|number|no|code)$|^(number|code|sku|path|isbn)$", name)
    )


def _id_rank(column: Column) -> tuple[int, int, float]:
    name = column.name.lower().lstrip("_")
    rank = _ID_NAMES.index("sha") + 0.5  # any other name, such as `order_id`, beats a link
    if name in _ID_NAMES:
        rank = _ID_NAMES.index(name)
    return column.depth, -column.variety, rank


def _link_rank(column: Column) -> int | None:
    name = column.name.lower()
    if name in _LINK_NAMES:
        return _LINK_NAMES.index(name)
    if name.endswith(("url", "uri")) and column.variety > 1:
        return len(_LINK_NAMES)
    return None


def _texts(columns: list[Column]) -> list[Column]:
    """The record's title, and its longest prose. A field that repeats another is left out."""
    varied = [c for c in columns if c.strings and (c.variety > 1 or c.total == 1)]
    titles = [c for c in varied if _TITLE_NAME.fullmatch(c.name) and not c.is_link]
    chosen = sorted(titles, key=lambda c: (c.depth, c.name.lower() != "title", -c.chars))[:1]

    def weight(column: Column) -> float:
        is_named = _TEXT_NAME.fullmatch(column.name) or _TITLE_NAME.fullmatch(column.name)
        share = 1 if len(column.strings) <= _MANY * column.total else 0.001  # a list of citations
        return float(column.chars * share * (4 if is_named else 1) / 3**column.depth)

    prose = sorted((c for c in varied if c.is_prose), key=weight, reverse=True)
    for column in prose:
        is_weighty = weight(column) >= max(weight(prose[0]) / 50, 20) or column is prose[0]
        if (
            is_weighty
            and len(chosen) < _MOST_TEXTS
            and not any(_repeats(column, c) for c in chosen)
        ):
            chosen.append(column)
    return chosen


def _repeats(column: Column, other: Column) -> bool:
    def starts(of: Column) -> set[str]:
        return {re.sub(r"<[^<>]*>|[\W_]", "", text[:400])[:60] for text in of.strings}

    own = starts(column)
    return len(own & starts(other)) * 2 > len(own)


def _is_fact(column: Column) -> bool:
    """A short value that most records have."""
    is_known = bool(_FACT_NAME.fullmatch(column.name))
    is_common = len(column.values) * 2 >= column.total
    is_small = (
        column.longest <= 60 and len(column.values) <= _MANY * column.total and not column.is_link
    )
    is_plain = not column.depth and not column.in_list
    return is_common and is_small and column.depth <= 1 and (is_known or is_plain)
