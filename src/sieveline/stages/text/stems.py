"""Scores by stems: texts are rewritten as their stems, and then matched as whole words."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from functools import cache
from heapq import nlargest
from itertools import pairwise

from sieveline.stages.text.folding import normalized
from sieveline.stages.text.formula import PLACES, QueryTerms, saturations
from sieveline.stages.text.scoring import scores
from sieveline.stages.text.stop_words import stop_words
from sieveline.stages.text.terms import blocks, count_terms, spaced_out, terms_of

STEM_SCORES_VERSION = 2  # in fingerprints; raise it with any change to the scores

_LONGEST_WORD = 64  # a longer one is data, and is neither split nor stemmed
# In a short text all words are close together, so a pair must be worth much less than a term.
_PAIR_SHARE = 0.05
# Split into words, these would leave rare letters that match initials and variables.
_ENGLISH_FILLER = re.compile(r"(?i)\b(?:e\.g|i\.e|[a-z]{2,6}n['’]t)\b|\b['’](?:d|ll|m|re|ve)\b")

# Relevance feedback. In a small batch the best few texts say no more than the rest.
_FEEDBACK_BATCH = 50
_FEEDBACK_TEXTS = 10
_FEEDBACK_TERMS = 20
_FEEDBACK_SHARE = 0.5  # of the query's weight, so that the user's own words decide most
_FEEDBACK_FALLOFF = 4  # a text with half the best score has a sixteenth of the say


@cache
def languages() -> tuple[str, ...]:
    import Stemmer

    return tuple(Stemmer.algorithms())


def stem_scores(
    texts: Sequence[str],
    query: str,
    language: str = "english",
    proximity: bool = True,
    length_norm: float = 0.75,
) -> list[float]:
    """BM25 over stems, with a bonus for close pairs and with relevance feedback."""
    stems = _Stems(language, stop_words(language))
    wording = _ENGLISH_FILLER.sub(" ", query) if language == "english" else query
    terms = terms_of(stems.rewrite(wording))
    if not terms:  # stop words only, such as "the who"
        stems = _Stems(language, frozenset())
        terms = terms_of(stems.rewrite(query))
    repeats = list(Counter(terms).values())  # a long question repeats what it is about
    texts = list(map(stems.rewrite, texts))
    lengths = list(map(count_terms, texts))
    halves = saturations(lengths, length_norm)
    direct = scores(texts, QueryTerms(terms, _PAIR_SHARE * proximity, boosts=repeats), halves)
    if len(texts) < _FEEDBACK_BATCH or not any(direct):
        return direct
    feedback = _feedback(texts, lengths, direct, _FEEDBACK_SHARE * len(terms))
    related = scores(texts, feedback, halves)
    return [own and round(own + more, PLACES) for own, more in zip(direct, related, strict=True)]


def _feedback(
    texts: Sequence[str], lengths: Sequence[int], direct: Sequence[float], weight: float
) -> QueryTerms:
    """A query of the terms that the best texts use most, whose boosts add up to `weight`."""
    best = nlargest(_FEEDBACK_TEXTS, range(len(texts)), key=direct.__getitem__)
    padding = sum(lengths) / len(
        lengths
    )  # or the few words of a bare title would outweigh all others
    usage: dict[str, float] = {}
    for index in filter(direct.__getitem__, best):
        say = (direct[index] / direct[best[0]]) ** _FEEDBACK_FALLOFF
        for term, frequency in Counter(terms_of(texts[index])).items():
            usage[term] = usage.get(term, 0) + say * frequency / (lengths[index] + padding)
    chosen = nlargest(_FEEDBACK_TERMS, usage, key=usage.__getitem__)
    total = sum(usage[term] for term in chosen)
    return QueryTerms(chosen, boosts=[weight * usage[term] / total for term in chosen])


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
