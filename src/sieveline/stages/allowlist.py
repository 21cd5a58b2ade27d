"""`allowlist`: the provenance gate."""

from collections.abc import Iterable
from itertools import compress
from typing import Any, Literal

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.errors import PolicyError
from sieveline.records.comparison import compared, membership, moment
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
    sent = params.checked("allowlist", "allowed", _scalars, allowed)
    test = host_membership(sent) if match == "host" else membership(sent)
    has_only_names = match == "exact" and all_are(str, sent) and not any(map(moment, sent))
    names = frozenset(sent) if has_only_names else None

    def check(records: Records) -> list[bool]:
        values = column(records, field, MISSING)
        passes = test(values)
        for index, value in enumerate(values if "." in field else ()):
            if type(value) is Several:
                passes[index] = bool(value) and all(test(value))
        return passes

    def apply(records: Records, account: Account | None) -> Records:
        if names and account is None:  # the usual case, in one pass: each record has the key
            try:
                return [
                    record
                    for record in records
                    if (value := record[field]) in names
                    or (type(value) is not str and compared(value) in names)
                ]
            except (KeyError, TypeError):
                pass
        passes = check(records)
        if account:
            account.expect(records, (field,), wildcard=False)
            account.keep(passes, "not_allowed")
        return list(compress(records, passes))

    return apply


def _scalars(allowed: tuple[Any, ...]) -> list[Any]:
    sent = list(map(compared, allowed))
    if any(isinstance(value, list | dict) for value in sent):
        raise PolicyError("must hold plain values, not lists or mappings")
    return sent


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
