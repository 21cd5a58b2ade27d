"""Turns a draft into what would be sent: its records in their frame, with the notice."""

from collections.abc import Sequence
from typing import NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.run import OVER_BUDGET, Hit, Step
from sieveline.results.model import Codec, Encoded, Parts, ToolResult, with_notice
from sieveline.shaping.draft import Draft
from sieveline.shaping.notice import Losses, notice, withheld_by_reason
from sieveline.shaping.outside import Outside, guarded
from sieveline.shaping.rule import Rule
from sieveline.shaping.shrink import Omission
from sieveline.shaping.table import table_if_smaller
from sieveline.tokens.json_text import dump


class Offer(NamedTuple):
    """What a notice can promise of later pages."""

    handle: str
    is_page: bool = False
    has_more: bool = False  # whatever this one cuts
    has_texts: bool = True  # a text that is cut has passed every gate and screen by then

    def omissions(self, draft: Draft) -> list[Omission]:
        """Those that later pages may show."""
        shown = {None, *draft.positions} if self.has_texts else {None}
        return [omission for position, omission in draft.omissions if position in shown]


class Composer:
    """Composes drafts of one result, after the `steps` that have run so far."""

    def __init__(
        self, rule: Rule, codec: Codec, outside: Outside, steps: Sequence[Step], offer: Offer | None
    ) -> None:
        self.rule = rule
        self.codec = codec
        self.outside = outside
        self._offer = offer
        self._withheld = withheld_by_reason(steps)
        self._changed: dict[str, set[int]] = {"clipped": set(), "focused": set()}
        self._redactions = 0
        hits: list[Hit] = []
        for step in steps:
            hits += step.hits
            for kind, positions in step.changes:
                if kind in self._changed:
                    self._changed[kind].update(positions)
            for found in step.details.get("redactions", ()):
                self._redactions += found["count"]
        self._hits = self._named_safely(list(filter(self._needs_telling, hits))) if hits else []

    def compose(self, draft: Draft) -> Encoded:
        envelope = self.outside.envelope
        is_cut = draft.over_budget > 0 or OVER_BUDGET in self._withheld
        parts = as_lists = envelope.filled(draft.frame, draft.records, draft.positions, is_cut)
        if self.rule.as_table:
            parts = envelope.filled(*draft[:3], is_cut, table_if_smaller)
        words = self.notice(draft, parts)
        is_changed = words or self.outside.is_changed or not draft.keeps_layout or parts != as_lists
        if not is_changed and envelope.holds_the_same(draft.records, draft.positions):
            return self.codec.unchanged()
        if words and envelope.notice_part in parts:
            parts[envelope.notice_part] = with_notice(parts[envelope.notice_part], words)
        _, kinds, _, wrapper, is_error, _, _ = self.codec.result
        compact = not (draft.keeps_layout and self.rule.takes_any_result)
        result = ToolResult(parts, kinds, self.outside.labels, wrapper, is_error, words, compact)
        return self.codec.write(result).changed(words)

    def notice(self, draft: Draft, parts: Parts) -> str | None:
        withheld = self._withheld
        if draft.over_budget:
            withheld = {**withheld, OVER_BUDGET: withheld.get(OVER_BUDGET, 0) + draft.over_budget}
        shown = {None, *draft.positions}
        changes = draft.account.changes if draft.account else ()
        is_focused = any(change.kind == "focused" for change in changes)
        redactions = self._redactions
        if redactions and parts:  # some may have been in what was dropped or cut
            redactions = min(redactions, dump(list(parts.values())).count(b"[redacted:"))
        envelope, details = self.outside.envelope, self.outside.account.details
        losses = Losses(
            shown=len(draft.records),
            total=len(envelope.records),
            is_list=envelope.is_list(),
            withheld=withheld,
            has_excerpts=is_focused or not shown.isdisjoint(self._changed["focused"]),
            clipped=len(shown & self._changed["clipped"]),
            redacted=redactions,
            hits=[hit for hit in self._hits if hit.position in shown],
            left_out=details.get("left_out", ()),
            left_out_count=details.get("left_out_count", 0),
            omissions=[omission for position, omission in draft.omissions if position in shown],
        )
        return notice(losses, self._offer_in_words(draft, OVER_BUDGET in withheld), draft.brief)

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
            return None  # a page that holds nothing would come again for ever
        omissions = offer.omissions(draft)
        if not (is_cut or omissions or offer.has_more):
            return None
        words = f"For more, call {self.rule.page_tool} with handle {offer.handle}"
        if any(omission.excerpt for omission in omissions):
            return f"{words} and, to choose, lines or words."
        return f"{words}."
