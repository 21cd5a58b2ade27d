"""Masks what a server says about itself, and any other text that must not be cut or redacted."""

import hashlib
from collections.abc import Mapping
from typing import Any

from sieveline.engine.account import Account
from sieveline.engine.pipeline import Pipeline
from sieveline.engine.placeholders import bindings
from sieveline.engine.recorder import Recorder
from sieveline.engine.roles import Role
from sieveline.engine.runner import prepare
from sieveline.policy.policy import Policy
from sieveline.recent import Recent
from sieveline.records.intake import Records
from sieveline.shaping.rule import Call
from sieveline.shaping.shape import record_step
from sieveline.tokens.counting import scoped
from sieveline.tokens.json_text import dump

DETAILS_STEP = "definitions"

_MOST_RULES = 1000
_MOST_LISTINGS = 1000


class Masker:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._screens: Recent[Pipeline] = Recent(_MOST_RULES)
        self._recorded: Recent[Records] = Recent(_MOST_LISTINGS)  # empty if nothing was masked

    def screens_for(self, tool: str | None) -> Pipeline:
        """The screens of the tool's rule, set to mask; the built-in one if the rule has none."""
        rule = self._policy.settings.rule_or_fallback(tool)
        screens = self._screens.get(rule.fingerprint)
        if screens is None:
            stages = rule.for_any_result({}, is_error=False).stages_for(Role.SCREEN)
            screens = Pipeline([] if rule.action == "pass" else stages, self._policy.name, "name")
            self._screens.put(rule.fingerprint, screens)
        return screens

    def masked(
        self,
        records: Records,
        call: Call,
        screens: Pipeline | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> Records:
        """One run. Whatever needs no mask is the same object."""
        settings = self._policy.settings
        screens = screens or self.screens_for(call.tool)
        enforced = settings.mode == "enforce"
        recorder = Recorder(screens.info, tool=call.tool, id_field="name", enforced=enforced)
        with scoped(tokenizer=settings.tokenizer), recorder:
            stages = prepare(recorder, screens, {})
            recorder.receive(records)
            recorder.admit(records)
            if details:
                account = Account()
                account.details.update(details)
                record_step(recorder, DETAILS_STEP, account, records)
            masked = records
            for stage in stages:
                masked = recorder.step(stage, masked)
            sent = masked if enforced and masked != records else records
            recorder.deliver(sent)
        return sent

    def masked_once(
        self,
        records: Records,
        call: Call,
        screens: Pipeline | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> Records:
        """`masked`, for a listing. A client that lists at every turn makes only one run."""
        screens = screens or self.screens_for(call.tool)
        digest = hashlib.sha256(dump([records, details, dict(bindings.get())])).digest()
        key = call.client, call.tool, screens.fingerprint, self._policy.mode, digest
        earlier = self._recorded.get(key)
        if earlier is not None:
            return earlier or records
        sent = self.masked(records, call, screens, details)
        self._recorded.put(key, [] if sent is records else sent)
        return sent
