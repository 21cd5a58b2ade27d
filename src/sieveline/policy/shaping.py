"""Runs one whole tool result through a rule."""

from collections.abc import Mapping
from functools import partial
from itertools import repeat
from operator import contains
from typing import Any

from sieveline.engine.account import Account
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.recorder import Recorder
from sieveline.engine.runner import prepare
from sieveline.errors import InputError
from sieveline.policy.cut import Cut
from sieveline.policy.delivery import Attempt, Delivery
from sieveline.policy.envelope import PlaceNamer, bare_records, lists_in, split, what_it_has
from sieveline.policy.extras import Extras
from sieveline.policy.guards import guard, guarded_name
from sieveline.policy.items import Items, wrapped
from sieveline.policy.result import NOTICE_KEY, Layout, Shaped
from sieveline.policy.rule import Rule, has_budget
from sieveline.records.intake import Records
from sieveline.records.strings import Place
from sieveline.tokens.containers import as_dict


def shape_records(
    rule: Rule,
    result: Any,
    arguments: Mapping[str, Any],
    recorder: Recorder,
    layout: Layout,
    extras: Extras | None = None,
    cut: Cut | None = None,
) -> Shaped:
    stages = list(prepare(recorder, rule.pipeline, arguments))
    name = partial(guarded_name, rule.pipeline.stages)
    left_out: list[Place]
    if rule.records is None:
        items, shell, left_out = Items(bare_records(result)), None, []
    else:
        found, shell, left_out = split(result, rule.records, rule.keep, name)
        items = wrapped(found)
    records = items.records
    recorder.admit(records, ... if records is result else result)
    delivery = Delivery(len(records), recorder.steps, layout, name, extras, cut)
    delivery.items = items
    if cut:
        cut.begin(records, rule.pipeline.id_field)
    beside = Account()
    if extras:
        extras.guard(rule.pipeline.stages, beside, None)

    def clean_envelope(records: Records, account: Account | None) -> Records:
        assert account is not None
        account.adopt(beside)
        if shell is not None:
            delivery.shell = guard(shell, rule.pipeline.stages, account, None)
            account.details.update(records=rule.records, keep=list(rule.keep))
        delivery.outside.quarantined = any(hit.action != "flag" for hit in account.hits)
        delivery.outside.leave_out(left_out, name)
        delivery.outside.left_out += extras.left_out if extras else ()
        account.details.update(delivery.outside.left_out_details())
        if has_notices:
            account.rewritten = True
            return list(map(without_notice, records))
        return list(records)

    has_notices = any(map(contains, records, repeat(NOTICE_KEY)))
    if shell is not None or has_notices or beside.hits or (extras and extras.changed):
        records = recorder.step(CompiledStage("envelope", clean_envelope), records)
    final = apply_stages(rule, stages, records, arguments, recorder, delivery)
    if shell is None:
        _refuse_mistaken_envelope(result, final.records, name)
    if isinstance(result, str) or items.are_plain or (extras and extras.is_text):
        _refuse_lost_text(final.records)
    recorder.deliver(final.shaped.value, final.tokens)
    return final.shaped


def apply_stages(
    rule: Rule,
    stages: list[CompiledStage],
    records: Records,
    arguments: Mapping[str, Any],
    recorder: Recorder,
    delivery: Delivery,
) -> Attempt:
    """Runs the rule's `stages`, with its last budget covering all that is delivered."""
    budget, fit = rule.budget_index(), None
    if budget is not None:
        stage = rule.pipeline.stages[budget]
        assert stage.definition is not None
        values = stage.values(arguments)
        fit = stages[budget] = CompiledStage(
            stage.name, partial(delivery.fit, stage.definition, values)
        )
    if cut := delivery.cut:
        first = list(map(has_budget, rule.pipeline.stages)).index(True)
        for ready in () if cut.is_page else stages[:first]:
            records = recorder.step(cut.following(ready), records)
        cut.reach_budget(records)
        stages = stages[first:]
    for ready in stages:
        records = recorder.step(ready, records)
    final = delivery.fitted if fit and stages[-1] is fit else None
    final = final or delivery.compose(records)
    if fit and stages[-1] is not fit and final.tokens > values["max_tokens"]:
        recorder.step(fit, records)  # a stage after the budget made the result larger
        final = delivery.fitted or final
    if cut:
        cut.finish(recorder.steps)
    return final


def without_notice(value: Any) -> Any:
    """A tool must not be able to speak as the notice does."""
    if type(value) is dict and NOTICE_KEY in value:
        return {key: item for key, item in value.items() if key != NOTICE_KEY}
    if type(value) is list and any(type(item) is dict and NOTICE_KEY in item for item in value):
        return list(map(without_notice, value))
    return value


def _refuse_mistaken_envelope(result: Any, records: Records, name: PlaceNamer) -> None:
    """`{"items": [...]}` taken as one record would come out of `select` as `[{}]`."""
    fields = as_dict(result) or {}
    if records and fields.keys().isdisjoint(records[0]) and any(lists_in(fields)):
        raise InputError(
            "the result is one object with none of the selected fields. If it is an envelope, "
            f"give the rule a records path; {what_it_has(result, name)}"
        )


def _refuse_lost_text(records: Records) -> None:
    if records and not any("text" in record or "uri" in record for record in records):
        raise InputError(
            "the result is plain text or a list of plain values, and the rule's select leaves "
            'nothing of it. Add "text" to its fields, or give this tool a rule of its own'
        )
