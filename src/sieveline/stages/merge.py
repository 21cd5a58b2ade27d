"""`merge`: joins the results of several tools. It is the one stage that is not traced."""

from collections.abc import Iterable, Mapping
from typing import Any

from sieveline.engine import params
from sieveline.errors import InputError, PolicyError
from sieveline.records.fields import MISSING, Several, is_absent, is_present, lookup
from sieveline.records.intake import Record, Records, as_records
from sieveline.stages.dedupe import DEDUPE

Schema = dict[str, tuple[str, ...]]


def merge(
    *sources: Iterable[Any],
    schema: Mapping[str, params.Fields] | None = None,
    dedupe_key: params.Fields | None = None,
) -> Records:
    """Concatenates `sources`. `schema` maps each unified name to its source fields.

    >>> merge([{"link": "a"}], [{"url": "b"}], schema={"url": ["url", "link"]})
    [{'url': 'a'}, {'url': 'b'}]
    """
    names = params.checked("merge", "schema", params.optional(_check_schema), schema)
    key = params.checked("merge", "dedupe_key", params.optional(params.fields), dedupe_key)
    if names and key and (unknown := [field for field in key if not _in_schema(field, names)]):
        raise PolicyError(f"merge: dedupe_key {unknown[0]!r} is not in the schema: {list(names)}")
    merged: Records = []
    for number, source in enumerate(sources, 1):
        try:
            merged += as_records(source)
        except InputError as error:
            raise InputError(f"merge, source {number}: {error}") from None
    if names:
        merged = [_unified(record, names) for record in merged]
    return DEDUPE.build(key)(merged, None) if key else merged


def _check_schema(value: Any) -> Schema:
    if not isinstance(value, Mapping) or not value:
        raise PolicyError("must map at least one name to a field or a list of fields")
    return {params.field(name): params.fields(candidates) for name, candidates in value.items()}


def _in_schema(field: str, schema: Schema) -> bool:
    return field in schema or field.partition(".")[0] in schema


def _unified(record: Record, schema: Schema) -> Record:
    unified = {}
    for name, candidates in schema.items():
        for candidate in candidates:
            found = lookup(record, candidate, MISSING)
            if not is_present(found):
                continue
            if type(found) is Several:
                found = [value for value in found if value is not MISSING]
            unified[name] = found
            if not is_absent(found):
                break
    return unified
