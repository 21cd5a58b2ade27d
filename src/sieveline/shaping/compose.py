"""Turns a draft into what would be sent: its records in their frame, with the notice."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.run import OVER_BUDGET, Hit, Step
from sieveline.engine.steps import in_positions
from sieveline.results.model import Codec, Encoded, Parts, with_notice
from sieveline.shaping.fit import Draft
from sieveline.shaping.notice import Losses, notice, withheld_by_reason
from sieveline.shaping.outside import Outside, guarded
from sieveline.shaping.rule import Rule
from sieveline.shaping.table import table_if_smaller
from sieveline.tokens.json_text import dump


class Offer(NamedTuple):
    """What a notice can promise of later pages."""

    handle: str
    is_page: bool = False
    has_more: bool = False  # whatever this one cuts
    has_texts: bool = True  # a text that is cut has passed every gate and screen by then


class Composer(NamedTuple):
    rule: Rule
    codec: Codec
    outside: Outside
    steps: Sequence[Step]  # so far
    positions: Sequence[int]  # of the records that those steps left
    offer: Offer | None

    def compose(self, draft: Draft) -> Encoded:
        envelope = self.outside.envelope
        pending = Step("", 0, 0, 0, 0, 0, 0, *in_positions(draft.account, self.positions))
        steps = [*self.steps, pending._replace(records_in=len(pending.dropped()))]
        withheld = withheld_by_reason(steps)
        is_cut = OVER_BUDGET in withheld
        filled = partial(envelope.filled, draft.frame, draft.records, draft.positions, is_cut)
        parts = as_lists = filled(list)
        if self.rule.as_table:
            parts = filled(table_if_smaller)
        losses = self._losses(draft, steps, withheld, parts)
        words = notice(losses, self._offer(draft, is_cut), draft.brief)
        may_be_same = draft.keeps_layout and not words and not self.outside.is_changed
        may_be_same = may_be_same and parts == as_lists
        if may_be_same and envelope.holds_the_same(draft.records, draft.positions):
            return self.codec.unchanged()
        if words and envelope.notice_part in parts:
            parts[envelope.notice_part] = with_notice(parts[envelope.notice_part], words)
        compact = not (draft.keeps_layout and self.rule.takes_any_result)
        labels = self.outside.labels
        result = self.codec.result._replace(
            parts=parts, labels=labels, notice=words, compact=compact
        )
        return self.codec.write(result)._replace(notice=words, is_changed=True)

    def _losses(
        self, draft: Draft, steps: Sequence[Step], withheld: Counter[str], parts: Parts
    ) -> Losses:
        envelope = self.outside.envelope
        shown = {None, *draft.positions}
        changed: Counter[str] = Counter()
        hits: list[Hit] = []
        redactions = 0
        for step in steps:
            for kind, positions in step.changes:
                changed[kind] = max(changed[kind], len(shown.intersection(positions)))
            hits += [hit for hit in step.hits if hit.position in shown]
            redactions += sum(found["count"] for found in step.details.get("redactions", ()))
        if redactions:  # some may have been in what was dropped or cut
            redactions = min(redactions, dump(list(parts.values())).count(b"[redacted:"))
        hits = self._named_safely(hits)
        details = self.outside.account.details
        return Losses(
            len(draft.records),
            len(envelope.records),
            envelope.is_list(),
            withheld,
            changed,
            details.get("left_out", ()),
            details.get("left_out_count", 0),
            [omission for position, omission in draft.omissions if position in shown],
            [hit for hit in hits if hit.action == "mask"],
            [hit for hit in hits if hit.action == "flag" and not self._shows_flag(hit)],
            redactions,
        )

    def _shows_flag(self, hit: Hit) -> bool:
        if hit.position is None:
            return True
        source = self.outside.envelope.source(hit.position)
        return not source.is_plain and source.slot.kind != "one"

    def _named_safely(self, hits: list[Hit]) -> list[Hit]:
        """A screen names a field before a later redaction has seen its key."""
        if not hits:
            return hits
        names = list({hit.field for hit in hits})
        safe = set(names).intersection(guarded(names, self.rule.guards, Account()))
        return [hit if hit.field in safe else hit._replace(field="*") for hit in hits]

    def _offer(self, draft: Draft, is_cut: bool) -> str | None:
        offer = self.offer
        if offer is None or (offer.is_page and is_cut and not draft.records):
            return None  # a page that holds nothing would come again for ever
        shown = {None, *draft.positions} if offer.has_texts else {None}
        omissions = [omission for position, omission in draft.omissions if position in shown]
        if not (is_cut or omissions or offer.has_more):
            return None
        words = f"For more, call {self.rule.page_tool} with handle {offer.handle}"
        if any(omission.excerpt for omission in omissions):
            return f"{words} and, to choose, lines or words."
        return f"{words}."
