"""Runs one whole tool result through a rule."""

from collections.abc import Mapping
from functools import partial
from itertools import repeat
from operator import contains
from typing import Any

from sieveline.engine.account import Account
from sieveline.engine.recorder import Ready, Recorder
from sieveline.engine.runner import prepare
from sieveline.errors import InputError
from sieveline.policy.delivery import Delivery
from sieveline.policy.envelope import bare_records, lists_in, split, what_it_has
from sieveline.policy.guards import guard
from sieveline.policy.result import NOTICE_KEY, Layout, Shaped
from sieveline.policy.rule import Rule
from sieveline.records.intake import Records
from sieveline.records.strings import Place
from sieveline.stages.places import place_name
from sieveline.tokens.json_text import as_dict

_MOST_NAMES = 50


def shape_records(
    rule: Rule, result: Any, arguments: Mapping[str, Any], recorder: Recorder, layout: Layout
) -> Shaped:
    stages = list(prepare(recorder, rule.pipeline, arguments))
    name = partial(_safe_name, recorder)
    left_out: list[Place]
    if rule.records is None:
        records, shell, left_out = bare_records(result), None, []
    else:
        records, shell, left_out = split(result, rule.records, rule.keep, name)
    recorder.admit(records, ... if records is result else result)
    delivery = Delivery(len(records), recorder.steps, layout, name)

    def clean_envelope(records: Records, account: Account | None) -> Records:
        assert account is not None
        if shell is not None:
            delivery.shell = guard(shell, rule.pipeline.stages, account, None)
            delivery.outside.quarantined = len(
                {h.field for h in account.hits if h.action != "flag"}
            )
            delivery.outside.left_out = names = list(map(name, left_out))
            account.details.update(records=rule.records, keep=list(rule.keep))
            account.details.update(left_out=names[:_MOST_NAMES], left_out_count=len(names))
        if has_notices:
            account.rewritten = True
            return [without_notice(record) for record in records]
        return list(records)

    has_notices = any(map(contains, records, repeat(NOTICE_KEY)))
    budget, fit = rule.budget_index(), None
    if budget is not None:
        stage = rule.pipeline.stages[budget]
        assert stage.definition is not None
        values = stage.values(arguments)
        fit = stages[budget] = Ready(stage.name, partial(delivery.fit, stage.definition, values))
    if shell is not None or has_notices:
        stages.insert(0, Ready("envelope", clean_envelope))
    for ready in stages:
        records = recorder.step(ready, records)
    final = delivery.fitted if fit and stages[-1] is fit else None
    final = final or delivery.compose(records)
    if fit and stages[-1] is not fit and final.tokens > values["max_tokens"]:
        recorder.step(fit, records)  # a stage after the budget made the result larger
        final = delivery.fitted or final
    _refuse_mistaken_envelope(rule, result, final.records, name)
    recorder.deliver(final.shaped.value, final.tokens)
    return final.shaped


def without_notice(value: Any) -> Any:
    """A tool must not be able to speak as the notice does."""
    if type(value) is dict and NOTICE_KEY in value:
        return {key: item for key, item in value.items() if key != NOTICE_KEY}
    return value


def _safe_name(recorder: Recorder, place: Place) -> str:
    name = place_name(place)
    for scrub in recorder.scrubbers:
        [name] = scrub([name])
    return name


def _refuse_mistaken_envelope(rule: Rule, result: Any, records: Records, name: Any) -> None:
    """`{"items": [...]}` taken as one record would come out of `select` as `[{}]`."""
    if rule.records is None and records == [{}] and any(lists_in(as_dict(result) or {})):
        raise InputError(
            "the result is one object with none of the selected fields. If it is an envelope, "
            f"give the rule a records path; {what_it_has(result, name)}"
        )
