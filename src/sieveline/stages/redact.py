"""`redact`: takes addresses, card numbers and credentials out of records."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.ids import Scrubber
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.errors import PolicyError
from sieveline.records.fields import EVERY_STRING, column, rewrite
from sieveline.records.intake import Records
from sieveline.records.strings import Place
from sieveline.stages.places import place_name
from sieveline.stages.redaction.detectors import KINDS, rule_text
from sieveline.stages.redaction.redactor import Redactor
from sieveline.stages.redaction.values import RedactionPass
from sieveline.stages.screen.patterns import Patterns, check_patterns

# What the default policy redacts. A card number is left out: some long ids pass for one.
CREDENTIALS = ("api_key", "jwt", "password", "private_key", "secret")

MOST_REPORTED = 50  # pairs of kind and field; the rest are added up under the field "*"


def redact(
    records: Iterable[Any],
    fields: params.Fields = EVERY_STRING,
    kinds: str | Iterable[str] | None = None,
    patterns: str | Iterable[str] | Mapping[str, str] | None = None,
) -> Records:
    """Replaces secrets with `[redacted:KIND]`, in the values and keys under `fields`.

    `kinds` chooses among api_key, card, email, jwt, password, private_key and secret; the
    default is all.
    `patterns` adds case-insensitive RE2 expressions, and a mapping names their kinds.

    >>> redact([{"note": "ann@example.com paid with 4111 1111 1111 1111"}])
    [{'note': '[redacted:email] paid with [redacted:card]'}]
    """
    return call_stage(REDACT, records, fields, kinds, patterns)


def _build(fields: tuple[str, ...], kinds: tuple[str, ...], patterns: Patterns | None) -> Apply:
    if not kinds and not patterns:
        raise PolicyError("redact: kinds is empty and there are no patterns, so nothing would go")
    redactor = Redactor(kinds, patterns or ())
    covered = (EVERY_STRING,) if EVERY_STRING in fields else fields

    def apply(records: Records, account: Account | None) -> Records:
        output = list(records)
        tally: Counter[tuple[str, str | Place]] = Counter()
        for field in covered:
            _redact_field(output, field, redactor, tally)
        if account:
            account.expect(records, fields)
            if tally:
                changed = [i for i, record in enumerate(records) if output[i] is not record]
                account.changed("redacted", changed)
                account.details["redactions"] = _report(tally)
        return output

    return apply


def _redact_field(
    records: Records, field: str, redactor: Redactor, tally: Counter[tuple[str, str | Place]]
) -> None:
    """Replaces items of `records` with redacted copies."""
    whole = field == EVERY_STRING
    values = records if whole else column(records, field)
    cleaning = RedactionPass(redactor, values, field)
    for index in cleaning.suspects():
        if whole:
            records[index] = cleaning.cleaned(values[index])
        else:
            records[index] = rewrite(records[index], field, cleaning.cleaned)
    for (kind, place), count in cleaning.tally.items():
        tally[kind, place if whole else field] += count


def _report(tally: Counter[tuple[str, str | Place]]) -> list[dict[str, Any]]:
    counts: Counter[tuple[str, str]] = Counter()
    for (kind, place), count in tally.items():
        field = place if isinstance(place, str) else place_name(place)
        has_room = (kind, field) in counts or len(counts) < MOST_REPORTED
        counts[kind, field if has_room else EVERY_STRING] += count
    return [{"kind": kind, "field": field, "count": n} for (kind, field), n in counts.items()]


def _kinds(value: Any) -> tuple[str, ...]:
    chosen = KINDS if value is None else params.members(value)
    return tuple(sorted(map(params.choice(*KINDS), chosen)))


def _scrubber(_: tuple[str, ...], kinds: tuple[str, ...], patterns: Patterns | None) -> Scrubber:
    return Redactor(kinds, patterns or ()).scrub


@cache
def _version() -> str:
    return hashlib.sha256(rule_text().encode()).hexdigest()[:16]


REDACT = Definition(
    redact,
    _build,
    {"fields": params.fields, "kinds": _kinds, "patterns": check_patterns},
    role=Role.REDACTION,
    refuses_arg=True,
    version=lambda _: _version(),
    scrubber=_scrubber,
)
