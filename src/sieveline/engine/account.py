"""What a stage reports about its work. Indexes refer to the stage's own input."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, count
from operator import not_
from typing import Any, NamedTuple

from sieveline.engine.run import Change, Drop, Hit
from sieveline.records.fields import EVERY_STRING, has_field
from sieveline.records.intake import Records
from sieveline.records.strings import Place


class TextCut(NamedTuple):
    """One string that was cut. It holds record text, so it stays in memory, for paging."""

    record: int  # the index in the stage's input; -1 for a text beside the records
    original: str
    excerpt: Any  # a `stages.lines.excerpt.Excerpt`
    field: str = ""  # the dotted path of the string in its record, safe to repeat
    place: Place = ()  # the same, with its own keys and indexes


class Account:
    """Filled in by a stage, in bulk. A stage gets None instead when nothing listens."""

    __slots__ = (
        "changes",
        "cuts",
        "details",
        "drops",
        "hits",
        "is_heard",
        "kept",
        "missing_fields",
        "rewritten",
    )

    def __init__(self, is_heard: bool = True) -> None:
        self.is_heard = is_heard  # false if it serves only the notice to the model
        self.kept: Sequence[int] | None = None  # the input index of each output; None if all stay
        self.drops: list[Drop] = []
        self.changes: list[Change] = []
        self.cuts: list[TextCut] = []
        self.hits: list[Hit] = []
        self.missing_fields: list[str] = []
        self.details: dict[str, Any] = {}  # JSON only, and never record text
        self.rewritten = False  # set it when any output record differs from its input

    def keep(self, mask: Sequence[Any], reason: str, first_equal: Sequence[int] = ()) -> None:
        """The records whose `mask` is true stayed, in order. The rest went for `reason`."""
        dropped = list(compress(count(), map(not_, mask)))
        if dropped:
            self.kept = list(compress(count(), mask))
            originals = [first_equal[index] for index in dropped] if first_equal else ()
            self.drops.append(Drop(reason, dropped, originals))

    def keep_unless(self, reasons: Sequence[str | None]) -> None:
        """Each record went for its own reason, or stayed if that is None."""
        by_reason: dict[str | None, list[int]] = {None: []}
        for index, reason in enumerate(reasons):
            by_reason.setdefault(reason, []).append(index)
        self.kept = by_reason[None]
        self.drops += [Drop(reason, indexes) for reason, indexes in by_reason.items() if reason]

    def arrange(self, order: Sequence[int], total: int, reason: str = "") -> None:
        """The records at `order` stayed, in that order. The rest of `total` went for `reason`."""
        self.kept = order
        if len(order) < total:
            leading = order == range(len(order))
            rest = range(len(order), total) if leading else sorted({*range(total)} - {*order})
            self.drops.append(Drop(reason, rest))

    def changed(self, kind: str, indexes: Sequence[int]) -> None:
        """The content of these records was changed in a way that an auditor should see."""
        if indexes:
            self.rewritten = True
            self.changes.append(Change(kind, indexes))

    def adopt(self, other: "Account") -> None:
        """Takes over the account of a trial run that turned out to be the real one."""
        for name in self.__slots__:
            setattr(self, name, getattr(other, name))

    def expect(self, records: Records, fields: Iterable[str], wildcard: bool = True) -> None:
        """Notes each of `fields` that no record has. Without `wildcard`, "*" is a mere name."""
        for field in fields:
            if not records or field in records[0] or (wildcard and field == EVERY_STRING):
                continue
            if not any(has_field(record, field) for record in records):
                self.missing_fields.append(field)


# A stage with its parameters compiled in. It returns a new list and never changes its input.
Apply = Callable[[Records, Account | None], Records]
