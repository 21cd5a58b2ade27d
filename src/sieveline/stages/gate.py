"""`gate`: the way to write a stage that gives its own reasons for dropping records."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.roles import Role
from sieveline.engine.stage import stage
from sieveline.errors import PolicyError
from sieveline.records.intake import Records

_REASON = re.compile(r"[a-z][a-z0-9_]{0,39}")


def gate(judge: Callable[..., str | None]) -> Callable[..., Records]:
    """Makes a stage from a function that returns why to drop one record, or None to keep it.

    >>> @gate
    ... def recent(record, year):
    ...     return "stale" if record["year"] < year else None
    >>> recent([{"year": 1999}, {"year": 2026}], year=2020)
    [{'year': 2026}]
    """

    @functools.wraps(judge)
    def gated(records: Iterable[Any], **parameters: Any) -> Records:
        return stage(gated, **parameters)(records)

    def apply(parameters: dict[str, Any], records: Records, account: Account | None) -> Records:
        reasons = [judge(record, **parameters) for record in records]
        for reason in reasons:
            # A reason becomes a metric label, so it must be a name and never record text.
            if reason is not None and not (isinstance(reason, str) and _REASON.fullmatch(reason)):
                raise PolicyError(
                    f"the gate {judge.__name__} must return None or a short name like 'stale'"
                )
        if account:
            account.keep_unless(reasons)
        return [record for record, reason in zip(records, reasons, strict=True) if reason is None]

    def build(**parameters: Any) -> Apply:
        return functools.partial(apply, parameters)

    Definition(gated, build, {}, role=Role.GATE, code=judge)
    return gated
