"""`pin`: moves the records that must not be lost to the front."""

from collections.abc import Iterable
from itertools import compress, count
from operator import not_
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.engine.run import Change
from sieveline.engine.steps import PINNED
from sieveline.records.intake import Records
from sieveline.stages.where import listed, matching, one_of


def pin(records: Iterable[Any], field: str, values: Any) -> Records:
    """Moves the records whose `field` is among `values` to the front. Both parts keep their order.

    Put it after `rank` and before the budget. Values match as in `where(..., "in", values)`.
    If a budget drops pinned records all the same, its step says how many in `pinned_lost`.

    >>> pin([{"status": "ok"}, {"status": "failed"}], "status", "failed")
    [{'status': 'failed'}, {'status': 'ok'}]
    """
    return call_stage(PIN, records, field, values)


def _build(field: str, values: tuple[Any, ...]) -> Apply:
    test = one_of(values)

    def apply(records: Records, account: Account | None) -> Records:
        matches = matching(records, field, test)
        pinned = list(compress(count(), matches))
        order = [*pinned, *compress(count(), map(not_, matches))]
        if account:
            account.expect(records, (field,), wildcard=False)
            if pinned:
                account.arrange(order, len(records))
                account.changes.append(Change(PINNED, pinned))  # moved, but not rewritten
        return list(map(records.__getitem__, order))

    return apply


PIN = Definition(
    pin, _build, {"field": params.field, "values": listed}, role=Role.PIN, per_call=("values",)
)
