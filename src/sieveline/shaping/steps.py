"""Applies a rule's stages, with its last budget covering all that is sent."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.recorder import Recorder
from sieveline.engine.run import OVER_BUDGET
from sieveline.records.intake import Record, Records
from sieveline.results.model import Codec, Encoded
from sieveline.shaping.compose import Composer, Offer
from sieveline.shaping.draft import Budget, Draft, Omissions, text_cuts
from sieveline.shaping.envelope import Envelope
from sieveline.shaping.fit import Fitted, fit
from sieveline.shaping.notice import fields_left_out
from sieveline.shaping.outside import Outside
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.shrink import Omission
from sieveline.stages.budget import note_budget
from sieveline.stages.places import place_name
from sieveline.tokens.counting import active_tokenizer

_MOST_AUDITED = 50  # cuts in a step, and line ranges in a cut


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


class Final(NamedTuple):
    sent: Encoded
    over_budget: dict[int, Record]  # by position, as they came to the first budget
    omissions: Sequence[Omission]  # those that later pages may show


def apply_stages(
    plan: Plan, rule: Rule, codec: Codec, outside: Outside, recorder: Recorder, offer: Offer | None
) -> Final:
    stages, budgets = plan
    envelope = outside.envelope
    first, last = min(budgets, default=len(stages)), max(budgets, default=None)
    if offer and len(budgets) < len(stages) - first:
        offer = offer._replace(has_texts=False)

    def composer() -> Composer:
        return Composer(rule, codec, outside, recorder.steps, offer)

    records = envelope.records
    for stage in stages[:first]:
        records = recorder.step(stage, records)
    draft = at_budget = Draft(envelope.frame, records, recorder.positions)
    fitted = None
    for index, stage in enumerate(stages[first:], first):
        if index == last:
            fitted = _fit_step(recorder, stage, draft, budgets[index], composer())
            draft = fitted.draft
        else:
            fitted = None
            draft = _plain_step(recorder, stage, draft, envelope)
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
    recorder.count_after(tokens if sent.is_changed else None)
    if offer is None or offer.handle not in (sent.notice or ""):
        return Final(sent, {}, ())
    return Final(sent, _over_budget(at_budget, recorder), offer.omissions(draft))


def _plain_step(
    recorder: Recorder, stage: CompiledStage, draft: Draft, envelope: Envelope
) -> Draft:
    omissions = list(draft.omissions)

    def apply(records: Records, account: Account | None) -> Records:
        output = stage.apply(records, account)
        if account:
            omissions.extend(text_cuts(account, draft.positions, envelope))
        return output

    records = recorder.step(stage._replace(apply=apply), draft.records)
    return Draft(draft.frame, records, recorder.positions, omissions, 0, None, *draft[-2:])


def _fit_step(
    recorder: Recorder, stage: CompiledStage, draft: Draft, budget: Budget, composer: Composer
) -> Fitted:
    outcomes = []

    def apply(records: Records, account: Account | None) -> Records:
        assert account is not None
        fitted = fit(draft, budget, composer)
        outcomes.append(fitted)
        if fitted.draft.account:
            account.adopt(fitted.draft.account)
        is_emptied = bool(records) and not fitted.draft.records
        note_budget(account, budget.max_tokens, fitted.tokens, is_emptied)
        _note_cuts(account, fitted.draft.omissions[len(draft.omissions) :])
        return fitted.draft.records

    recorder.step(CompiledStage(stage.name, apply), draft.records)
    return outcomes[0]


def _over_budget(at_budget: Draft, recorder: Recorder) -> dict[int, Record]:
    drops = [drop for step in recorder.steps for drop in step.drops if drop.reason == OVER_BUDGET]
    cut = {position for drop in drops for position in drop.positions}
    pairs = zip(at_budget.positions, at_budget.records, strict=True)
    return {position: record for position, record in pairs if position in cut}


def _note_cuts(account: Account, omissions: Omissions) -> None:
    if not omissions:
        return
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
