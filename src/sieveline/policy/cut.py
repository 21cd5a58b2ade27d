"""Follows one run's records, to learn which of them a budget cut."""

from collections.abc import Sequence

from sieveline.engine.account import Account
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.run import OVER_BUDGET, IdField, Step
from sieveline.records.fields import lookup
from sieveline.records.intake import Record, Records


class Cut:
    """`rest` holds the cut records as they came to the first budget, each with its ids."""

    def __init__(self, handle: str, page_tool: str, is_page: bool) -> None:
        self.handle = handle
        self.is_page = is_page
        self.rest: list[tuple[Record, Record]] = []
        self._page_tool = page_tool
        self._admitted: Records = []
        self._id_fields: Sequence[str] = ()
        self._positions: Sequence[int] = ()
        self._at_budget: list[tuple[int, Record]] = []

    def begin(self, admitted: Records, id_field: IdField) -> None:
        self._admitted = admitted
        self._positions = range(len(admitted))
        # "id" is what `instrument` records for a rule that names no field.
        self._id_fields = id_field if isinstance(id_field, tuple) else (id_field or "id",)

    def following(self, stage: CompiledStage) -> CompiledStage:
        """`stage`, for use before the first budget."""

        def apply(records: Records, account: Account | None) -> Records:
            output = stage.apply(records, account)
            if account and account.kept is not None:
                self._positions = [self._positions[index] for index in account.kept]
            return output

        return stage._replace(apply=apply)

    def reach_budget(self, records: Records) -> None:
        self._at_budget = list(zip(self._positions, records, strict=True))

    def offer(self, over_budget: int) -> str | None:
        """The notice's sentence, if a next page would hold anything."""
        if over_budget <= self._skipped(over_budget):
            return None
        return f"For more, call {self._page_tool} with handle {self.handle}."

    def finish(self, steps: Sequence[Step]) -> None:
        drops = [drop for step in steps for drop in step.drops if drop.reason == OVER_BUDGET]
        gone = {position for drop in drops for position in drop.positions}
        rest = [(record, self._ids(at)) for at, record in self._at_budget if at in gone]
        self.rest = rest[self._skipped(len(rest)) :]

    def _skipped(self, over_budget: int) -> int:
        """A record that is too large for a page of its own would block all that follow it."""
        return int(self.is_page and over_budget == len(self._admitted))

    def _ids(self, position: int) -> Record:
        return {field: lookup(self._admitted[position], field) for field in self._id_fields}
