"""What every screen does about the strings that hit: it reports, and drops, flags or masks."""

from collections.abc import Container, Iterable, Mapping
from functools import partial
from itertools import compress
from typing import Literal

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.run import ALLOWED, Hit
from sieveline.records.fields import EVERY_STRING, rewrite
from sieveline.records.intake import Record, Records
from sieveline.records.strings import Place, replace_strings
from sieveline.stages.places import place_name
from sieveline.stages.screen.exceptions import Exceptions
from sieveline.stages.screen.passages import Passage, find_passages, line_ranges, masked
from sieveline.stages.screen.search import HitString, Scan, find_offenders

Action = Literal["drop", "flag", "mask"]
check_action = params.choice("drop", "flag", "mask")

PassagesByText = Mapping[str, list[Passage]]


def screening(
    scan: Scan, fields: tuple[str, ...], action: str, into: str, exceptions: Exceptions
) -> Apply:
    needs_passages = action == "mask" or any(exceptions)

    def apply(records: Records, account: Account | None) -> Records:
        offenders = find_offenders(scan, records, fields)
        if account:
            account.expect(records, fields)
        if not offenders and action != "flag":
            return list(records)
        passages: PassagesByText = {}
        # A notice only counts the records that were dropped.
        needs_hits = account is not None and (account.is_heard or action != "drop")
        if needs_hits or needs_passages:
            texts = {offender.text for offender in offenders}
            passages = {text: find_passages(text, scan, exceptions) for text in texts}
            if account:
                account.hits += _hits(records, offenders, passages, action)
            allowed = {text for text in texts if all(found.allowed for found in passages[text])}
            offenders = {offender for offender in offenders if offender.text not in allowed}
        if action == "mask":
            return _mask(records, offenders, passages, account)
        hit = {offender.record for offender in offenders}
        if action == "flag":
            return _flag(records, hit, into, account)
        return _drop(records, hit, account)

    return apply


def _drop(records: Records, hit: set[int], account: Account | None) -> Records:
    clean = [True] * len(records)
    for index in hit:
        clean[index] = False
    if account:
        account.keep(clean, "quarantined")
    return list(compress(records, clean))


def _flag(records: Records, hit: set[int], into: str, account: Account | None) -> Records:
    if account:
        account.rewritten = True
        account.changed("flagged", sorted(hit))
    return [
        {**record, into: index in hit or record.get(into) is True}
        for index, record in enumerate(records)
    ]


def _mask(
    records: Records, offenders: set[HitString], passages: PassagesByText, account: Account | None
) -> Records:
    replacements = {
        text: masked(text, [(found.start, found.end) for found in several if not found.allowed])
        for text, several in passages.items()
    }

    def replace(text: str, _: Place) -> str:
        return replacements.get(text, text)

    output = list(records)
    for index, field in sorted({(offender.record, offender.field) for offender in offenders}):
        if field == EVERY_STRING:
            output[index] = replace_strings(output[index], replace, keys=True)
        else:
            output[index] = rewrite(output[index], field, partial(replace_strings, change=replace))
    if account:
        account.changed("masked", sorted({offender.record for offender in offenders}))
    return output


def _hits(
    records: Records, offenders: Iterable[HitString], passages: PassagesByText, action: str
) -> list[Hit]:
    lines = {text: list(line_ranges(text, several)) for text, several in passages.items()}
    names: dict[int, dict[str, set[str]]] = {}
    hits = set()
    for index, field, text in offenders:
        fields: Iterable[str] = (field,)
        if field == EVERY_STRING:
            if index not in names:
                names[index] = _place_names(records[index], passages)
            fields = names[index][text]
        for found, at in zip(passages[text], lines[text], strict=True):
            done = ALLOWED if found.allowed else action
            hits |= {Hit(index, found.rule, f, done, at, found.digest, found.text) for f in fields}
    return sorted(hits)


def _place_names(record: Record, texts: Container[str]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}

    def note(text: str, place: Place) -> str:
        if text in texts:
            # A key that only this screen's own rules catch is given by its position too.
            steps = [(s[0], None) if isinstance(s, tuple) and s[1] in texts else s for s in place]
            names.setdefault(text, set()).add(place_name(tuple(steps)))
        return text

    replace_strings(record, note, keys=True)
    return names
