"""`Policy`: rules that say how each tool's results are shaped."""

import os
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

from sieveline.engine import listeners
from sieveline.engine.off_loop import off_loop
from sieveline.errors import PolicyError
from sieveline.policy.file import (
    DEFAULT_BUDGET,
    DEFAULT_PAGE_TOOL,
    Settings,
    default_settings,
    parse_policy,
    read_policy,
)
from sieveline.policy.watching import WatchedFile
from sieveline.records.results import as_sent
from sieveline.results.model import Codec, Encoded
from sieveline.results.python import PythonValue
from sieveline.shaping.marks import HOLDS_MARK, HOLDS_PART, SentMarks, record_refusal
from sieveline.shaping.paging import Pager, new_handle
from sieveline.shaping.partial_copies import PartialCopies, short_arguments
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.shape import Outcome, Request, shape
from sieveline.tokens.counting import Tokenizer, scoped

FilePath = str | os.PathLike[str]


class Shaped(NamedTuple):
    """What a policy made of one tool result."""

    value: Any  # in the form that the result came in
    blocks: Sequence[str]  # the text to send to the model, exactly as it was priced
    notice: str | None = None  # what was withheld, in words; `blocks` has it already
    is_error: bool = False
    untouched: bool = False  # `blocks` is the tool's result as it came
    run_id: str = ""
    fingerprint: str = ""

    @property
    def text(self) -> str:
        return "\n".join(self.blocks)


class Policy:
    """A loaded policy. It can be shared between threads and tasks."""

    def __init__(self, settings: Settings | WatchedFile, shadow: "Policy | None" = None) -> None:
        self._source = settings
        self.shadow = shadow
        self._pager = Pager()
        self._marks = SentMarks()
        self._copies = PartialCopies()

    @classmethod
    def load(cls, path: FilePath, *, watch: bool = False, shadow: "Shadow" = None) -> Self:
        """Reads a TOML policy file. It runs no code, and an unknown key is an error.

        With `watch`, a changed file is loaded at the next call. A `shadow` policy, or its file,
        is recorded beside this one, and changes nothing.
        """
        return cls(WatchedFile(path) if watch else read_policy(path), _loaded(shadow, watch))

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], *, shadow: "Shadow" = None) -> Self:
        """The same as `load`, from a policy file's content as Python data."""
        return cls(parse_policy(document), _loaded(shadow))

    @classmethod
    def default(
        cls, max_tokens: int = DEFAULT_BUDGET, *, paging: bool = True, shadow: "Shadow" = None
    ) -> Self:
        """For any result: masks hits, redacts credentials, and fits the budget with paging."""
        return cls(default_settings(max_tokens, paging), _loaded(shadow))

    @property
    def settings(self) -> Settings:
        if isinstance(self._source, WatchedFile):
            return self._source.settings()
        return self._source

    @property
    def is_watched(self) -> bool:
        return isinstance(self._source, WatchedFile)

    @property
    def page_tool(self) -> str | None:
        """A watched policy may start to page after the model has been given its tools."""
        return self.settings.page_tool or (DEFAULT_PAGE_TOOL if self.is_watched else None)

    @property
    def tokenizer(self) -> Tokenizer:
        return self.settings.tokenizer

    @property
    def name(self) -> str | None:
        return self.settings.name

    @property
    def mode(self) -> str:
        return self.settings.mode

    @property
    def unmatched(self) -> str:
        return self.settings.unmatched

    @property
    def rules(self) -> Sequence[Rule]:
        return self.settings.rules

    def rule_for(self, tool: str | None) -> Rule | None:
        return self.settings.rule_for(tool)

    def shape(
        self,
        result: Any,
        tool: str | None = None,
        arguments: Mapping[str, Any] | None = None,
        *,
        is_error: bool = False,
        client: Hashable = None,
    ) -> Shaped:
        """Shapes one tool result. `arguments` are those of the call, for `arg` placeholders.

        Its handle and its marks belong to `client`.
        """
        call = Call(tool, arguments or {}, client)
        if self.shadow:
            result = as_sent(result)  # a generator can be read only once
        return _as_shaped(self.apply(Request(PythonValue, result, call, is_error)))

    async def ashape(
        self,
        result: Any,
        tool: str | None = None,
        arguments: Mapping[str, Any] | None = None,
        *,
        is_error: bool = False,
        client: Hashable = None,
    ) -> Shaped:
        """`shape`, without holding up the event loop."""
        return await off_loop(self.shape, result, tool, arguments, is_error=is_error, client=client)

    def next_page(
        self,
        handle: str,
        lines: str | None = None,
        words: str | None = None,
        *,
        client: Hashable = None,
    ) -> Shaped:
        """What a budget cut: the next page, `lines` such as "120-180", or those with `words`."""
        call = Call(None, {"handle": handle, "lines": lines, "words": words}, client)
        return _as_shaped(self.apply_page(call, PythonValue))._replace(untouched=False)

    def refusal(
        self, tool: str | None, arguments: Mapping[str, Any], *, client: Hashable = None
    ) -> str | None:
        """Ask before a tool runs. If it gives words, send those to the model in its place."""
        call = Call(tool, arguments, client)
        words = self.objection(call)
        if words:
            record_refusal(self.settings.rule_or_fallback(tool), call, words)
        return words

    def objection(self, call: Call) -> str | None:
        """What `refusal` would say. This records nothing."""
        settings = self.settings
        if settings.mode != "enforce" or settings.rule_or_fallback(call.tool).allow_marks:
            return None
        marks = self._marks.found_in(call)
        if marks:
            return HOLDS_MARK.format(marks[0])
        return HOLDS_PART if self._copies.found_in(call) else None

    def note_sent(self, texts: Sequence[str], call: Call) -> None:
        """Takes the marks in `texts` as sent to the call's client, as by an earlier process."""
        self._marks.note(Encoded(None, texts), call)

    def begin(self, call: Call) -> Call:
        """`call` as it is kept while its tool runs: with the settings now in force, and without
        the large arguments that they do not use."""
        settings = self.settings
        kept: dict[str, Any] = short_arguments(call.arguments)
        for user in filter(None, [settings, self._shadow_settings()]):
            with suppress(PolicyError):  # `apply` reports it
                kept |= user.rule_or_fallback(call.tool).arguments_used(call.arguments)
        return call._replace(arguments=kept, settings=settings)

    def apply(self, request: Request, handle: str | None = None) -> Outcome:
        """`shape` for a result of any form. A replay gives the `handle` that its run had."""
        call = request.call
        settings: Settings = call.settings or self.settings
        rule = settings.rule_or_fallback(call.tool)
        handle = (handle or new_handle()) if rule.page_tool else None
        with scoped(tokenizer=settings.tokenizer):
            outcome = shape(rule, request, handle, settings.mode == "enforce")
            if handle and outcome.leftovers:
                self._pager.keep(handle, outcome, call)
        if outcome.sent.is_changed:
            self._marks.note(outcome.sent, call)
        self._copies.note(outcome, call)
        shadow = self._shadow_settings() if listeners.publisher else None
        if shadow:
            _record_shadow(shadow, request, outcome.run_id)
        return outcome

    def apply_page(self, call: Call, form: type[Codec]) -> Outcome:
        outcome = self._pager.page(call, form)
        self._marks.note(outcome.sent, call)
        return outcome

    def _shadow_settings(self) -> Settings | None:
        source = self.shadow._source if self.shadow else None
        if isinstance(source, WatchedFile):
            return source.settings(is_shadow=True)
        return source


Shadow = Policy | FilePath | None


def _loaded(shadow: Shadow, watch: bool = False) -> Policy | None:
    if shadow is None or isinstance(shadow, Policy):
        return shadow
    return Policy.load(shadow, watch=watch)


def _record_shadow(settings: Settings, request: Request, run_id: str) -> None:
    """A shadow that fails is recorded as a failed run, and the call goes on."""
    with suppress(Exception), scoped(tokenizer=settings.tokenizer):
        rule = settings.rule_or_fallback(request.call.tool)
        handle = new_handle() if rule.page_tool else None
        shape(rule, request, handle, enforced=False, shadow_of=run_id)


def _as_shaped(outcome: Outcome) -> Shaped:
    sent = outcome.sent
    return Shaped(
        sent.value,
        sent.blocks,
        sent.notice,
        outcome.is_error,
        not sent.is_changed,
        outcome.run_id,
        outcome.fingerprint,
    )
