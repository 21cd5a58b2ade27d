"""For a bare list, which has no place for a notice: a model would read `[]` as "no results"."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sieveline.engine.account import Account, Apply
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.pipeline import Pipeline
from sieveline.engine.roles import Role
from sieveline.engine.run import OVER_BUDGET
from sieveline.engine.stage import Stage
from sieveline.records.intake import Records
from sieveline.records.results import as_sent
from sieveline.shaping.draft import Budget
from sieveline.shaping.shrink import Shrinker
from sieveline.stages.budget import RECORD_OVERHEAD, note_budget, price


class NeverEmptied:
    """A pipeline whose budgets cut the first record to fit, where they would leave none."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.info = pipeline.info
        self.id_field = pipeline.id_field
        self.nested_policies = pipeline.nested_policies
        self.argument_names = pipeline.argument_names
        self._budgets = [(i, s) for i, s in enumerate(pipeline.stages) if Role.BUDGET in s.role]

    def compile(self, arguments: Mapping[str, Any]) -> Sequence[CompiledStage]:
        stages = list(self._pipeline.compile(arguments))
        for index, budget in self._budgets:
            apply = partial(_keeping_one, stages[index].apply, budget, arguments)
            stages[index] = stages[index]._replace(apply=apply)
        return stages


def _keeping_one(
    apply: Apply,
    stage: Stage,
    arguments: Mapping[str, Any],
    records: Records,
    account: Account | None,
) -> Records:
    output = apply(records, account)
    if output or not records:
        return output
    budget = Budget.of(stage, arguments)
    first = as_sent(records[0])
    room = budget.max_tokens - RECORD_OVERHEAD
    while room > 0:
        cut, _ = Shrinker(budget.count, budget.query, quotes_text=True).cut(first, room, (0,))
        spent = price(cut, budget.count)
        if cut and spent <= budget.max_tokens:
            if account:
                account.adopt(Account())
                account.arrange(range(1), len(records), OVER_BUDGET)
                account.changed("trimmed", [0])
                note_budget(account, budget.max_tokens, spent, emptied=False)
            return [cut]
        room -= max(spent - budget.max_tokens, 1) if cut else room
    return output
