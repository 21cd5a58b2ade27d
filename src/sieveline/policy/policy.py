"""`Policy`: rules that say how each tool's results are shaped."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from sieveline.engine.off_loop import off_loop
from sieveline.engine.recorder import Recorder
from sieveline.errors import InputError, PolicyError
from sieveline.policy.cut import Cut
from sieveline.policy.extras import Extras
from sieveline.policy.file import Settings, parse_policy, read_policy
from sieveline.policy.result import Layout, Shaped, separate_blocks
from sieveline.policy.rule import Rule
from sieveline.policy.shaping import shape_records
from sieveline.policy.whole import Whole, error_budget, guards_for
from sieveline.records.results import as_sent
from sieveline.tokens.counting import scoped


class Policy:
    """A loaded policy file. It can be shared between threads and tasks."""

    def __init__(self, settings: Settings) -> None:
        self.name = settings.name
        self.mode = settings.mode
        self.unmatched = settings.unmatched
        self.tokenizer = settings.tokenizer
        self.page_tool = settings.page_tool
        self.rules: Sequence[Rule] = settings.rules
        self.fallback = settings.fallback  # stands for the tools that no rule matches

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a TOML policy file. It runs no code, and an unknown key is an error."""
        return cls(read_policy(path))

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """The same as `load`, from a policy file's content as Python data."""
        return cls(parse_policy(document))

    def rule_for(self, tool: str | None) -> Rule | None:
        """The first rule that matches. Only a policy of one rule can do without the name."""
        if tool is not None:
            return next((rule for rule in self.rules if rule.matches(tool)), None)
        if len(self.rules) > 1:
            patterns = ", ".join(rule.match for rule in self.rules)
            raise PolicyError(f"the policy has several rules ({patterns}), so name the tool")
        return self.rules[0] if self.rules else None

    def shape(
        self,
        result: Any,
        tool: str | None = None,
        arguments: Mapping[str, Any] | None = None,
        *,
        is_error: bool = False,
        layout: Layout = separate_blocks,
        extras: Extras | None = None,
        cut: Cut | None = None,
    ) -> Shaped:
        """Shapes one tool result. `arguments` are those of the call, for `arg` placeholders.

        `extras` and `cut` are for integrations, whose results have other parts and next pages.
        """
        matched = self.rule_for(tool)
        rule = matched or self.fallback
        enforced = self.mode == "enforce"
        if isinstance(result, Iterator):
            result = list(result)
        with scoped(tokenizer=self.tokenizer):
            recorder = Recorder(
                rule.info, tool=tool, id_field=rule.pipeline.id_field, enforced=enforced
            )
            recorder.source = extras and extras.source
            try:
                with recorder:
                    value = as_sent(result)
                    if matched and not is_error:
                        shaped = shape_records(
                            rule, value, arguments or {}, recorder, layout, extras, cut
                        )
                    else:
                        whole = Whole(value, recorder, layout, is_error, extras)
                        shaped = self._shape_whole(whole, rule, arguments or {}, is_error)
            except (InputError, PolicyError):
                if enforced:
                    raise
            if not enforced:
                shaped = Shaped(result, layout(result, None), None, is_error, untouched=True)
        return shaped._replace(run_id=recorder.id, fingerprint=rule.fingerprint)

    async def ashape(
        self,
        result: Any,
        tool: str | None = None,
        arguments: Mapping[str, Any] | None = None,
        *,
        is_error: bool = False,
        layout: Layout = separate_blocks,
    ) -> Shaped:
        """`shape`, without holding up the event loop while the audit log is synced."""
        return await off_loop(self.shape, result, tool, arguments, is_error=is_error, layout=layout)

    def _shape_whole(
        self, whole: Whole, rule: Rule, arguments: Mapping[str, Any], is_error: bool
    ) -> Shaped:
        action = self.unmatched if rule is self.fallback else "screen"
        if action == "block":
            whole.block()
        elif action == "screen":
            whole.guard(guards_for(rule))
            if is_error:
                whole.cap(*error_budget(rule, arguments))
        return whole.deliver()
