"""Fits records, envelope and notice into one budget. What is priced is what is sent."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.definition import Definition
from sieveline.engine.run import OVER_BUDGET, Step
from sieveline.policy.cut import Cut
from sieveline.policy.envelope import PlaceNamer, Shell, filled, pruned
from sieveline.policy.extras import Extras
from sieveline.policy.items import Items
from sieveline.policy.notice import Outside, notice
from sieveline.policy.result import NOTICE_KEY, Layout, Shaped, cost_of
from sieveline.records.intake import Records
from sieveline.records.strings import Place, replace_strings
from sieveline.stages.budget import leading_within, note_budget, price
from sieveline.stages.clipping import clipper
from sieveline.tokens.counting import Tokenizer, active_tokenizer, serialize

_LONG_STRING = 48  # tokens; an envelope string up to this long is cut only as a last resort
_SHORTEST_CLIP = 16
_ABOUT_EXTRAS = " Left out: resource links. Other text shortened: 1."  # what cutting them adds


class Attempt(NamedTuple):
    records: Records
    account: Account
    shaped: Shaped
    tokens: int


class Delivery:
    """Composes what the model gets from the records that a rule's stages leave."""

    def __init__(
        self,
        total: int,
        steps: Sequence[Step],
        layout: Layout,
        name: PlaceNamer,
        extras: Extras | None = None,
        cut: Cut | None = None,
    ) -> None:
        self.cut = cut
        self._extras = extras
        self.shell: Shell | None = None
        self.items = Items([])  # of the envelope's list
        self.outside = Outside()
        self.tokenizer: Tokenizer = active_tokenizer()
        self._count: Tokenizer = self.tokenizer
        self.fitted: Attempt | None = None
        self._total = total
        self._steps = steps  # the recorder's own list, which grows as stages run
        self._layout = layout
        self._name = name
        self._brief = False
        self._clipped: set[tuple[Any, ...]] = set()  # paths in the envelope, over every fit

    def compose(self, records: Records, pending: Account | None = None) -> Attempt:
        """What would be sent. `pending` is the account of a stage that is not yet a step."""
        pending = pending or Account()
        offer = self.cut.offer if self.cut else None
        words = notice(
            len(records), self._total, self._steps, pending, self.outside, self._brief, offer
        )
        value: Any = records
        if self.shell is not None:
            value = filled(self.shell, self.items.unwrapped(records))
            value |= {NOTICE_KEY: words} if words else {}
        blocks = self._layout(value, words if self.shell is None else None)
        return Attempt(records, pending, Shaped(value, blocks, words), cost_of(blocks, self._count))

    def fit(
        self,
        stage: Definition,
        values: Mapping[str, Any],
        records: Records,
        account: Account | None,
    ) -> Records:
        """Applies a budget stage with what is left of its budget for the records."""
        budget, at_least = values["max_tokens"], values.get("min_records", 0)
        self.tokenizer = values["tokenizer"] or self.tokenizer
        self._count = cache(self.tokenizer)  # each attempt prices the same records
        left_out = self.outside.left_out_count

        def within(room: int) -> Attempt:
            trial = Account()
            given = {**values, "max_tokens": max(room, 0), "tokenizer": self._count}
            apply = stage.build(*given.values())
            return self.compose(apply(records, trial), trial)

        def largest() -> Attempt:
            room = budget - self._frame_tokens(records)
            attempt = within(room)
            while attempt.tokens > budget and len(attempt.records) > at_least:
                spent = sum(price(record, self._count) for record in attempt.records)
                room = min(room, spent) - (attempt.tokens - budget)
                attempt = within(room)
            return attempt

        may_fit_whole = leading_within(records, budget, self._count)[0] == len(records)
        best = within(budget) if may_fit_whole else None
        if best is None or best.tokens > budget:
            self._shrink_extras(records, budget)
            self._shrink_envelope(records, budget)
            best = largest()
            if best.tokens > budget or (records and not best.records):
                self._brief = True
                with_brief_notice = largest()
                self._brief = best.tokens > budget or bool(with_brief_notice.records)
                best = with_brief_notice if self._brief else best
        self.fitted = best
        if account:
            account.adopt(best.account)
            note_budget(account, budget, best.tokens, emptied=bool(records) and not best.records)
            if self.outside.shortened:
                account.details["envelope_clipped"] = self.outside.shortened
            if self.outside.left_out_count > left_out:
                account.details.update(self.outside.left_out_details())
        return best.records

    def _frame_tokens(self, records: Records) -> int:
        """The cost of the envelope and the notice, supposing that some of `records` are cut."""
        supposed = Account()
        supposed.arrange(range(min(len(records), 1)), len(records) + 1, OVER_BUDGET)
        placeholder: Records = [{}]
        return self.compose(placeholder, supposed).tokens - self._cost({})

    def _shrink_extras(self, records: Records, budget: int) -> None:
        """The other parts get what the records leave, and at least a quarter of the budget."""
        if not self._extras or not self._extras.parts:
            return
        room = budget - self._frame_tokens(records) + self._extras.cost(self.tokenizer)
        room -= self.tokenizer(_ABOUT_EXTRAS)
        fitting, spent = leading_within(records, room, self.tokenizer)
        spare = room - spent if fitting == len(records) else 0
        named = len(self._extras.left_out)
        allowance = max(spare, min(room, budget // 4))
        self.outside.parts_clipped += self._extras.fit(allowance, self.tokenizer)
        self.outside.left_out += self._extras.left_out[named:]

    def _shrink_envelope(self, records: Records, budget: int) -> None:
        if self.shell is None:
            return
        whole, cap = self.shell, max(_LONG_STRING, budget // 8)
        # A string without spaces may be a cursor, which is useless once cut.
        self._clip_strings(whole, cap, max(cap, budget // 3))
        first = price(records[0], self.tokenizer) if records else 0
        needed = first if first < budget else 0
        while cap > _SHORTEST_CLIP and self._frame_tokens(records) + needed > budget:
            cap = max(cap // 2, _SHORTEST_CLIP)
            self._clip_strings(whole, cap, cap)
        self._brief, was_brief = True, self._brief
        if self._frame_tokens(records) > budget:
            allowance = (budget - self._frame_tokens(records) + self._cost(self.shell)) // 2
            self.shell, gone = pruned(self.shell, allowance, self._cost)
            self.outside.leave_out(gone, self._name)
        self._brief = was_brief

    def _clip_strings(self, whole: Shell, prose_cap: int, word_cap: int) -> None:
        clips: dict[bool, Callable[[str], str]] = {
            True: clipper(prose_cap, self.tokenizer),
            False: clipper(word_cap, self.tokenizer),
        }

        def clip(text: str, place: Place) -> str:
            clipped = clips[" " in text](text)
            if clipped is not text:
                self._clipped.add(tuple(s[1] if isinstance(s, tuple) else s for s in place))
            return clipped

        self.shell = replace_strings(whole, clip)
        self.outside.clipped = len(self._clipped)

    def _cost(self, value: Any) -> int:
        return self.tokenizer(serialize(value))
