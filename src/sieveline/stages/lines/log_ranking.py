"""Ranks a log's lines by how likely they are to explain a failure, for what they cost."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.lines.log_features import Features, as_matrix, features
from sieveline.stages.lines.log_lines import SLOT_BITS, measure
from sieveline.stages.lines.log_model import LogModel
from sieveline.stages.lines.log_repeats import discount_repeats
from sieveline.stages.spans import Span
from sieveline.tokens.counting import CHARS_PER_TOKEN

Array = NDArray[Any]

# A long log is read in blocks, and only its best lines so far are remembered.
_BLOCK_CHARACTERS = 1 << 20
_BLOCK_LINES = 20_000
_CANDIDATE_BUDGETS = 8
_MOST_CANDIDATES = 20_000

# Four opinions share the say. The model's two know how builds tend to fail, and each errs in its
# own way. The rule vouches for any failure, anywhere, and the last for what is unusual.
_TRUST = np.array([0.55, 0.35, 0.07, 0.03])
_LEAST_TOTALS = np.array([0, 0, 1e-9, 0.1])  # so that next to nothing gets no whole share
_RULE = 2
_MESSAGE_SIZE = 100  # what a failure's own line is taken to cost
# A line lends its worth to its neighbours, and more to those after it.
_BEFORE = (0.03, 0.08, 0.2, 0.45)
_AFTER = (0.65, 0.42, 0.27, 0.18, 0.12, 0.08, 0.05, 0.03)

_END_SHARE = 0.04  # of the budget, for the last lines whatever they say
_VERDICT_LINES = 3
_VERDICT_SHARE = 0.25
_BLANK = 6  # the size of a line with nothing on it


class RankedLines(NamedTuple):
    """The lines that may stay, in the text's order."""

    starts: Array
    stops: Array
    sizes: Array  # what each costs, in characters of ordinary text
    worth: Array  # for its size


def ranked_lines(text: str, size: int, model: LogModel) -> RankedLines:
    """`size` is about the most characters that will be kept."""
    reader = _LogReader(text, size, model)
    for block in _blocks(text):
        reader.read(block)
    lines = reader.best_lines()
    discount_repeats(text, lines.starts, lines.stops, lines.worth, reader.is_stamped)
    end = np.flatnonzero(_is_end(lines.sizes, size))
    lines.worth[end] = lines.worth.max() + 1 + end  # the very last first
    return lines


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


class _Candidates(NamedTuple):
    starts: Array
    stops: Array
    sizes: Array
    opinions: Array  # a row for each line; for its size, and not yet shares of their totals


class _LogReader:
    """Reads blocks from the last to the first. Worth is a share of a sum over all of them."""

    def __init__(self, text: str, size: int, model: LogModel) -> None:
        self._text = text
        self._size = size
        self._model = model
        self.is_stamped = False
        self._candidates: _Candidates | None = None
        self._totals = _LEAST_TOTALS.copy()
        self._blocks_with_failure = np.zeros(1 << SLOT_BITS, np.int32)  # by pattern

    def read(self, block: Span) -> None:
        found = self._scored(block)
        order = np.argsort(-self._worth(found), kind="stable")
        spent = np.cumsum(np.minimum(found.sizes[order], self._size // 3 + 1))
        best = order[: spent.searchsorted(_CANDIDATE_BUDGETS * self._size) + 1]
        found = self._narrowed(found, best)
        if self._candidates:
            found = _Candidates(*map(np.concatenate, zip(found, self._candidates, strict=True)))
        most = max(_MOST_CANDIDATES, self._size)
        if len(found.sizes) > 2 * most:
            found = self._narrowed(found, np.argsort(-self._worth(found), kind="stable")[:most])
        self._candidates = found

    def best_lines(self) -> RankedLines:
        found = self._candidates
        assert found, "no block was read"
        return RankedLines(found.starts, found.stops, found.sizes, self._worth(found))

    def _scored(self, block: Span) -> _Candidates:
        start, stop = block
        lines = measure(self._text[start:stop])
        self.is_stamped |= lines.stamp_cost > 0
        named = features(lines, later_tokens=(len(self._text) - stop) / CHARS_PER_TOKEN)
        by_rule = self._rule(named, lines.traits["pattern"])
        odds = [*self._model.odds(as_matrix(named)), by_rule, _unusual(named)]
        self._totals += np.sum(odds, axis=1)

        sizes = (lines.costs + np.float64(lines.stamp_cost)) * CHARS_PER_TOKEN
        around = _spread(np.minimum(sizes, self._size + 1) + 2 * CHARS_PER_TOKEN)
        opinions = np.column_stack([_spread(opinion) / around for opinion in odds])
        # A failure's own line says the most, and no less for being long.
        own = by_rule * _is_failure(named) / _MESSAGE_SIZE
        opinions[:, _RULE] = np.maximum(opinions[:, _RULE], own)
        bounds = lines.bounds + start
        return _Candidates(bounds[:-1], bounds[1:], sizes, opinions)

    def _rule(self, named: Features, patterns: Array) -> Array:
        """A pattern of failure is worth the same however often it comes, and its first the most."""
        alarm, doubt = named["own alarm"] > 0, named["own doubt"] > 0
        gravity = _is_failure(named) + 0.2 * alarm + 0.1 * doubt + 0.005
        gravity *= 1 - 0.9 * named["success"]
        share_of_pattern = named["own novelty"] ** 2 + named["first of its pattern"]
        familiarity = (1.0 + self._blocks_with_failure[patterns]) ** 2
        self._blocks_with_failure[patterns[alarm]] += 1
        worth: Array = gravity * share_of_pattern / familiarity
        return worth

    def _worth(self, found: _Candidates) -> Array:
        worth: Array = np.einsum("lo,o->l", found.opinions, _TRUST / self._totals)
        return worth

    def _narrowed(self, found: _Candidates, best: Array) -> _Candidates:
        """Only the `best` lines, and those that end the log."""
        chosen = np.zeros(len(found.sizes), np.bool_)
        chosen[best] = True
        if found.stops[-1] == len(self._text):
            last = slice(-self._size - 1, None)
            chosen[last] |= _is_end(found.sizes[last], self._size)
        return _Candidates(*(column[chosen] for column in found))


def _is_failure(named: Features) -> Array:
    is_failure: Array = named["own strong"] | named["bad exit"]
    return is_failure


def _unusual(named: Features) -> Array:
    """Among a service's routine, a line of new words is news. In a build, too many are."""
    is_uneasy = (named["own alarm"] + named["own doubt"] > 0) | named["warning"]
    worth: Array = named["word rarity"] ** 2 * (0.1 + is_uneasy)
    return worth


def _spread(values: Array) -> Array:
    return np.convolve(values, (*_BEFORE, 1, *_AFTER))[len(_BEFORE) : -len(_AFTER)]


def _is_end(sizes: Array, size: int) -> Array:
    """The last lines: a small share of the budget, or more to reach a tool's verdict."""
    to_end = np.cumsum(sizes[::-1])[::-1]
    written_to_end = np.cumsum(sizes[::-1] > _BLANK)[::-1]
    is_end: Array = (to_end <= _END_SHARE * size) | (written_to_end <= 1)
    return is_end | (written_to_end <= _VERDICT_LINES) & (to_end <= _VERDICT_SHARE * size)
