"""The texts that a step cut, with the records that they were in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sieveline.engine.run import Run, Step

_OUTSIDE = -1  # in place of a record's index


class CutText(NamedTuple):
    position: int | None  # None for text outside the records
    field: str
    lines: int
    kept: Sequence[Sequence[int]]  # ranges of lines
    cut: Sequence[Sequence[int]]


def cuts_of(run: Run, step: Step) -> Iterator[CutText]:
    """Those whose record can be told. A step names it by its index in the step's own input."""
    trimmed = [at for kind, positions in step.changes if kind == "trimmed" for at in positions]
    for text in step.details.get("line_ranges", ()):
        index, facts = text["record"], (text["field"], text["lines"], text["kept"], text["cut"])
        if index == _OUTSIDE:
            yield CutText(None, *facts)
        elif len(trimmed) == 1:
            yield CutText(trimmed[0], *facts)
        elif step is run.steps[-1] and index < run.records_out:  # it keeps the leading records
            yield CutText(run.delivered[index], *facts)
