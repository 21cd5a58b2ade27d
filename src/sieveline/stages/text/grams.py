"""Matches by groups of characters, which sees through inflection and compounds in any language."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from sieveline.stages.text.folding import decomposed, fold
from sieveline.stages.text.formula import QueryTerms, saturations
from sieveline.stages.text.scoring import scores
from sieveline.stages.text.terms import ASCII_FOLDING, distinct, is_spaceless, spaced_out

_OPTIONAL_MARKS = (
    "\u0300-\u036f"  # accents
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670"  # Hebrew and Arabic vowels, tatweel
    "\u093c\xad\u200c\u200d"  # the nukta, soft hyphens and joiners
)
_ZEROS = 0x660, 0x6F0, 0x966, 0x9E6, 0xE50  # Arabic, Persian, Devanagari, Bengali, Thai
_SAME = {
    **dict(zip("ıđøłىیةکٱ", "idolييهكا", strict=True)),
    **dict(zip("ँीूईऊॉऑ", "ंिुइउाआ", strict=True)),  # Hindi vowels change length with an ending
    **{chr(zero + digit): str(digit) for zero in _ZEROS for digit in range(10)},
}
_HALF_NASALS = "न्", "म्", "ण्"  # Hindi may write each as a dot
_ARABIC_ARTICLE = re.compile("^(?:[وف]?[بك]?ال|[وف]?لل)(?=...)")
_LENGTH_NORM = 0.6


@cache
def _variants() -> re.Pattern[str]:
    return re.compile(f"[{_OPTIONAL_MARKS}{''.join(_SAME)}]")


def simplified(text: str) -> str:
    """Folded words between spaces, without the differences that writers are free to make.

    >>> simplified("İSTANBUL'da, Ştiinţă")
    ' istanbul da  stiinta '
    """
    if text.isascii():
        return f" {text} ".encode().translate(ASCII_FOLDING).decode()
    text = decomposed(text).casefold()
    for variant in distinct(_variants(), text):
        text = text.replace(variant, _SAME.get(variant, ""))
    for nasal in _HALF_NASALS:
        text = text.replace(nasal, "ं")
    return f" {spaced_out(text)} "


def gram_query(query: str) -> QueryTerms:
    """The groups of characters in each word of `query`, and those that join two words."""
    weights: dict[str, float] = {}
    words = fold(simplified(query)).split()
    for word in words:
        if is_spaceless(word):
            weights.update(dict.fromkeys(_groups(word, (1, 2) if word >= "\u3000" else (3,)), 1.0))
        else:
            # Hebrew and Arabic leave out vowels and attach particles, so less of a word is shared.
            sizes = (3, 4) if "\u0590" <= word < "\u0700" else (4,)
            groups = _groups(f" {_ARABIC_ARTICLE.sub('', word)} ", sizes)
            weights.update(dict.fromkeys(groups, len(groups) ** -0.25))
    for first, second in pairwise(words):
        if not is_spaceless(first) and not is_spaceless(second):
            weights[f"{first[-3:]} {second[:3]}"] = 0.5
    return QueryTerms(list(weights), whole_words=False, boosts=list(weights.values()))


def _groups(word: str, sizes: Iterable[int]) -> list[str]:
    return [word[at : at + size] for size in sizes for at in range(max(len(word) - size, 0) + 1)]


def gram_scores(texts: Iterable[str], query: QueryTerms) -> list[float]:
    """BM25 over a `gram_query`, as a share of the best score."""
    plain = list(map(simplified, texts))
    found = scores(plain, query, saturations(list(map(len, plain)), _LENGTH_NORM))
    best = max(found, default=0) or 1
    return [score / best for score in found]
