"""Applies a rule's stages, with its last budget covering all that is sent."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sieveline.engine.account import Account, TextCut
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.recorder import Recorder
from sieveline.engine.run import OVER_BUDGET
from sieveline.records.intake import Record, Records
from sieveline.results.model import Codec, Encoded
from sieveline.shaping.compose import Composer, Offer, Replaced
from sieveline.shaping.draft import Budget, Draft, within
from sieveline.shaping.envelope import Envelope
from sieveline.shaping.fit import Fitted, fit
from sieveline.shaping.notice import fields_left_out
from sieveline.shaping.outside import GuardedFrame
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.shrink import Omission, Shrinker
from sieveline.stages.budget import note_budget
from sieveline.stages.places import place_name
from sieveline.stages.trim_lines import note_line_ranges
from sieveline.tokens.counting import active_tokenizer

_SMALLEST_PAGE = 48  # tokens; in fewer, the offer of a page leaves no room for the page
_NOTICE_AND_FRAME = 120  # tokens


class Plan(NamedTuple):
    stages: Sequence[CompiledStage]
    budgets: Mapping[int, Budget]  # by the index of their stage

    @classmethod
    def of(cls, rule: Rule, stages: Sequence[CompiledStage], call: Call) -> "Plan":
        bound = rule.pipeline.stages
        return cls(stages, {i: Budget.of(bound[i], call.arguments) for i in rule.budget_indexes})

    def from_first_budget(self) -> "Plan":
        first = min(self.budgets)
        return Plan(self.stages[first:], {i - first: found for i, found in self.budgets.items()})


class FinalResult(NamedTuple):
    sent: Encoded
    over_budget: dict[int, Record]  # by position, as they came to the first budget
    omissions: Sequence[Omission] = ()  # those that later pages may show
    replaced: Replaced = Replaced()  # before the first budget


def apply_stages(
    plan: Plan,
    rule: Rule,
    codec: Codec,
    outside: GuardedFrame,
    recorder: Recorder,
    offer: Offer | None,
) -> FinalResult:
    stages, budgets = plan
    first, last = min(budgets, default=len(stages)), max(budgets, default=None)
    if offer:
        offer = _as_it_can_be_kept(offer, plan)

    def composer() -> Composer:
        return Composer(rule, codec, outside, recorder.steps, offer)

    records = outside.envelope.records
    for stage in stages[:first]:
        records = recorder.step(stage, records)
    steps_before_budget = len(recorder.steps)
    draft = at_budget = Draft(outside.envelope.frame, records, recorder.positions)
    fitted = None
    for index, stage in enumerate(stages[first:], first):
        fitted = None
        if index == last:
            fitted = _fit_step(recorder, stage, draft, budgets[index], composer())
            draft = fitted.draft
        elif index in budgets:
            draft = _early_budget_step(recorder, plan, index, draft, outside.envelope)
        else:
            records = recorder.step(stage, draft.records)
            draft = draft.after_step(records, recorder.positions)
    tokens = None
    if fitted is None:
        sent = composer().compose(draft)
        if last is not None:
            tokens = sent.tokens(budgets[last].count)
            if tokens > budgets[last].max_tokens:  # a stage after the budget made it larger
                fitted = _fit_step(recorder, stages[last], draft, budgets[last], composer())
        elif recorder.listening and sent.is_changed:
            tokens = sent.tokens(active_tokenizer())
    if fitted is not None:
        draft, sent, tokens = fitted
    if sent.is_joined and recorder.listening:
        count = active_tokenizer() if last is None else budgets[last].count
        tokens = count(sent.text)
    recorder.count_after(tokens if sent.is_changed else None)
    if offer is None or offer.handle not in (sent.notice or ""):
        return FinalResult(sent, {})
    replaced = Replaced.by(recorder.steps[:steps_before_budget])
    return FinalResult(sent, _over_budget(at_budget, recorder), offer.omissions(draft), replaced)


def _as_it_can_be_kept(offer: Offer, plan: Plan) -> Offer | None:
    stages, budgets = plan
    if budgets[max(budgets)].max_tokens < _SMALLEST_PAGE:
        return None
    ends_with_budgets = min(budgets) + len(budgets) == len(stages)
    if not ends_with_budgets:
        return offer._replace(has_texts=False)
    return offer


def _early_budget_step(
    recorder: Recorder, plan: Plan, index: int, before: Draft, envelope: Envelope
) -> Draft:
    """A budget before the last covers only the records."""
    budget, draft = plan.budgets[index], before
    left_by_last = plan.budgets[max(plan.budgets)].max_tokens - _NOTICE_AND_FRAME
    shrinker = Shrinker(budget.count, budget.query, quotes_text=True)

    def apply(_: Records, account: Account | None) -> Records:
        nonlocal draft
        draft = within(before, budget, budget.max_tokens, envelope, shrinker)
        if len(draft.omissions) > len(before.omissions) and 0 < left_by_last < budget.max_tokens:
            # A text that was cut twice would have marks with false line numbers.
            draft = within(before, budget, left_by_last, envelope, shrinker)
        _note_cuts(account, before, draft)
        return draft.records

    records = recorder.step(plan.stages[index]._replace(apply=apply), before.records)
    return draft.after_step(records, recorder.positions)


def _fit_step(
    recorder: Recorder, stage: CompiledStage, draft: Draft, budget: Budget, composer: Composer
) -> Fitted:
    outcomes = []

    def apply(records: Records, account: Account | None) -> Records:
        assert account is not None
        fitted = fit(draft, budget, composer)
        outcomes.append(fitted)
        _note_cuts(account, draft, fitted.draft)
        is_emptied = bool(records) and not fitted.draft.records
        note_budget(account, budget.max_tokens, fitted.tokens, is_emptied)
        return fitted.draft.records

    recorder.step(stage._replace(apply=apply), draft.records)
    return outcomes[0]


def _over_budget(at_budget: Draft, recorder: Recorder) -> dict[int, Record]:
    drops = [drop for step in recorder.steps for drop in step.drops if drop.reason == OVER_BUDGET]
    cut = {position for drop in drops for position in drop.positions}
    pairs = zip(at_budget.positions, at_budget.records, strict=True)
    return {position: record for position, record in pairs if position in cut}


def _note_cuts(account: Account | None, before: Draft, after: Draft) -> None:
    assert account is not None
    if after.account:
        account.adopt(after.account)
    omissions = after.omissions[len(before.omissions) :]
    if not omissions:
        return
    index_of = {position: index for index, position in enumerate(before.positions)}
    texts = [
        TextCut(-1 if position is None else index_of[position], rest, excerpt, place_name(place))
        for position, (place, rest, excerpt) in omissions
        if excerpt
    ]
    note_line_ranges(account, texts)
    others = [omission for _, omission in omissions if not omission.excerpt]
    if others:
        account.details["items_cut"] = sum(len(omission.rest) for omission in others)
    if left_out := fields_left_out(others):
        account.details["left_out"] = left_out
