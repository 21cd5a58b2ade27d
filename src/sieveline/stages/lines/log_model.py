"""Two fitted opinions on which lines of a log explain its failure."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.lines.log_lines import Floats

WEIGHTS_FILE = "log_weights.tsv"  # `benchmarks/fit_logs.py` writes it
BIAS = "bias"

_LINES_AT_ONCE = 120  # BLAS would start threads for a larger product, and they cost more than it
_HIGHEST_SCORE = 80  # of which the exponential is still a number


class LogModel(NamedTuple):
    """A linear score, and a network's: its units count in turn for a line and against it."""

    names: list[str]  # of the features
    weights: Floats  # a row for each feature; the linear score's column, then one for each unit
    biases: Floats

    def odds(self, matrix: Floats) -> NDArray[np.float64]:
        """`matrix` has a row for each feature. The result has one for each opinion."""
        starts = range(0, matrix.shape[1], _LINES_AT_ONCE)
        products = [self.weights.T @ matrix[:, at : at + _LINES_AT_ONCE] for at in starts]
        sums = np.concatenate(products, axis=1) + self.biases[:, None]
        units = np.maximum(sums[1:], 0)
        scores = np.array([sums[0], units[::2].sum(axis=0) - units[1::2].sum(axis=0)])
        odds: NDArray[Any] = np.exp(scores.clip(-_HIGHEST_SCORE, _HIGHEST_SCORE), dtype=np.float64)
        return odds


@cache
def fitted_model() -> LogModel:
    lines = files(__package__).joinpath(WEIGHTS_FILE).read_text("ascii").splitlines()
    rows = {name: numbers for name, *numbers in (line.split("\t") for line in lines)}
    biases = np.array(rows.pop(BIAS), np.float32)
    return LogModel(list(rows), np.array(list(rows.values()), np.float32), biases)
