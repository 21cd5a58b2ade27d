"""What stays of a log: its best lines, in runs that are worth their gap marks."""

import numpy as np

from sieveline.stages.lines.boundaries import ORDINARY_LINE, head_stop, tail_start
from sieveline.stages.lines.layouts import MARK_SIZE, Layout
from sieveline.stages.lines.log_model import fitted_model
from sieveline.stages.lines.log_ranking import Array, ranked_lines
from sieveline.stages.spans import Span

_MOST_PASSED_OVER = 8
_LARGE_SHARE = 0.05  # of the budget


def log_layout(text: str, size: int) -> Layout:
    """`size` is about the most characters that will be asked for."""
    starts, stops, sizes, worth = ranked_lines(text, size, fitted_model())
    joined = stops[:-1] == starts[1:]
    order = np.argsort(-worth, kind="stable")
    rank = np.argsort(order)
    # A line alone adds a gap mark, one beside a better line adds none, and one between two saves.
    marks = np.ones(len(rank), np.intp)
    marks[1:] -= joined & (rank[:-1] < rank[1:])
    marks[:-1] -= joined & (rank[1:] < rank[:-1])

    def layout(size: int) -> list[Span]:
        is_huge = sizes > max(size // 2, 2 * ORDINARY_LINE)
        costs = np.where(is_huge, size // 3, sizes) + MARK_SIZE * marks
        chosen = np.zeros(len(order), np.bool_)
        chosen[order] = _leading_within(costs[order], size)
        _fill_small_gaps(chosen, joined, sizes)
        whole, split = chosen & ~is_huge, chosen & is_huge
        runs_on = joined & whole[:-1] & whole[1:]
        run_starts = starts[whole & ~np.append(False, runs_on)]
        run_stops = stops[whole & ~np.append(runs_on, False)]
        kept = list(zip(run_starts.tolist(), run_stops.tolist(), strict=True))
        for start, stop in zip(starts[split].tolist(), stops[split].tolist(), strict=True):
            kept.append((start, min(head_stop(text, start, size // 5, huge=0), stop)))
            kept.append((max(tail_start(text, stop, size // 10, huge=0), start), stop))
        return kept

    return layout


def _leading_within(costs: Array, size: int) -> Array:
    """Which lines fit, taken in order. A few large ones are passed over to fill the room."""
    is_open = np.ones(len(costs), np.bool_)
    for _ in range(_MOST_PASSED_OVER):
        spent = np.cumsum(costs * is_open)
        taken = np.flatnonzero(spent <= size).max(initial=-1) + 1
        if taken == len(costs) or costs[taken] < _LARGE_SHARE * size:
            break
        is_open[taken] = False
    is_open[taken:] = False
    return is_open


def _fill_small_gaps(chosen: Array, joined: Array, sizes: Array) -> None:
    """Adds the lines that cost less than the mark that would stand for them."""
    kept = np.flatnonzero(chosen)
    before, after = kept[:-1], kept[1:]
    spent = np.cumsum(sizes)
    breaks = np.concatenate([[0], np.cumsum(~joined)])
    is_small = (spent[after - 1] - spent[before] <= MARK_SIZE) & (breaks[before] == breaks[after])
    is_small &= after - before > 1
    for first, last in zip(before[is_small].tolist(), after[is_small].tolist(), strict=True):
        chosen[first:last] = True
