"""One way to send a result, and the budget that it must fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sieveline.engine.account import Account, Apply
from sieveline.engine.roles import Role
from sieveline.engine.stage import Stage
from sieveline.records.intake import Records
from sieveline.results.model import Parts
from sieveline.shaping.envelope import Envelope
from sieveline.shaping.shrink import Omission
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

    def without_records(self) -> "Draft":
        return self._replace(records=[], positions=(), over_budget=len(self.records))


class Budget(NamedTuple):
    max_tokens: int
    count: Tokenizer
    within: Callable[[int], Apply]  # the stage, with another number of tokens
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
