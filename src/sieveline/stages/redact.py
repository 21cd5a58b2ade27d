"""`redact`: takes addresses, card numbers and credentials out of records."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cache, partial
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.ids import Scrubber
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.errors import PolicyError
from sieveline.records.fields import EVERY_STRING, lookup, rewrite
from sieveline.records.intake import Records
from sieveline.records.strings import Place, replace_strings, strings_in
from sieveline.stages import marks
from sieveline.stages.places import place_name
from sieveline.stages.redaction import cards
from sieveline.stages.redaction.detectors import DETECTORS, rule_text
from sieveline.stages.redaction.redactor import Redacted, Redactor
from sieveline.stages.screen.patterns import Patterns, check_patterns
from sieveline.tokens.containers import SEQUENCES, as_dict
from sieveline.tokens.json_text import dump

# What the default policy redacts. A card number is left out: some long ids pass for one.
CREDENTIALS = tuple(kind for kind in DETECTORS if kind not in ("card", "email"))

MOST_REPORTED = 50  # pairs of kind and field; the rest are added up under the field "*"

_LONG_INTEGER = re.compile(rb"[2-6]\d{12}")
_NAMES_AN_ID = re.compile(r"(?:^|[_.-])(?i:ids?)$|[a-z](?:Id|ID)s?$")
_CARD = Redacted(marks.redaction("card"), ("card",))


def redact(
    records: Iterable[Any],
    fields: params.Fields = EVERY_STRING,
    kinds: str | Iterable[str] | None = None,
    patterns: str | Iterable[str] | Mapping[str, str] | None = None,
) -> Records:
    """Replaces secrets with `[redacted:KIND]`, in the values and keys under `fields`.

    `kinds` chooses among api_key, card, email, jwt and private_key; the default is all.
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
    values = records if whole else [lookup(record, field) for record in records]
    # Reading JSON is many times faster than walking the values, and most hold no secret.
    serialized = list(map(dump, values))
    suspects = list(redactor.hinted(serialized)) if redactor.has_hints else range(len(values))
    if not suspects:
        return
    found = redactor.redact(strings_in([values[index] for index in suspects], keys=True))
    finds_cards = "card" in redactor.kinds

    def change(text: str, place: Place) -> str:
        result = found.get(text)
        if finds_cards and _is_long_number(text):  # alone in a field, its key says what it is
            if cards.is_card(text.encode(), _label(_key_of(place, field))):
                result = _CARD
            elif result and result.text == _CARD.text:
                result = Redactor((), redactor.patterns).redact([text]).get(text)
        if result is None:
            return text
        named = _without_secrets(place, found) if whole else field
        for kind in result.kinds:
            tally[kind, named] += 1
        return result.text

    def clean(value: Any, has_numbers: bool) -> Any:
        return replace_strings(_spell_cards(value, field) if has_numbers else value, change, True)

    for index in suspects:
        has_numbers = finds_cards and bool(_LONG_INTEGER.search(serialized[index]))
        if whole and (found or has_numbers):
            records[index] = clean(records[index], has_numbers)
        elif found or has_numbers:
            records[index] = rewrite(records[index], field, partial(clean, has_numbers=has_numbers))


def _is_long_number(text: str) -> bool:
    return cards.SHORTEST <= len(text) <= cards.LONGEST and text.isascii() and text.isdigit()


def _key_of(place: Place, field: str) -> Any:
    return next((step[1] for step in reversed(place) if isinstance(step, tuple)), field)


def _label(key: Any) -> bytes:
    return key[-64:].encode(errors="replace") if isinstance(key, str) else b""


def _spell_cards(value: Any, key: Any) -> Any:
    """`value` with each integer that is a card number as a string, so that it is redacted."""
    if isinstance(value, int) or (isinstance(value, Decimal) and str(value).isdigit()):
        if not 0 < value < 10**cards.LONGEST or not cards.is_card(b"%d" % value, _label(key)):
            return value
        return value if isinstance(key, str) and _NAMES_AN_ID.search(key) else str(int(value))
    if isinstance(value, (*SEQUENCES, set, frozenset)):
        items = [_spell_cards(item, key) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return set(items) if isinstance(value, set | frozenset) else items
    if (fields := None if type(value) is str else as_dict(value)) is None:
        return value
    spelled = {_spell_cards(name, key): _spell_cards(item, name) for name, item in fields.items()}
    return value if all(spelled.get(k, fields) is item for k, item in fields.items()) else spelled


def _without_secrets(place: Place, found: Mapping[str, Redacted]) -> Place:
    """The keys on the way to a finding, less any that was itself redacted."""
    keys = (step for step in place if isinstance(step, tuple))
    return tuple((index, None if key in found else key) for index, key in keys)


def _report(tally: Counter[tuple[str, str | Place]]) -> list[dict[str, Any]]:
    counts: Counter[tuple[str, str]] = Counter()
    for (kind, place), count in tally.items():
        field = place if isinstance(place, str) else place_name(place)
        has_room = (kind, field) in counts or len(counts) < MOST_REPORTED
        counts[kind, field if has_room else EVERY_STRING] += count
    return [{"kind": kind, "field": field, "count": n} for (kind, field), n in counts.items()]


def _kinds(value: Any) -> tuple[str, ...]:
    chosen = DETECTORS if value is None else params.members(value)
    return tuple(sorted(map(params.choice(*DETECTORS), chosen)))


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
    version=_version,
    scrubber=_scrubber,
)
