"""The parts of the score that do not depend on how terms are found."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from math import log

SATURATION = 1.5  # BM25's k1
WINDOW = 80  # characters from the start of one term to the start of the next
PLACES = 6  # of a score
GAP = " " * WINDOW  # joins a record's strings, so that no pair spans two


class QueryTerms:
    """Distinct terms, and the distinct pairs of neighbours among them, by index."""

    __slots__ = ("boosts", "pair_share", "pairs", "recounted", "terms", "whole_words")

    def __init__(
        self,
        terms: Sequence[str],
        pair_share: float = 0,
        whole_words: bool = True,
        recounted: Collection[str] = (),
        boosts: Sequence[float] = (),
    ) -> None:
        index: dict[str, int] = {}
        indexes = [index.setdefault(term, len(index)) for term in terms]
        self.terms = list(index)
        self.pairs = list(dict.fromkeys(pairwise(indexes))) if pair_share else []
        self.pair_share = pair_share  # of its terms' weights, which a close pair adds
        self.whole_words = whole_words
        self.recounted = recounted  # terms whose frequency is `str.count`'s, without overlaps
        self.boosts = boosts or [1.0] * len(index)  # each multiplies a distinct term's idf


def idf(holders: int, total: int) -> float:
    return log((total - holders + 0.5) / (holders + 0.5) + 1)


def saturations(lengths: Sequence[int], length_norm: float) -> list[float]:
    """For each length, the term frequency that earns half of a term's weight."""
    slope = length_norm * len(lengths) / (sum(lengths) or 1)
    return [SATURATION * (1 - length_norm + slope * length) for length in lengths]
