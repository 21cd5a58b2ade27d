"""What a budget cut, in a form that later pages can be made from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sieveline.records.fields import lookup
from sieveline.records.intake import Records
from sieveline.records.strings import Place, strings_in
from sieveline.shaping.compose import Replaced
from sieveline.shaping.envelope import Envelope, Slot, SlotKind, entries_of, holds_slot
from sieveline.shaping.rule import Rule
from sieveline.shaping.shrink import Omission
from sieveline.shaping.steps import FinalResult
from sieveline.stages.lines.pages import spans_with_words
from sieveline.stages.spans import Span
from sieveline.tokens.json_text import dump


class Leftover(NamedTuple):
    """Some records, or some spans of one text, in a frame of the form that they came in."""

    envelope: Envelope
    ids: Records | None = None  # for records that have yet to pass the stages from the budget on
    text: str | None = None
    spans: Sequence[Span] = ()
    replaced: Replaced = Replaced()

    def size(self) -> int:
        if self.text is not None:
            return len(self.text)
        return len(dump(self.envelope.records))

    def with_words(self, words: str) -> "Leftover | None":
        if self.text is not None:
            spans = spans_with_words(self.text, words)
            return self._replace(spans=spans) if spans else None
        wanted = " ".join(words.casefold().split())
        positions = [
            position
            for position, record in enumerate(self.envelope.records)
            if wanted in _as_words(record, self.envelope.sources[position].key)
        ]
        return self.only(positions) if positions else None

    def only(self, positions: Sequence[int]) -> "Leftover":
        envelope = self.envelope._replace(
            records=[self.envelope.records[position] for position in positions],
            sources=[self.envelope.sources[position] for position in positions],
        )
        ids = self.ids and [self.ids[position] for position in positions]
        return Leftover(envelope, ids, replaced=self.replaced.only(positions))


def leftovers_of(final: FinalResult, envelope: Envelope, rule: Rule) -> list[Leftover]:
    leftovers = [from_omission(omission, envelope) for omission in final.omissions]
    if not final.over_budget:
        return leftovers
    rest = envelope._replace(
        frame=_only_slots(envelope.frame),
        records=list(final.over_budget.values()),
        sources=list(map(envelope.source, final.over_budget)),
    )
    # A projection may have removed the ids, and the audit still has to name the records.
    id_field = rule.pipeline.id_field or "id"
    fields = (id_field,) if isinstance(id_field, str) else id_field
    named = envelope.named(id_field) or envelope.records
    ids = []
    for position, record in final.over_budget.items():
        original = named[position]
        if record is original:
            ids.append(record)
        else:
            ids.append({field: lookup(original, field) for field in fields})
    return [*leftovers, Leftover(rest, ids, replaced=final.replaced.only(final.over_budget))]


def from_omission(omission: Omission, envelope: Envelope) -> Leftover:
    place, rest, excerpt = omission
    if excerpt:
        return Leftover(_page_at(place, Slot("one"), [""], envelope), None, rest, excerpt.omitted)
    kind: SlotKind = "map" if type(rest) is dict else "list"
    return Leftover(_page_at(place, Slot(kind), rest, envelope))


def _page_at(place: Place, slot: Slot, items: Any, envelope: Envelope) -> Envelope:
    frame = _nested(place, slot)
    has_room = len(place) > 1 and place[0] == envelope.notice_part and type(frame[place[0]]) is dict
    notice_part = envelope.notice_part if has_room else None
    return Envelope.of(frame, [entries_of(slot, items)], notice_part)


def _nested(place: Place, value: Any) -> Any:
    for step in reversed(place[1:]):
        value = {step[1]: value} if isinstance(step, tuple) else [value]
    return {place[0]: value} if place else value


def _only_slots(value: Any) -> Any:
    """A group in a list keeps its own fields, which say what its records belong to."""
    if type(value) is list:
        return list(filter(holds_slot, value))
    if type(value) is dict:
        return {key: _only_slots(item) for key, item in value.items() if holds_slot(item)}
    return value


def _as_words(record: Any, key: Any) -> str:
    numbers = dump(record).decode()
    return " ".join(" ".join([str(key or ""), numbers, *strings_in(record)]).casefold().split())
