"""Lets the model ask for what a budget cut: the next page, some lines, or some words."""

import re
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from sieveline.engine.account import Account, Apply, TextCut
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.placeholders import bindings
from sieveline.engine.recorder import Recorder
from sieveline.engine.runner import prepare
from sieveline.records.intake import Records
from sieveline.records.results import MAX_INPUT_BYTES
from sieveline.results.model import Codec
from sieveline.shaping.compose import Offer
from sieveline.shaping.draft import Budget
from sieveline.shaping.envelope import TEXT
from sieveline.shaping.leftovers import Leftover, leftovers_of
from sieveline.shaping.outside import GuardedFrame
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.shape import Outcome, record_delivery, record_step
from sieveline.shaping.steps import Plan, apply_stages
from sieveline.stages.budget import TRIM_TO_BUDGET
from sieveline.stages.lines.pages import page_of, spans_of_lines
from sieveline.stages.places import place_name
from sieveline.stages.trim_lines import note_line_ranges
from sieveline.tokens.counting import Tokenizer, active_tokenizer, scoped
from sieveline.tokens.json_text import dump, to_json

MAX_BYTES = MAX_INPUT_BYTES
MAX_RESULTS = 1000
LIFETIME = 30 * 60  # seconds

# One answer for every bad handle, so that it tells nothing of other clients' handles.
EXPIRED = (
    "This handle has expired or is unknown, and will not work again. Do not retry it. "
    "Call the original tool again if you need more."
)

_HANDLE_DIGITS = 30  # about 100 bits; digits, so that every handle costs the same tokens
_LINE_RANGE = re.compile(r"\D*(\d{1,12})(?:(\D+)(\d{1,12})?)?\D*")


class HeldResult(NamedTuple):
    """What was cut of one result. Its pages keep the rule and the tokenizer that it had."""

    owner: Hashable
    rule: Rule
    call: Call
    tokenizer: Tokenizer
    is_text: bool  # so its pages are too, though it spells JSON
    size: int
    expires: float
    everything: Sequence[Leftover]
    pages: dict[str, tuple[Sequence[Leftover], str]]  # by handle: what is left, after which run


def _owner_of(call: Call) -> Hashable:
    """Who a handle was sent to. One conversation has many calls, and many agents."""
    bound = {name: value for name, value in bindings.get().items() if name not in ("call", "agent")}
    return call.client, dump(sorted(bound.items()))


def new_handle() -> str:
    return f"p{secrets.randbelow(10**_HANDLE_DIGITS):0{_HANDLE_DIGITS}}"


class Pager:
    """Keeps what was cut under handles, within limits of size, number and age."""

    def __init__(
        self, max_bytes: int = MAX_BYTES, max_results: int = MAX_RESULTS, lifetime: float = LIFETIME
    ) -> None:
        self._max_bytes, self._max_results, self._lifetime = max_bytes, max_results, lifetime
        self._oldest_first: OrderedDict[str, HeldResult] = OrderedDict()
        self._by_handle: dict[str, HeldResult] = {}
        self._lock = threading.Lock()
        self.size = 0

    def keep(self, handle: str, outcome: Outcome, call: Call) -> None:
        rule = outcome.rule
        assert rule is not None
        size = sum(leftover.size() for leftover in outcome.leftovers)
        now = time.monotonic()
        held = HeldResult(
            _owner_of(call),
            rule,
            call._replace(arguments=rule.arguments_used(call.arguments)),
            active_tokenizer(),
            type(outcome.sent.value) is str,
            size,
            now + self._lifetime,
            outcome.leftovers,
            {handle: (outcome.leftovers, outcome.run_id)},
        )
        with self._lock:
            while self._oldest_first and (
                self.size + size > self._max_bytes
                or len(self._oldest_first) >= self._max_results
                or next(iter(self._oldest_first.values())).expires <= now
            ):
                _, oldest = self._oldest_first.popitem(last=False)
                self.size -= oldest.size
                for old_handle in oldest.pages:
                    del self._by_handle[old_handle]
            self._oldest_first[handle] = self._by_handle[handle] = held
            self.size += size

    def page(self, call: Call, form: type[Codec]) -> Outcome:
        """Answers a call of the page tool, with its `handle`, and `lines` or `words`."""
        handle = str(call.arguments.get("handle")).strip(" .")  # it ends a sentence of the notice
        held = self._by_handle.get(handle)
        if held is None or held.owner != _owner_of(call) or held.expires <= time.monotonic():
            return Outcome(form().withhold(EXPIRED), is_error=True)
        waiting, after_run = held.pages[handle]
        try:
            waiting = _chosen(held.everything, waiting, call.arguments)
        except LookupError as nothing:
            return Outcome(form().withhold(nothing.args[0]))
        next_handle = new_handle()
        codec = form("" if held.is_text else None)
        with scoped(tokenizer=held.tokenizer):
            outcome = _page(held, waiting, after_run, codec, next_handle)
        with self._lock:
            if outcome.leftovers and handle in self._by_handle:
                held.pages[next_handle] = outcome.leftovers, outcome.run_id
                self._by_handle[next_handle] = held
        return outcome


def _chosen(
    everything: Sequence[Leftover], waiting: Sequence[Leftover], arguments: Mapping[str, Any]
) -> Sequence[Leftover]:
    """Raises LookupError, with words for the model, if the arguments choose nothing."""
    lines, words = arguments.get("lines"), str(arguments.get("words") or "").strip()
    if lines:
        return _with_lines([*waiting, *everything], str(lines))
    if words:
        matches = list(filter(None, (leftover.with_words(words) for leftover in everything)))
        if not matches:
            raise LookupError("Nothing that was cut holds those words, in that order.")
        return matches
    return waiting


def _with_lines(leftovers: Sequence[Leftover], lines: str) -> list[Leftover]:
    """Those lines of each text that has them, the longest text first."""
    by_text = {leftover.text: leftover for leftover in leftovers if leftover.text}
    bounds = _LINE_RANGE.fullmatch(lines[:64].strip("[] "))
    if not by_text:
        raise LookupError("What was cut has no line numbers. Give words, or only the handle.")
    if not bounds:
        raise LookupError('lines takes a range such as "120-180".')
    first, is_range, last = bounds.groups()
    last = last or (MAX_BYTES if is_range else first)
    found = []
    for text in sorted(by_text, key=len, reverse=True):
        spans = spans_of_lines(text, int(first), int(last))
        if spans:
            found.append(by_text[text]._replace(spans=spans))
    if not found:
        raise LookupError("The text has no such lines.")
    return found


def _page(
    held: HeldResult, waiting: Sequence[Leftover], after_run: str, codec: Codec, handle: str
) -> Outcome:
    rule, leftover = held.rule, waiting[0]
    envelope = leftover.envelope
    with Recorder(rule.info, tool=held.call.tool, id_field=rule.pipeline.id_field) as recorder:
        plan = Plan.of(rule, prepare(recorder, rule.pipeline, held.call.arguments), held.call)
        if leftover.ids is None:  # it has passed every stage that reads it
            plan = _budget_only(leftover, plan.budgets[max(plan.budgets)])
        recorder.admit(envelope.records, leftover.ids)
        account = Account()
        account.details["after_run"] = after_run
        record_step(recorder, "page", account, envelope.records)
        outside = GuardedFrame(envelope, None, Account(), is_changed=True)
        offer = Offer(handle, is_page=True, has_more=len(waiting) > 1, earlier=leftover.replaced)
        final = apply_stages(plan.from_first_budget(), rule, codec, outside, recorder, offer)
        record_delivery(recorder, final.sent)
    leftovers = leftovers_of(final._replace(over_budget={}), envelope, rule)
    rest = list(final.over_budget)
    if len(rest) == len(envelope.records):  # a page that holds nothing would come again for ever
        del rest[:1]
    if rest:
        leftovers.append(leftover.only(rest))
    if handle in (final.sent.notice or ""):
        leftovers += waiting[1:]
    return Outcome(final.sent, False, False, recorder.id, rule.fingerprint, leftovers)


def _budget_only(leftover: Leftover, budget: Budget) -> Plan:
    def within(room: int) -> Apply:
        if leftover.text is None:
            return TRIM_TO_BUDGET.build(room, budget.count, 0)
        return partial(_next_lines, leftover, room, budget.count)

    own = Budget(budget.max_tokens, budget.count, within, only_cuts=leftover.text is None)
    return Plan([CompiledStage("page_budget", within(0))], {0: own})


def _next_lines(
    leftover: Leftover, room: int, count: Tokenizer, _: Records, account: Account | None
) -> Records:
    def count_quoted(page: str) -> int:
        return count(to_json(page))

    assert account is not None and leftover.text is not None
    [place] = leftover.envelope.places_of([0])
    is_in_json = len(place) > 1
    excerpt = page_of(leftover.text, leftover.spans, room, count_quoted if is_in_json else count)
    account.rewritten = True
    cut = TextCut(0, leftover.text, excerpt, place_name(place))
    note_line_ranges(account, [cut])
    if excerpt.omitted:
        account.cuts.append(cut)
    return [{TEXT: excerpt.text}] if excerpt.text else []
