"""`dedupe`: keeps the first of equal records."""

from collections.abc import Iterable
from itertools import compress, count
from operator import eq
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.records.equality import HASH_MODULUS, first_equal, first_seen
from sieveline.records.fields import all_are, column, is_absent
from sieveline.records.intake import Records


def dedupe(records: Iterable[Any], key: params.Fields | None = None) -> Records:
    """Keeps the first of equal records, comparing whole records or the fields in `key`.

    >>> dedupe([{"url": "a", "n": 1}, {"url": "a", "n": 2}, {"n": 3}, {"n": 4}], key="url")
    [{'url': 'a', 'n': 1}, {'n': 3}, {'n': 4}]
    """
    return call_stage(DEDUPE, records, key)


def _build(key: tuple[str, ...] | None) -> Apply:
    def apply(records: Records, account: Account | None) -> Records:
        firsts = first_equal(records) if key is None else _first_with_key(records, key)
        if account is None:
            return list(compress(records, map(eq, firsts, count())))
        is_first = list(map(eq, firsts, count()))
        account.expect(records, key or (), wildcard=False)
        account.keep(is_first, "duplicate", firsts)
        return list(compress(records, is_first))

    return apply


def _first_with_key(records: Records, key: tuple[str, ...]) -> list[int]:
    by_field = []
    keyless: set[int] | None = None  # records that have none of the key's fields
    for field in key:
        values = column(records, field)
        if all_are(str, values) or (all_are(int, values) and max(map(abs, values)) < HASH_MODULUS):
            by_field.append(first_seen(values))
            keyless = set()
            continue
        absent = {index for index, value in enumerate(values) if is_absent(value)}
        for index in absent:
            values[index] = None
        by_field.append(first_equal(values))
        keyless = absent if keyless is None else keyless & absent
    firsts = by_field[0] if len(key) == 1 else first_seen(zip(*by_field, strict=True))
    for index in keyless or ():
        firsts[index] = index
    return firsts


DEDUPE = Definition(dedupe, _build, {"key": params.optional(params.fields)}, role=Role.DEDUPE)
