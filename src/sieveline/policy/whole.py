"""Results that are not lists of records: errors, and those of tools that no rule matches."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sieveline.engine.account import Account
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.recorder import Recorder
from sieveline.engine.stage import Stage, stage
from sieveline.policy.extras import Extras
from sieveline.policy.guards import guard
from sieveline.policy.result import Layout, Shaped, cost_of
from sieveline.policy.rule import Rule
from sieveline.policy.shaping import without_notice
from sieveline.records.intake import Records
from sieveline.records.strings import replace_strings
from sieveline.stages.budget import note_budget
from sieveline.stages.clipping import clipper
from sieveline.stages.quarantine import QUARANTINE, quarantine
from sieveline.stages.redact import REDACT
from sieveline.tokens.counting import Tokenizer, active_tokenizer, serialize

ERROR_BUDGET = 1000
BLOCKED = "This tool's result was withheld, because no rule of the policy covers the tool."

_SHORTEST_CLIP = 8


class Whole:
    """Carries a result through steps as the run's only record."""

    def __init__(
        self, result: Any, recorder: Recorder, layout: Layout, is_error: bool, extras: Extras | None
    ) -> None:
        self._extras = extras or Extras()
        self._result = result
        self._recorder = recorder
        self._layout = layout
        self._is_error = is_error
        self._records: Records = [{"result": result}]
        recorder.admit(self._records, result)

    def guard(self, stages: list[Stage]) -> None:
        for guarding in stages:
            self._recorder.scrubbers += [r.scrub for r in guarding.compile({}) if r.scrub]
        for guarding in stages:
            self._step(guarding.name, partial(self._guarded, guarding))

    def _guarded(self, guarding: Stage, value: Any, account: Account) -> Any:
        self._extras.guard([guarding], account, 0)
        return guard(without_notice(value), [guarding], account, 0)

    def cap(self, budget: int, tokenizer: Tokenizer) -> None:
        def apply(value: Any, account: Account) -> Any:
            parts = self._extras.cost(tokenizer)
            if parts:
                own = sum(map(tokenizer, self._layout(value, None))) - parts
                self._extras.fit(max(budget - own, budget // 4), tokenizer)
            capped = _capped(value, budget, tokenizer, self._layout)
            is_whole = capped is value and parts == self._extras.cost(tokenizer)
            account.changed("clipped", [] if is_whole else [0])
            note_budget(account, budget, _price(capped, tokenizer, self._layout), emptied=False)
            return capped

        self._step("error_cap", apply)

    def block(self) -> None:
        def apply(records: Records, account: Account | None) -> Records:
            assert account is not None
            account.keep([False], "blocked")
            return []

        self._records = self._recorder.step(CompiledStage("unmatched", apply), self._records)

    def deliver(self) -> Shaped:
        value = self._records[0]["result"] if self._records else BLOCKED
        blocks = self._layout(value, None) if self._records else [BLOCKED]
        untouched = bool(self._records) and value is self._result and not self._extras.changed
        if untouched:
            self._recorder.deliver_untouched()
        elif self._recorder.listening:
            self._recorder.deliver(value, cost_of(blocks, active_tokenizer()))
        if not self._records:
            return Shaped(value, blocks, BLOCKED, is_error=True)
        return Shaped(value, blocks, None, self._is_error, untouched)

    def _step(self, name: str, change: Callable[[Any, Account], Any]) -> None:
        def apply(records: Records, account: Account | None) -> Records:
            assert account is not None
            value = change(records[0]["result"], account)
            account.rewritten = value is not records[0]["result"]
            return [{"result": value}]

        self._records = self._recorder.step(CompiledStage(name, apply), self._records)


def guards_for(rule: Rule) -> list[Stage]:
    """The rule's `quarantine` and `redact`. An error is screened even if records are not."""
    stages = [
        s for s in rule.pipeline.stages if s.definition is QUARANTINE or s.definition is REDACT
    ]
    screens = any(found.definition is QUARANTINE for found in stages)
    return stages if screens else [stage(quarantine, fields="*"), *stages]


def error_budget(rule: Rule, arguments: Mapping[str, Any]) -> tuple[int, Tokenizer]:
    index = rule.budget_index()
    try:
        values = {} if index is None else rule.pipeline.stages[index].values(arguments)
    except ValueError:  # the bad or missing argument may be the very thing the error is about
        values = {}
    return values.get("max_tokens", ERROR_BUDGET), values.get("tokenizer") or active_tokenizer()


def _capped(value: Any, budget: int, tokenizer: Tokenizer, layout: Layout) -> Any:
    """`value` with its strings cut until it fits; as cut text if its shape cannot fit."""
    capped, cap = value, budget
    while _price(capped, tokenizer, layout) > budget and cap >= 0:
        if cap < _SHORTEST_CLIP and not isinstance(value, str):
            return _capped(serialize(value), budget, tokenizer, layout)
        clip = clipper(cap, tokenizer)
        capped = replace_strings(value, lambda text, _: clip(text))  # noqa: B023
        cap = cap * 3 // 4 if cap else -1
    return capped


def _price(value: Any, tokenizer: Tokenizer, layout: Layout) -> int:
    return cost_of(layout(value, None), tokenizer)
