"""`rescore`: scores each record against a query, from this batch alone."""

import math
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.stage import Definition
from sieveline.records.fields import has_field, lookup
from sieveline.records.intake import Records
from sieveline.records.strings import strings_in


def rescore(
    records: Iterable[Any],
    query: str | Iterable[str],
    fields: params.Fields = ("snippet",),
    into: str = "score",
    proximity: bool = True,
    match: str = "word",
    language: str = "english",
    length_norm: float = 0,
) -> Records:
    """Writes each record's relevance to `query` into a copy of it."""
    return RESCORE.call(records, query, fields, into, proximity, match, language, length_norm)


def _words(text: str) -> list[tuple[str, int]]:
    import regex

    folded = unicodedata.normalize("NFKC", text).casefold()
    return [(m[0], m.start()) for m in regex.finditer(r"[\p{L}\p{M}\p{N}]+", folded)]


def _build(query: str, fields: tuple[str, ...], into: str, proximity: bool, *_: Any) -> Apply:
    terms = [term for term, _ in _words(query)]

    def apply(records: Records, account: Account | None) -> Records:
        whole = "*" in fields or not any(has_field(r, f) for r in records for f in fields)
        values = records if whole else [[lookup(r, f) for f in fields] for r in records]
        texts = [list(map(_words, strings_in(value))) for value in values]
        tfs = {t: [sum(w == t for s in text for w, _ in s) for text in texts] for t in terms}
        dfs = {t: sum(map(bool, tf)) for t, tf in tfs.items()}
        idf = {t: math.log((len(texts) - df + 0.5) / (df + 0.5) + 1) for t, df in dfs.items()}
        output = []
        for i, record in enumerate(records):
            score = sum((idf[t] * tf[i] / (tf[i] + 1.5) for t, tf in tfs.items()), 0.0)
            for a, b in dict.fromkeys(pairwise(terms)) if proximity else ():
                gaps = (q - p for s in texts[i] for v, p in s if v == a for w, q in s if w == b)
                score += (idf[a] + idf[b]) / 4 * any(1 <= gap <= 80 for gap in gaps)
            output.append({**record, into: round(score, 6)})
        if account:
            account.expect(records, fields)
            account.rewritten = True
        return output

    return apply


def _check_query(value: Any) -> str:
    if isinstance(value, int | float):
        return str(value)
    return " ".join(map(params.text, params.ordered(value, "a string or a list of strings")))


RESCORE = Definition(
    rescore,
    _build,
    {
        "query": _check_query,
        "fields": params.fields,
        "into": params.field,
        "proximity": params.flag,
        "match": params.choice("word", "substring", "stem"),
        "language": params.text,
        "length_norm": params.amount,
    },
    per_call=("query",),
)
