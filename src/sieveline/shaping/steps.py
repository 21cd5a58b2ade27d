"""Applies a rule's stages, with its last budget covering all that is sent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.pipeline import Pipeline
from sieveline.engine.recorder import Recorder
from sieveline.engine.roles import Role
from sieveline.engine.run import OVER_BUDGET
from sieveline.records.intake import Record, Records
from sieveline.results.model import Codec, Encoded
from sieveline.shaping.compose import Composer, Offer
from sieveline.shaping.fit import Budget, Draft, Fitted, fit, text_cuts
from sieveline.shaping.notice import fields_left_out
from sieveline.shaping.outside import Outside
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.shrink import Omission
from sieveline.stages.budget import note_budget
from sieveline.stages.places import place_name
from sieveline.tokens.counting import active_tokenizer

_MOST_AUDITED = 50  # cuts in a step, and line ranges in a cut


class PlannedStage(NamedTuple):
    compiled: CompiledStage
    budget: Budget | None


class Final(NamedTuple):
    sent: Encoded
    over_budget: dict[int, Record]  # by position, as they came to the first budget
    omissions: Sequence[Omission]  # those that later pages may show


def planned(
    pipeline: Pipeline, compiled: Sequence[CompiledStage], call: Call
) -> list[PlannedStage]:
    return [
        PlannedStage(own, Budget.of(found, call.arguments) if Role.BUDGET in found.role else None)
        for found, own in zip(pipeline.stages, compiled, strict=True)
    ]


def apply_stages(
    stages: Sequence[PlannedStage],
    rule: Rule,
    codec: Codec,
    outside: Outside,
    recorder: Recorder,
    offer: Offer | None,
) -> Final:
    envelope = outside.envelope
    budgets = [found for found in stages if found.budget]
    first_budget = stages.index(budgets[0]) if budgets else len(stages)
    if offer and len(budgets) < len(stages) - first_budget:
        offer = offer._replace(has_texts=False)
    draft = Draft(envelope.frame, envelope.records, recorder.positions, Account())
    fitted: Fitted | None = None

    def composer() -> Composer:
        return Composer(rule, codec, outside, recorder.steps, recorder.positions, offer)

    def step(found: PlannedStage, is_last_budget: bool) -> None:
        def apply(records: Records, account: Account | None) -> Records:
            nonlocal draft, fitted
            assert account is not None and found.budget is not None
            if not is_last_budget:
                output = found.compiled.apply(records, account)
                cuts = text_cuts(account, draft.positions, envelope)
                draft = draft._replace(omissions=[*draft.omissions, *cuts])
                return output
            fitted = fit(draft, envelope, codec.result, found.budget, composer().compose)
            account.adopt(fitted.draft.account)
            _note_fit(account, fitted, found.budget, draft)
            draft = fitted.draft
            return draft.records

        nonlocal draft, fitted
        fitted = None
        compiled = found.compiled._replace(apply=apply) if found.budget else found.compiled
        records = recorder.step(compiled, draft.records)
        draft = draft._replace(records=records, positions=recorder.positions, account=Account())

    for found in stages[:first_budget]:
        step(found, False)
    at_budget = draft
    for found in stages[first_budget:]:
        step(found, found is budgets[-1])
    tokens = None
    if fitted is None:
        sent = composer().compose(draft)
        budget = budgets[-1].budget if budgets else None
        if budget or (recorder.listening and sent.is_changed):
            tokens = sent.tokens(budget.count if budget else active_tokenizer())
        if budget and tokens and tokens > budget.max_tokens:
            step(budgets[-1], True)  # a stage after the budget made the result larger
    if fitted is not None:
        sent, tokens = fitted.sent, fitted.tokens
    recorder.count_after(tokens if sent.is_changed else None)
    return _final(sent, at_budget, draft, recorder, offer)


def _final(
    sent: Encoded, at_budget: Draft, draft: Draft, recorder: Recorder, offer: Offer | None
) -> Final:
    if offer is None or offer.handle not in (sent.notice or ""):
        return Final(sent, {}, ())
    drops = [drop for step in recorder.steps for drop in step.drops if drop.reason == OVER_BUDGET]
    cut = {position for drop in drops for position in drop.positions}
    pairs = zip(at_budget.positions, at_budget.records, strict=True)
    over_budget = {position: record for position, record in pairs if position in cut}
    shown = {None, *draft.positions} if offer.has_texts else {None}
    return Final(sent, over_budget, [found for at, found in draft.omissions if at in shown])


def _note_fit(account: Account, fitted: Fitted, budget: Budget, before: Draft) -> None:
    is_emptied = bool(before.records) and not fitted.draft.records
    note_budget(account, budget.max_tokens, fitted.tokens, is_emptied)
    omissions = fitted.draft.omissions[len(before.omissions) :]
    if omissions:
        account.details["cuts"] = [_audited(*found) for found in omissions[:_MOST_AUDITED]]
    left_out = fields_left_out(omission for _, omission in omissions)
    if left_out:
        account.details["left_out"] = left_out


def _audited(position: int | None, omission: Omission) -> dict[str, Any]:
    facts: dict[str, Any] = {"position": position, "field": place_name(omission.place)}
    excerpt = omission.excerpt
    if excerpt is None:
        return {**facts, "items": len(omission.rest)}
    return {
        **facts,
        "lines": excerpt.total_lines,
        "kept": [list(lines) for lines in excerpt.kept_lines[:_MOST_AUDITED]],
        "cut": [list(lines) for lines in excerpt.cut_lines[:_MOST_AUDITED]],
    }
