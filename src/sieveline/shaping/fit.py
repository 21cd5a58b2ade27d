"""Fits a result into a budget. It is a pure function, and what it prices is what is sent."""

from collections.abc import Set
from typing import NamedTuple

from sieveline.results.model import SUMMARY, Encoded
from sieveline.shaping.compose import Composer
from sieveline.shaping.draft import Budget, Draft, within
from sieveline.shaping.envelope import Slot
from sieveline.shaping.shrink import Shrinker
from sieveline.stages.budget import leading_within, price, prices
from sieveline.tokens.counting import most_characters, serialize

_RECORDS_SIZED_AT_ONCE = 64
_SAVED_AT_MOST = 8  # how many times less than its records a table or a list of names may cost
_AROUND_THE_NOTICE = 6  # tokens for its key, and for a wrapper
_NOTICE_OF_CUTS = 60  # tokens that a notice may grow by
_SMALLEST_FRAME = 24  # tokens that a frame may always have, if the budget does
_MOST_REFILLS = 5


class Fitted(NamedTuple):
    draft: Draft
    sent: Encoded
    tokens: int


def fit(whole: Draft, budget: Budget, composer: Composer) -> Fitted:
    """What gives way is the frame's bulk, then records, then the text of the first record, and
    last the notice's detail."""
    fitter = _Fitter(whole, budget, composer)
    limit = budget.max_tokens
    if fitter.may_fit(whole):
        first = whole if budget.only_cuts else fitter.staged(whole, limit)
        for draft in first, first._replace(keeps_layout=False):
            fitted = fitter.priced(draft)
            if fitted.tokens <= limit and not draft.over_budget:
                return fitted
    full = fitter.largest(whole._replace(keeps_layout=False))
    if full.tokens <= limit:
        is_a_record_cut = any(position is not None for position, _ in full.draft.omissions)
        if (full.draft.records and not is_a_record_cut) or 2 * fitter.notice_price(whole) < limit:
            return full
    return fitter.largest(whole._replace(keeps_layout=False, brief=True))


class _Fitter:
    def __init__(self, whole: Draft, budget: Budget, composer: Composer) -> None:
        self._budget = budget
        self._composer = composer
        self._envelope = envelope = composer.outside.envelope
        self._result = composer.codec.result
        first = envelope.source(whole.positions[0] if whole.positions else 0)
        is_wrapped = self._result.wrapper is not None
        self._shrinker = Shrinker(budget.count, budget.query, is_wrapped, first.slot)
        is_names = envelope.is_list() and first.is_plain
        # Then records cost less as they are sent than as the stage prices them.
        self._sends_less = is_names or composer.rule.as_table

    def priced(self, draft: Draft) -> Fitted:
        """It must fit as blocks and as one string, so that every form gets the same records."""
        sent = self._composer.compose(draft)
        tokens = sent.tokens(self._budget.count)
        if 0 <= self._budget.max_tokens - tokens < 2 * (len(sent.blocks) - 1):
            tokens = max(tokens, self._budget.count(sent.text))
        return Fitted(draft, sent, tokens)

    def may_fit(self, draft: Draft) -> bool:
        """Spares the pricing of records that are surely too many."""
        room = most_characters(self._budget.max_tokens, self._budget.count)
        if self._sends_less:
            room *= _SAVED_AT_MOST
        records = draft.records
        if len(records) == 1:
            texts = [value for value in records[0].values() if type(value) is str]
            if sum(map(len, texts)) > room:
                return False
            if self._envelope.source(draft.positions[0]).is_plain and texts:
                return True
        room += 2  # one object is sent without a list's brackets
        for start in range(0, len(records), _RECORDS_SIZED_AT_ONCE):
            room -= len(serialize(records[start : start + _RECORDS_SIZED_AT_ONCE])) - 1
            if room < 0:
                return False
        return True

    def notice_price(self, draft: Draft) -> int:
        """Supposing that all records are cut but the first of a list."""
        cut = len(draft.records)
        shown = int(cut > 1)
        supposed = Draft(
            draft.frame,
            draft.records[:shown],
            draft.positions[:shown],
            draft.omissions,
            cut - shown,
            brief=draft.brief,
        )
        words = self._composer.notice(supposed, {})
        return self._budget.count(words) + _AROUND_THE_NOTICE if words else 0

    def largest(self, draft: Draft) -> Fitted:
        limit = self._budget.max_tokens
        draft, overhead = self._with_small_frame(draft)
        room = limit - overhead
        best = self.priced(self.staged(draft, room))
        while best.tokens > limit and room > 0:
            if len(best.draft.records) <= self._budget.min_records:
                return best
            excess = max(best.tokens - limit, room // 50)
            spent = min(room, self._records_price(best.draft))
            room = spent - excess
            if len(best.draft.records) > 1:  # the excess may be a group that came with a later one
                first_price = price(best.draft.records[0], self._budget.count)
                room = min(max(room, spent // 2, first_price), spent - 1)
            best = self.priced(self.staged(draft, room))
        return self._refilled(draft, best, overhead) if self._sends_less else best

    def _refilled(self, draft: Draft, best: Fitted, overhead: int) -> Fitted:
        """Gives the stage more room than there is, in step with what `best` left unused."""
        limit = self._budget.max_tokens
        too_much = _SAVED_AT_MOST * 2 * limit
        for _ in range(_MOST_REFILLS):
            if not best.draft.over_budget or best.tokens > 0.95 * limit:
                break
            spent = self._records_price(best.draft)
            in_step = spent * (limit - overhead) // max(best.tokens - overhead, 1)
            room = min(in_step, (spent + too_much) // 2)
            larger = self.priced(self.staged(draft, room))
            if larger.tokens > limit:
                too_much = room
            elif len(larger.draft.records) > len(best.draft.records):
                best = larger
            else:
                break
        return best

    def staged(self, draft: Draft, room: int) -> Draft:
        return within(draft, self._budget, room, self._envelope, self._shrinker)

    def _with_small_frame(self, draft: Draft) -> tuple[Draft, int]:
        """The frame gets what the records leave, and else a third, less room for the first.

        The number is the price of all that is sent with the records.
        """
        limit, count = self._budget.max_tokens, self._budget.count
        notice_price = self.notice_price(draft)
        if all(type(part) is Slot for part in draft.frame.values()):
            return draft, notice_price
        room = limit - notice_price
        frame_text = serialize(list(draft.frame.values()))
        if len(frame_text) <= room // 2 and not self._result.kinds:
            frame_price = count(frame_text)
            if frame_price <= min(_SMALLEST_FRAME, room // 2):
                return draft, notice_price + frame_price
        summaries = self._summaries(draft)
        draft = self._shrunk(draft, summaries, room - _NOTICE_OF_CUTS)
        fitting, spent = leading_within(draft.records, room, count)
        share = room // 3
        if fitting:
            share = min(share, room - price(draft.records[0], count))
        if fitting == len(draft.records):
            share = max(share, room - spent)
        share = max(share, min(room // 2, _SMALLEST_FRAME))
        for_records = max(min(spent, room - share), 0)
        while True:
            smaller = self._shrunk(draft, draft.frame.keys() - summaries, share)
            frame = {index: part for index, part in smaller.frame.items() if index not in summaries}
            overhead = self.priced(smaller._replace(frame=frame).with_one_empty_record()).tokens
            excess = overhead + for_records - limit
            if excess <= 0 or share <= 0:
                return smaller, overhead
            share -= max(excess, share // 10)

    def _shrunk(self, draft: Draft, indexes: Set[int], room: int) -> Draft:
        chosen = {index: part for index, part in draft.frame.items() if index in indexes}
        others = {index: part for index, part in draft.frame.items() if index not in indexes}
        smaller, found = self._shrinker.cut(chosen, room, ())
        frame = dict(sorted((others | smaller).items()))
        omissions = [*draft.omissions, *((None, omission) for omission in found)]
        return draft._replace(frame=frame, omissions=omissions)

    def _summaries(self, draft: Draft) -> set[int]:
        """A model reads these in place of the rest, so they have the budget to themselves."""
        kinds = self._result.kinds
        return draft.frame.keys() & kinds.keys() if set(kinds.values()) == {SUMMARY} else set()

    def _records_price(self, draft: Draft) -> int:
        return sum(prices(draft.records, self._budget.count, self._budget.max_tokens))
