"""Scores texts against a query."""

from collections.abc import Sequence
from functools import cache
from types import ModuleType

from sieveline.stages.text.formula import QueryTerms


def scores(texts: Sequence[str], query: QueryTerms, halves: Sequence[float] = ()) -> list[float]:
    """A score for each text. `halves` are their `saturations`, if length counts."""
    if not texts or not query.terms:
        return [0.0] * len(texts)
    found: list[float] = _tally().scores(texts, query, halves)
    return found


@cache
def _tally() -> ModuleType:
    from sieveline.stages.text import tally  # NumPy would slow `import sieveline`

    return tally
