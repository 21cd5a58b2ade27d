"""What stays of a log: the lines most likely to explain a failure, for what they cost."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.lines.boundaries import ORDINARY_LINE, head_stop, tail_start
from sieveline.stages.lines.excerpt import Span
from sieveline.stages.lines.layouts import MARK_SIZE, Layout
from sieveline.stages.lines.log_features import Features, as_matrix, features
from sieveline.stages.lines.log_lines import measure
from sieveline.stages.lines.log_weights import WEIGHTS
from sieveline.tokens.counting import CHARS_PER_TOKEN

Array = NDArray[Any]

# A long log is read in blocks, and only each block's best lines are remembered.
_BLOCK_CHARACTERS = 1 << 20
_BLOCK_LINES = 20_000
_CANDIDATE_BUDGETS = 5

# The fitted model knows how builds tend to fail. The rule vouches for any failure, anywhere.
_RULE_SHARE = 0.2
# A line lends its worth to five lines before it and five after, and more to those after.
_SPREAD = np.array([0, 0.05, 0.1, 0.25, 0.5, 1, 0.7, 0.5, 0.4, 0.3, 0.2])
_REPEAT = 0.1  # what a second copy of a line is worth
_SHORTEST_REPEAT = 8  # characters; shorter lines cost less than the gap that they would leave
_LONGEST_REPEAT = 2_000
_MOST_PASSED_OVER = 8
_LARGE_SHARE = 0.05  # of the budget
_END_SHARE = 0.04  # of the budget, for the last lines whatever they say


class _Candidates(NamedTuple):
    starts: Array
    stops: Array
    sizes: Array  # what each costs, in characters of ordinary text
    by_model: Array  # worth for its size
    by_rule: Array


def log_layout(text: str, size: int, weights: Mapping[str, float] = WEIGHTS) -> Layout:
    """`size` is about the most characters that will be asked for."""
    starts, stops, sizes, worth = _ranked(text, size, weights)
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


def _ranked(text: str, size: int, weights: Mapping[str, float]) -> tuple[Array, ...]:
    """The start, stop, size and worth of the lines that may stay, in the text's order."""
    blocks = [_block_candidates(text, block, size, weights) for block in _blocks(text)][::-1]
    found = _Candidates(*map(np.concatenate, zip(*(lines for lines, _ in blocks), strict=True)))
    worth = _blend(found.by_model, found.by_rule, sum(totals for _, totals in blocks))
    _discount_repeats(text, found, worth)
    to_end = np.cumsum(found.sizes[::-1])[::-1]
    is_end = _is_end(to_end, size)
    worth[is_end] = worth.max() + 1 / to_end[is_end]
    return found.starts, found.stops, found.sizes, worth


def _blocks(text: str) -> Iterator[Span]:
    """From the end, so that the last lines are seen with all of their context."""
    stop = len(text)
    while stop:
        length = _BLOCK_CHARACTERS
        while text.count("\n", max(stop - length, 0), stop) > _BLOCK_LINES:
            length //= 2
        start = max(stop - length, 0)
        if start:
            start = text.find("\n", start, stop - 1) + 1 or start
        yield start, stop
        stop = start


def _block_candidates(
    text: str, block: Span, size: int, weights: Mapping[str, float]
) -> tuple[_Candidates, Array]:
    """A block's best lines, and the sums of the model's and the rule's worth over all of it."""
    start, stop = block
    lines = measure(text[start:stop])
    named = features(lines, later_tokens=(len(text) - stop) / CHARS_PER_TOKEN)
    coefficients = np.array([weights[name] for name in named], np.float32)
    by_model = np.exp(np.einsum("f,fl->l", coefficients, as_matrix(named)), dtype=np.float64)
    by_rule = _rule(named)
    totals = np.array([by_model.sum(), by_rule.sum()])

    sizes = lines.costs * np.float64(CHARS_PER_TOKEN)
    around = _spread(np.minimum(sizes, size + 1) + 2 * CHARS_PER_TOKEN)
    by_model, by_rule = _spread(by_model) / around, _spread(by_rule) / around
    order = np.argsort(-_blend(by_model, by_rule, totals), kind="stable")
    spent = np.cumsum(np.minimum(sizes[order], size // 3 + 1))
    chosen = np.zeros(len(sizes), np.bool_)
    chosen[order[: spent.searchsorted(_CANDIDATE_BUDGETS * size) + 1]] = True
    if stop == len(text):
        chosen |= _is_end(np.cumsum(sizes[::-1])[::-1], size)
    bounds = lines.bounds + start
    columns = bounds[:-1], bounds[1:], sizes, by_model, by_rule
    return _Candidates(*(column[chosen] for column in columns)), totals


def _rule(named: Features) -> Array:
    """Each pattern of failure is worth the same however often it comes, and its first the most."""
    gravity = named["own strong"] + 0.2 * (named["own alarm"] > 0) + 0.1 * (named["own doubt"] > 0)
    share_of_pattern = named["own novelty"] ** 2 + named["first of its pattern"]
    worth: Array = (gravity + 0.005) * share_of_pattern * (1 - 0.9 * named["success"])
    return worth


def _spread(values: Array) -> Array:
    reach = len(_SPREAD) // 2
    return np.convolve(values, _SPREAD)[reach:-reach]


def _blend(by_model: Array, by_rule: Array, totals: Any) -> Array:
    blended: Array = (1 - _RULE_SHARE) * by_model / totals[0] + _RULE_SHARE * by_rule / totals[1]
    return blended


def _is_end(to_end: Array, size: int) -> Array:
    """The last lines, and at least one that is not blank."""
    is_end: Array = to_end <= _END_SHARE * size
    is_end[np.flatnonzero(to_end > MARK_SIZE).max(initial=0) :] = True
    return is_end


def _discount_repeats(text: str, found: _Candidates, worth: Array) -> None:
    """The best copy of a line gains some of the others' worth, and they give way."""
    order = np.argsort(-worth, kind="stable")
    best_copies: dict[str, int] = {}
    ranked = order.tolist()
    spans = zip(found.starts[order].tolist(), found.stops[order].tolist(), strict=True)
    for place, (start, stop) in enumerate(spans):
        if _SHORTEST_REPEAT <= stop - start <= _LONGEST_REPEAT:
            ranked[place] = best_copies.setdefault(text[start:stop], ranked[place])
    originals = np.array(ranked)
    is_copy = originals != order
    copies = order[is_copy]
    np.add.at(worth, originals[is_copy], worth[copies] / 2)
    worth[copies] *= _REPEAT
