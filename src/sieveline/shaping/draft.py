"""One way to send a result, and the budget that it must fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sieveline.engine.account import Account, Apply
from sieveline.engine.roles import Role
from sieveline.engine.run import OVER_BUDGET
from sieveline.engine.stage import Stage
from sieveline.records.intake import Records
from sieveline.results.model import Parts
from sieveline.shaping.envelope import TEXT, Envelope
from sieveline.shaping.shrink import Omission, Shrinker
from sieveline.tokens.counting import Tokenizer, active_tokenizer

# Each with the position of its record, or None if it is in the frame.
Omissions = Sequence[tuple[int | None, Omission]]


class Draft(NamedTuple):
    frame: Parts
    records: Records
    positions: Sequence[int]
    omissions: Omissions = ()
    over_budget: int = 0  # records that the budget being fitted would cut
    account: Account | None = None  # of that budget's stage
    brief: bool = False  # the notice has its short form
    keeps_layout: bool = True  # of JSON that came indented

    def after_step(self, records: Records, positions: Sequence[int]) -> "Draft":
        """Once a budget's step is recorded, the recorder has its account."""
        return self._replace(records=records, positions=positions, over_budget=0, account=None)

    def with_one_empty_record(self) -> "Draft":
        """To price all else: the frame, the first record's group, and the notice."""
        positions = self.positions[:1]
        cut = max(len(self.records) - 1, len(positions))
        return self._replace(records=[{}] * len(positions), positions=positions, over_budget=cut)


class Budget(NamedTuple):
    max_tokens: int
    count: Tokenizer
    with_room: Callable[[int], Apply]  # the stage, with another number of tokens
    min_records: int = 0
    query: str | None = None
    only_cuts: bool = True  # it leaves records that all fit as they are

    @classmethod
    def of(cls, stage: Stage, arguments: Mapping[str, Any]) -> "Budget":
        assert stage.definition is not None
        build, values = stage.definition.build, stage.values(arguments)
        return cls(
            values["max_tokens"],
            values["tokenizer"] or active_tokenizer(),
            lambda room: build(*{**values, "max_tokens": room}.values()),
            values.get("min_records", 0),
            values.get("query"),
            Role.ORDER not in stage.role,
        )


def within(
    draft: Draft, budget: Budget, room: int, envelope: Envelope, shrinker: Shrinker
) -> Draft:
    """`draft` after the budget's stage. If that leaves nothing, the first record is cut to fit."""
    account = Account()
    records = budget.with_room(max(room, 0))(draft.records, account)
    omissions = list(_text_cuts(account, draft.positions, envelope)) if account.cuts else []
    if not records and draft.records:
        account = Account()
        first, position = draft.records[0], draft.positions[0]
        source, [place] = envelope.source(position), envelope.places_of([position])
        item, found = shrinker.cut(source.item(first), room, place)
        if room > 0 and item not in ("", [], {}):
            records = [{**first, TEXT: item} if source.is_plain else item]
            omissions = [(position, omission) for omission in found]
            account.changed("trimmed", [] if records == [first] else [0])
        account.arrange(range(len(records)), len(draft.records), OVER_BUDGET)
    kept = range(len(records)) if account.kept is None else account.kept
    return draft._replace(
        records=records,
        positions=[draft.positions[index] for index in kept],
        omissions=[*draft.omissions, *omissions],
        over_budget=len(draft.records) - len(records),
        account=account,
    )


def _text_cuts(
    account: Account, positions: Sequence[int], envelope: Envelope
) -> Iterator[tuple[int, Omission]]:
    """The texts that a stage cut, each with its record's position."""
    cut_at = [positions[cut.record] for cut in account.cuts]
    for cut, position, place in zip(account.cuts, cut_at, envelope.places_of(cut_at), strict=True):
        inside = cut.place[1:] if envelope.source(position).is_plain else cut.place
        yield position, Omission((*place, *inside), cut.original, cut.excerpt)
