"""Fits a result into a budget. It is a pure function, and what it prices is what is sent."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cache
from typing import Any, NamedTuple

from sieveline.engine.account import Account, Apply
from sieveline.engine.roles import Role
from sieveline.engine.run import OVER_BUDGET
from sieveline.engine.stage import Stage
from sieveline.records.intake import Records
from sieveline.results.model import SUMMARY, Encoded, Parts, ToolResult
from sieveline.shaping.envelope import TEXT, Envelope, Slot
from sieveline.shaping.shrink import Omission, Shrinker
from sieveline.stages.budget import leading_within, price
from sieveline.tokens.counting import Tokenizer, active_tokenizer
from sieveline.tokens.json_text import dump

_BYTES_PER_TOKEN_AT_MOST = 32
_RECORDS_SIZED_AT_ONCE = 64
_SMALLEST_FRAME = 24  # tokens that a frame may always have, if the budget does
_MOST_REFILLS = 2
_NOTICE_OF_CUTS = 60  # tokens that a notice may grow by


class Budget(NamedTuple):
    max_tokens: int
    count: Tokenizer
    within: Callable[[int, Tokenizer], Apply]  # the stage, with another number of tokens
    min_records: int = 0
    query: str | None = None
    only_cuts: bool = True  # it leaves records that all fit as they are

    @classmethod
    def of(cls, stage: Stage, arguments: Mapping[str, Any]) -> "Budget":
        assert stage.definition is not None
        build, values = stage.definition.build, stage.values(arguments)

        def within(room: int, count: Tokenizer) -> Apply:
            return build(*{**values, "max_tokens": room, "tokenizer": count}.values())

        return cls(
            values["max_tokens"],
            values["tokenizer"] or active_tokenizer(),
            within,
            values.get("min_records", 0),
            values.get("query"),
            Role.ORDER not in stage.role,
        )


class Draft(NamedTuple):
    """One way to send a result."""

    frame: Parts
    records: Records
    positions: Sequence[int]
    account: Account  # of the budget stage
    omissions: Sequence[tuple[int | None, Omission]] = ()  # each with its record's position
    brief: bool = False  # the notice has its short form
    keeps_layout: bool = True  # of JSON that came indented


class Fitted(NamedTuple):
    draft: Draft
    sent: Encoded
    tokens: int


Compose = Callable[[Draft], Encoded]


def fit(
    whole: Draft, envelope: Envelope, result: ToolResult, budget: Budget, compose: Compose
) -> Fitted:
    """What gives way is the frame's bulk, then records, then the text of the first record, and
    last the notice's detail."""
    remembering = budget._replace(count=cache(budget.count))  # drafts price the same records
    return _Fitter(whole, envelope, result, remembering, compose).best()


def text_cuts(
    account: Account, positions: Sequence[int], envelope: Envelope
) -> Iterator[tuple[int, Omission]]:
    """The texts that a stage cut, each with its record's position."""
    for cut in account.cuts:
        position = positions[cut.record]
        place = envelope.place_of(position)
        if not envelope.source(position).is_plain:
            place += tuple(enumerate(cut.field.split(".")))
        yield position, Omission(place, cut.original, cut.excerpt)


class _Fitter(NamedTuple):
    whole: Draft
    envelope: Envelope
    result: ToolResult
    budget: Budget
    compose: Compose

    def best(self) -> Fitted:
        limit = self.budget.max_tokens
        if self._may_fit():
            first = self.whole if self.budget.only_cuts else self._staged(self.whole, limit)
            for draft in first, first._replace(keeps_layout=False):
                fitted = self._priced(draft)
                if fitted.tokens <= limit and len(draft.records) == len(self.whole.records):
                    return fitted
        full = self._largest(self.whole)
        is_first_cut = any(position is not None for position, _ in full.draft.omissions)
        if full.tokens <= limit and full.draft.records and not is_first_cut:
            return full
        if full.tokens <= limit and 2 * self._notice_tokens(self.whole) < limit:
            return full
        return self._largest(self.whole._replace(brief=True))

    def _may_fit(self) -> bool:
        """Spares the pricing of a result that is many times too large."""
        room = _BYTES_PER_TOKEN_AT_MOST * self.budget.max_tokens
        records = self.whole.records
        for start in range(0, len(records), _RECORDS_SIZED_AT_ONCE):
            text = records[start].get(TEXT)
            if type(text) is str and len(text) > room:
                return False
            room -= len(dump(records[start : start + _RECORDS_SIZED_AT_ONCE]))
            if room < 0:
                return False
        return True

    def _largest(self, draft: Draft) -> Fitted:
        limit = self.budget.max_tokens
        draft = self._with_small_frame(draft._replace(keeps_layout=False))
        overhead = self._overhead(draft)
        room = limit - overhead
        best = self._priced(self._staged(draft, room))
        while (
            best.tokens > limit and room > 0 and len(best.draft.records) > self.budget.min_records
        ):
            excess = best.tokens - limit
            room = min(room, self._records_price(best.draft)) - max(excess, room // 50)
            best = self._priced(self._staged(draft, room))
        # Names and tables cost less as they are sent than as the stage prices them.
        for _ in range(_MOST_REFILLS):
            spent, spare = self._records_price(best.draft), limit - best.tokens
            actual = best.tokens - overhead
            if not best.draft.account.drops or min(spare, spent - actual) < limit / 20:
                break
            room = spent * (limit - overhead) // max(actual, 1) - 1
            larger = self._priced(self._staged(draft, room))
            if larger.tokens > limit:
                larger = self._priced(self._staged(draft, (spent + 3 * room) // 4))
            if larger.tokens > limit:
                break
            best = larger
        return best

    def _staged(self, draft: Draft, room: int) -> Draft:
        """`draft` after the budget stage. If that leaves nothing, the first record is cut."""
        account = Account()
        is_one_too_long = len(draft.records) == 1 and self.budget.only_cuts and not self._may_fit()
        records = []
        if not is_one_too_long or self.budget.min_records:
            records = self.budget.within(max(room, 0), self.budget.count)(draft.records, account)
        if not records and draft.records:
            return self._with_first_record_cut(draft, room)
        omissions = [*draft.omissions, *text_cuts(account, draft.positions, self.envelope)]
        kept = range(len(records)) if account.kept is None else account.kept
        positions = [draft.positions[index] for index in kept]
        return draft._replace(
            records=records, positions=positions, account=account, omissions=omissions
        )

    def _with_first_record_cut(self, draft: Draft, room: int) -> Draft:
        first, position = draft.records[0], draft.positions[0]
        source = self.envelope.source(position)
        shrinker = self._shrinker()
        item = shrinker.shrink(source.item(first), room, self.envelope.place_of(position))
        if room <= 0 or item in ("", [], {}):
            return self._without_records(draft)
        account = Account()
        account.arrange(range(1), len(draft.records), OVER_BUDGET)
        account.changed("trimmed", [0] if shrinker.omissions or item != source.item(first) else [])
        record = {**first, TEXT: item} if source.is_plain else item
        omissions = [*draft.omissions, *((position, found) for found in shrinker.omissions)]
        return draft._replace(
            records=[record], positions=[position], account=account, omissions=omissions
        )

    def _with_small_frame(self, draft: Draft) -> Draft:
        """The frame gets what the records leave, and else a third, less room for the first."""
        if all(type(part) is Slot for part in draft.frame.values()):
            return draft
        count = self.budget.count
        room = self.budget.max_tokens - self._notice_tokens(draft)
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
            excess = self._overhead(smaller) + for_records - self.budget.max_tokens
            if excess <= 0 or share <= 0:
                return smaller
            share -= max(excess, share // 10)

    def _shrunk(self, draft: Draft, indexes: Set[int], room: int) -> Draft:
        shrinker = self._shrinker()
        chosen = {index: part for index, part in draft.frame.items() if index in indexes}
        others = {index: part for index, part in draft.frame.items() if index not in indexes}
        frame = dict(sorted((others | shrinker.shrink(chosen, room, ())).items()))
        omissions = [*draft.omissions, *((None, found) for found in shrinker.omissions)]
        return draft._replace(frame=frame, omissions=omissions)

    def _summaries(self, draft: Draft) -> set[int]:
        """A model reads these in place of the rest, so they have the budget to themselves."""
        kinds = self.result.kinds
        return draft.frame.keys() & kinds.keys() if set(kinds.values()) == {SUMMARY} else set()

    def _overhead(self, draft: Draft) -> int:
        """The price of all that is sent with the records."""
        summaries = self._summaries(draft)
        frame = {index: part for index, part in draft.frame.items() if index not in summaries}
        return self._priced(self._without_records(draft._replace(frame=frame))).tokens

    def _notice_tokens(self, draft: Draft) -> int:
        return self._overhead(draft._replace(frame={}))

    def _without_records(self, draft: Draft) -> Draft:
        account = Account()
        account.arrange(range(0), len(draft.records), OVER_BUDGET)
        return draft._replace(records=[], positions=[], account=account)

    def _shrinker(self) -> Shrinker:
        return Shrinker(self.budget.count, self.budget.query, self.result.wrapper is not None)

    def _records_price(self, draft: Draft) -> int:
        return sum(price(record, self.budget.count) for record in draft.records)

    def _priced(self, draft: Draft) -> Fitted:
        sent = self.compose(draft)
        return Fitted(draft, sent, sent.tokens(self.budget.count))
