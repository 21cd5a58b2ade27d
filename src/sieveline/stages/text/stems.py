"""Scores by stems: texts are rewritten as their stems, and then matched as whole words."""

from collections import Counter
from collections.abc import Sequence, Set
from functools import cache
from heapq import nlargest
from itertools import pairwise

from sieveline.stages.text.folding import normalized
from sieveline.stages.text.formula import Query, rounded, saturations
from sieveline.stages.text.scoring import scores
from sieveline.stages.text.stop_words import stop_words
from sieveline.stages.text.terms import blocks, count_terms, spaced_out, terms_of

_LONGEST_WORD = 64  # a longer one is data, and is neither split nor stemmed
_QUERY_SATURATION = 2  # BM25's k3: a term that the query repeats counts for up to three

# Relevance feedback. In a small batch the best few texts say no more than the rest.
_FEEDBACK_BATCH = 50
_FEEDBACK_TEXTS = 10
_FEEDBACK_TERMS = 20
_FEEDBACK_WEIGHT = 2


@cache
def languages() -> tuple[str, ...]:
    import Stemmer

    return tuple(Stemmer.algorithms())


def stem_scores(
    texts: Sequence[str], query: str, language: str, proximity: bool, length_norm: float
) -> list[float]:
    stems = _Stems(language, stop_words(language))
    if not (terms := terms_of(stems.rewrite(query))):  # stop words only, such as "the who"
        stems = _Stems(language, frozenset())
        terms = terms_of(stems.rewrite(query))
    boosts = [
        n * (_QUERY_SATURATION + 1) / (n + _QUERY_SATURATION) for n in Counter(terms).values()
    ]
    texts = list(map(stems.rewrite, texts))
    halves = saturations(list(map(count_terms, texts)), length_norm) if length_norm else []
    direct = scores(texts, Query(terms, proximity, boosts=boosts), halves)
    if len(texts) < _FEEDBACK_BATCH or not any(direct):
        return direct
    related = scores(texts, _feedback(texts, direct), halves)
    share = _FEEDBACK_WEIGHT * max(direct) / (max(related) or 1)
    return rounded(own and own + share * more for own, more in zip(direct, related, strict=True))


def _feedback(texts: Sequence[str], direct: Sequence[float]) -> Query:
    """A query of the terms that the best texts use most."""
    best = nlargest(_FEEDBACK_TEXTS, range(len(texts)), key=direct.__getitem__)
    usage: dict[str, float] = {}
    for index in filter(direct.__getitem__, best):
        terms = Counter(terms_of(texts[index]))
        weight = (direct[index] / direct[best[0]]) ** 2 / terms.total()
        for term, frequency in terms.items():
            usage[term] = usage.get(term, 0) + weight * frequency
    chosen = nlargest(_FEEDBACK_TERMS, usage, key=usage.__getitem__)
    return Query(chosen, boosts=[usage[term] for term in chosen])


class _Stems(dict[str, str]):
    """What stands for each word met so far in one call."""

    def __init__(self, language: str, skipped: Set[str]) -> None:
        import Stemmer

        self._stem = Stemmer.Stemmer(language, 0).stemWord
        self._skipped = skipped

    def rewrite(self, text: str) -> str:
        parts = blocks(spaced_out(normalized(text)))
        return "".join([" ".join(map(self.__getitem__, part.split(" "))) for part in parts])

    def __missing__(self, word: str) -> str:
        stems = folded = word.casefold()
        if len(word) <= _LONGEST_WORD:
            stems = "" if folded in self._skipped else self._stem(folded)
            # The whole word stays beside its parts, so that "github" still finds "GitHub".
            if word != folded and word[1:] != folded[1:] and len(parts := _camel_parts(word)) > 1:
                stems = " ".join([stems, *map(self.__getitem__, parts)])
        padded = self[word] = stems.ljust(len(word))  # distances stay as they were
        return padded


def _camel_parts(word: str) -> list[str]:
    """
    >>> _camel_parts("parseHTTPHeaderURLs")
    ['parse', 'HTTP', 'Header', 'URLs']
    """
    cuts = [
        index
        for index in range(1, len(word))
        if word[index].isupper()
        and (not word[index - 1].isupper() or sum(map(str.islower, word[index : index + 3])) == 2)
    ]
    return [word[start:stop] for start, stop in pairwise([0, *cuts, len(word)])]
