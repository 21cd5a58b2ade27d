"""Makes the second copy of a line give way to the first."""

import re

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.lines.line_forms import STAMP
from sieveline.stages.lines.log_lines import Indexes
from sieveline.stages.lines.terminal import COLOUR

_REPEAT = 0.1  # what a second copy of a line is worth
_SHORTEST = 8  # characters; shorter lines cost less than the gap that they would leave
_LONGEST = 2_000
_COLOUR = re.compile(COLOUR)
_STAMP = re.compile(f"(?m)^{STAMP}")


def discount_repeats(
    text: str, starts: Indexes, stops: Indexes, worth: NDArray[np.float64], is_stamped: bool
) -> None:
    """Changes `worth`: the best copy of a line gains that of the others, and they give way."""
    order = np.argsort(-worth, kind="stable")
    order = order[(stops - starts)[order] <= _LONGEST]
    if not len(order):
        return
    spans = zip(starts[order].tolist(), stops[order].tolist(), strict=True)
    joined = _COLOUR.sub("", "\n".join([text[start:stop].rstrip() for start, stop in spans]))
    if is_stamped:
        joined = _STAMP.sub("", joined)
    lines = list(map(str.strip, joined.split("\n")))
    best_copies: dict[str, int] = {}
    originals = np.array(list(map(best_copies.setdefault, lines, order.tolist())))
    is_copy = (originals != order) & (np.array(list(map(len, lines))) >= _SHORTEST)
    copies = order[is_copy]
    np.add.at(worth, originals[is_copy], worth[copies])
    worth[copies] *= _REPEAT
