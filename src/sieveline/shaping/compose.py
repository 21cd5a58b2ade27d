"""Turns a draft into what would be sent: its records in their frame, with the notice."""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.run import OVER_BUDGET, Hit, Step
from sieveline.results.model import Codec, Encoded, Parts, with_notice
from sieveline.shaping.draft import Draft
from sieveline.shaping.notice import Losses, notice, withheld_by_reason
from sieveline.shaping.outside import GuardedFrame, guarded
from sieveline.shaping.rule import Rule
from sieveline.shaping.shrink import Omission
from sieveline.shaping.table import table_if_smaller
from sieveline.tokens.json_text import dump


class Replaced(NamedTuple):
    """What stages changed inside records, by position."""

    hits: Sequence[Hit] = ()
    clipped: Set[int] = frozenset()
    focused: Set[int] = frozenset()
    redactions: int = 0  # at most

    @classmethod
    def by(cls, steps: Sequence[Step], earlier: "Replaced | None" = None) -> "Replaced":
        earlier = earlier or cls()
        hits, redactions = list(earlier.hits), earlier.redactions
        changed = {"clipped": set(earlier.clipped), "focused": set(earlier.focused)}
        for step in steps:
            hits += step.hits
            for kind, positions in step.changes:
                if kind in changed:
                    changed[kind].update(positions)
            for found in step.details.get("redactions", ()):
                redactions += found["count"]
        return cls(hits, changed["clipped"], changed["focused"], redactions)

    def only(self, positions: Iterable[int]) -> "Replaced":
        """For the records at `positions`, numbered anew."""
        new = {position: index for index, position in enumerate(positions)}
        return Replaced(
            [hit._replace(position=new[hit.position]) for hit in self.hits if hit.position in new],
            {new[position] for position in self.clipped if position in new},
            {new[position] for position in self.focused if position in new},
            self.redactions,
        )


class Offer(NamedTuple):
    """What a notice can promise of later pages."""

    handle: str
    is_page: bool = False
    has_more: bool = False  # whatever this one cuts
    has_texts: bool = True  # a text that is cut has passed every gate and screen by then
    earlier: Replaced = Replaced()  # in a page's records, before they were put aside

    def omissions(self, draft: Draft) -> list[Omission]:
        """Those that later pages may show."""
        shown = {None, *draft.positions} if self.has_texts else {None}
        return [omission for position, omission in draft.omissions if position in shown]


class Composer:
    """Composes drafts of one result, after the `steps` that have run so far."""

    def __init__(
        self,
        rule: Rule,
        codec: Codec,
        outside: GuardedFrame,
        steps: Sequence[Step],
        offer: Offer | None,
    ) -> None:
        self.rule = rule
        self.codec = codec
        self.outside = outside
        self._offer = offer
        self._withheld = withheld_by_reason(steps)
        self._replaced = Replaced.by(steps, offer.earlier if offer else None)
        hits = self._replaced.hits
        self._hits = self._named_safely(list(filter(self._needs_telling, hits))) if hits else []

    def compose(self, draft: Draft) -> Encoded:
        envelope = self.outside.envelope
        is_cut = self._drops_emptied_groups(draft)
        parts = as_lists = envelope.filled(draft.frame, draft.records, draft.positions, is_cut)
        if self.rule.as_table:
            parts = envelope.filled(
                draft.frame, draft.records, draft.positions, is_cut, table_if_smaller
            )
        words = self.notice(draft, parts)
        is_changed = words or self.outside.is_changed or not draft.keeps_layout or parts != as_lists
        if not is_changed and envelope.holds_the_same(draft.records, draft.positions):
            return self.codec.unchanged()
        if words and envelope.notice_part in parts:
            parts[envelope.notice_part] = with_notice(parts[envelope.notice_part], words)
        compact = not (draft.keeps_layout and self.rule.takes_any_result)
        result = self.codec.result._replace(
            parts=parts, labels=self.outside.labels, notice=words, compact=compact
        )
        return self.codec.write(result).changed(words)

    def notice(self, draft: Draft, parts: Parts) -> str | None:
        withheld = self._withheld
        if draft.over_budget:
            withheld = {**withheld, OVER_BUDGET: withheld.get(OVER_BUDGET, 0) + draft.over_budget}
        shown = {None, *draft.positions}
        changes = draft.account.changes if draft.account else ()
        is_focused = any(change.kind == "focused" for change in changes)
        redactions = self._replaced.redactions
        if redactions and parts:  # some may have been in what was dropped or cut
            redactions = min(redactions, dump(list(parts.values())).count(b"[redacted:"))
        envelope, details = self.outside.envelope, self.outside.account.details
        losses = Losses(
            shown=len(draft.records),
            total=len(envelope.records),
            is_list=envelope.is_list(),
            withheld=withheld,
            has_excerpts=is_focused or not shown.isdisjoint(self._replaced.focused),
            clipped=len(shown & self._replaced.clipped),
            redacted=redactions,
            hits=[hit for hit in self._hits if hit.position in shown],
            positions=draft.positions,
            left_out=details.get("left_out", ()),
            left_out_count=details.get("left_out_count", 0),
            omissions=[omission for position, omission in draft.omissions if position in shown],
        )
        return notice(losses, self._offer_in_words(draft, OVER_BUDGET in withheld), draft.brief)

    def _drops_emptied_groups(self, draft: Draft) -> bool:
        if draft.over_budget or OVER_BUDGET in self._withheld:
            return True
        if self._offer and self._offer.is_page:  # their records were on other pages
            return True
        return bool(self._withheld) and not draft.keeps_layout

    def _needs_telling(self, hit: Hit) -> bool:
        """A mask does, and so does a flag that the result's form has no place for."""
        if hit.action != "flag" or hit.position is None:
            return hit.action == "mask"
        source = self.outside.envelope.source(hit.position)
        return source.is_plain or source.slot.kind == "one"

    def _named_safely(self, hits: list[Hit]) -> list[Hit]:
        """A screen names a field before a later redaction has seen its key."""
        if not hits:
            return hits
        names = list({hit.field for hit in hits})
        safe = set(names).intersection(guarded(names, self.rule.guards, Account()))
        return [hit if hit.field in safe else hit._replace(field="*") for hit in hits]

    def _offer_in_words(self, draft: Draft, is_cut: bool) -> str | None:
        offer = self._offer
        if offer is None:
            return None
        if offer.is_page and is_cut and draft.account and not draft.records:
            is_cut = len(self.outside.envelope.records) > 1  # no page could hold the first
        omissions = offer.omissions(draft)
        if not (is_cut or omissions or offer.has_more):
            return None
        words = f"For more, call {self.rule.page_tool} with handle {offer.handle}"
        if any(omission.excerpt for omission in omissions):
            return f"{words} and, to choose, lines or words."
        return f"{words}."
