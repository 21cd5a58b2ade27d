"""Covers what lies outside the records with the rule's gates, screens and redactions."""

from collections.abc import Sequence
from operator import is_
from typing import Any, NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.stage import Stage
from sieveline.records.intake import Records
from sieveline.records.strings import Place
from sieveline.results.model import NOTICE_KEY, OTHER_TEXT, SUMMARY, Parts, ToolResult, with_notice
from sieveline.shaping.envelope import TEXT, Envelope, Slot, holds_slot
from sieveline.shaping.gates import ErrorSweep, FrameFilter
from sieveline.shaping.rule import Call, Rule
from sieveline.stages.places import place_name

_MOST_NAMES = 50


class GuardedFrame(NamedTuple):
    """A result once all but its records is fit to send."""

    envelope: Envelope
    labels: Any
    account: Account
    is_changed: bool


def cover_outside(result: ToolResult, envelope: Envelope, rule: Rule, call: Call) -> GuardedFrame:
    account = Account()
    frame, records, labels = _filtered(result, envelope, rule, call, account)
    account.rewritten = records is not envelope.records
    for index, part in frame.items():
        if type(part) is Slot:
            continue
        if index != envelope.notice_part:
            frame[index] = guarded(part, rule.guards, account)
            continue
        if NOTICE_KEY in part:
            part = with_notice(part, None)
        frame[index] = guarded(part, rule.envelope_guards, account)
    if labels is not None:
        labels = guarded(labels, rule.guards, account)
    sources = _with_guarded_keys(envelope, rule, account)
    is_same = (
        len(frame) == len(envelope.frame)
        and all(map(is_, frame.values(), envelope.frame.values()))
        and records is envelope.records
        and labels is result.labels
        and sources is envelope.sources
    )
    return GuardedFrame(
        envelope._replace(frame=frame, records=records, sources=sources),
        labels,
        account,
        not is_same,
    )


def without_gated(result: ToolResult, rule: Rule, call: Call) -> tuple[ToolResult, list[str]]:
    """An error less the records that a gate would drop, and the names of their places."""
    sweep = ErrorSweep(rule, call, [])
    parts = {index: sweep.clean(part, (index,), None) for index, part in result.parts.items()}
    names = {safe_name(rule, place) for place in sweep.left_out[:_MOST_NAMES]}
    return result._replace(parts=parts), sorted(names)


def guarded(value: Any, guards: Sequence[Stage], account: Account) -> Any:
    """`value` after each guard has covered its keys and strings; itself if none found anything."""
    for guard in guards:
        own = Account()
        record = value if type(value) is dict else {TEXT: value}
        [compiled] = guard.compile({})
        [changed] = compiled.apply([record], own)
        wrapping = "" if record is value else f"{TEXT}."
        for hit in own.hits:
            account.hits.append(hit._replace(position=None, field=hit.field.removeprefix(wrapping)))
        if "redactions" in own.details:
            earlier = account.details.get("redactions", [])
            account.details["redactions"] = earlier + own.details["redactions"]
        if own.changes and type(value) is dict:
            value = changed
        elif own.changes:
            [value] = changed.values()
    return value


def safe_name(rule: Rule, place: Place) -> str:
    """`place_name`, with a key that the rule's own guards would change given by its position."""

    def is_caught(key: Any) -> bool:
        return guarded(key, rule.guards, Account()) is not key

    steps = [step for step in place if isinstance(step, tuple)]
    if not steps:
        return "other data"
    name = place_name(tuple((index, None if is_caught(key) else key) for index, key in steps))
    return name if isinstance(place[-1], tuple) else f"part of {name}"


def _filtered(
    result: ToolResult, envelope: Envelope, rule: Rule, call: Call, account: Account
) -> tuple[Parts, Records, Any]:
    """Under a gate, any text beside the records could repeat one that it drops."""
    if not rule.gates and not rule.projections:
        return dict(envelope.frame), envelope.records, result.labels
    sweep = FrameFilter(rule, call, envelope.records)
    frame: Parts = {}
    kinds: dict[str, None] = {}
    for index, part in envelope.frame.items():
        is_data = index == envelope.notice_part or holds_slot(part)
        if not is_data and (rule.gates or result.kinds.get(index) == SUMMARY):
            kinds[result.kinds.get(index, OTHER_TEXT)] = None
        elif rule.gates:
            frame[index] = sweep.clean(part, (index,), rule.keep)
        else:
            frame[index] = part
    records = sweep.clean_records()
    names = [*(safe_name(rule, place) for place in sweep.left_out[:_MOST_NAMES]), *kinds]
    if names:
        account.details.update(left_out=names, left_out_count=len(sweep.left_out) + len(kinds))
    labels = result.labels
    if rule.gates:
        labels = sweep.clean(labels, (0,), None)
    return frame, records, labels


def _with_guarded_keys(envelope: Envelope, rule: Rule, account: Account) -> Sequence[Any]:
    """The keys of a map by id are in no record, and not in the frame."""
    if envelope.one_list is not None:
        return envelope.sources
    keys = [source.key for source in envelope.sources]
    if not any(keys):
        return envelope.sources
    safe_keys = guarded(keys, rule.guards, account)
    if safe_keys is keys:
        return envelope.sources
    sources = list(envelope.sources)
    for position, key in enumerate(safe_keys):
        if key != keys[position]:
            sources[position] = sources[position]._replace(key=f"{key} {position}")
    return sources
