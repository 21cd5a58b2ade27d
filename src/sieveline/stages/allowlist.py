"""`allowlist`: the provenance gate."""

from collections.abc import Iterable
from itertools import compress
from typing import Any, Literal

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.records.equality import membership
from sieveline.records.fields import MISSING, Several, all_are, column
from sieveline.records.intake import Records
from sieveline.stages.hosts import host_membership


def allowlist(
    records: Iterable[Any], field: str, allowed: Any, match: Literal["exact", "host"] = "exact"
) -> Records:
    """Keeps the records whose `field` is in `allowed`. A record without the field is dropped.

    >>> allowlist([{"source": "docs"}, {"source": "forum"}, {}], "source", ["docs"])
    [{'source': 'docs'}]
    """
    return call_stage(ALLOWLIST, records, field, allowed, match)


def _build(field: str, allowed: tuple[Any, ...], match: str) -> Apply:
    test = host_membership(allowed) if match == "host" else membership(allowed)
    names = frozenset(allowed) if match == "exact" and all_are(str, allowed) else None

    def check(records: Records) -> list[bool]:
        values = column(records, field, MISSING)
        passes = test(values)
        for index, value in enumerate(values if "." in field else ()):
            if type(value) is Several:
                passes[index] = bool(value) and all(test(value))
        return passes

    def apply(records: Records, account: Account | None) -> Records:
        passes = None
        if names:  # the usual case, in one pass: each record has the key, and it holds a name
            try:
                if account is None:
                    return [record for record in records if record[field] in names]
                passes = [record[field] in names for record in records]
            except (KeyError, TypeError):
                pass
        passes = passes or check(records)
        if account:
            account.expect(records, (field,), wildcard=False)
            account.keep(passes, "not_allowed")
        return list(compress(records, passes))

    return apply


def _canonical(field: str, allowed: tuple[Any, ...], match: str) -> dict[str, Any]:
    is_hosts = match == "host" and all_are(str, allowed) and "".join(allowed).isascii()
    return {"allowed": params.members(map(str.lower, allowed))} if is_hosts else {}


ALLOWLIST = Definition(
    allowlist,
    _build,
    {"field": params.field, "allowed": params.members, "match": params.choice("exact", "host")},
    role=Role.GATE,
    refuses_arg=True,
    canonical=_canonical,
)
