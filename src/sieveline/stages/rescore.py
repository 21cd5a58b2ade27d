"""`rescore`: scores each record against a query, from this batch alone."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.errors import PolicyError
from sieveline.records.fields import EVERY_STRING, all_are, column, has_field
from sieveline.records.intake import Records
from sieveline.records.strings import strings_in
from sieveline.stages.text.folding import fold
from sieveline.stages.text.formula import GAP, QueryTerms, saturations
from sieveline.stages.text.query import check_query
from sieveline.stages.text.scoring import scores
from sieveline.stages.text.stems import STEM_SCORES_VERSION, languages, stem_scores
from sieveline.stages.text.terms import count_terms, is_spaceless, terms_of

_PAIR_SHARE = 0.25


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
    """Writes each record's relevance to `query` into a copy of it.

    >>> rescore([{"snippet": "disk full"}, {"snippet": "all is well"}], "disk")
    [{'snippet': 'disk full', 'score': 0.277259}, {'snippet': 'all is well', 'score': 0.0}]
    """
    return call_stage(
        RESCORE, records, query, fields, into, proximity, match, language, length_norm
    )


def _build(
    query: str,
    fields: tuple[str, ...],
    into: str,
    proximity: bool,
    match: str,
    language: str,
    length_norm: float,
) -> Apply:
    if match == "stem":
        score = partial(
            stem_scores,
            query=query,
            language=language,
            proximity=proximity,
            length_norm=length_norm,
        )
    else:
        terms = terms_of(fold(query))
        whole_words = match == "word"
        recounted = [] if whole_words else list(filter(_can_overlap, dict.fromkeys(terms)))
        wanted = QueryTerms(terms, _PAIR_SHARE * proximity, whole_words, recounted)
        score = partial(_literal_scores, query=wanted, length_norm=length_norm)

    def apply(records: Records, account: Account | None) -> Records:
        output = list(map(dict.copy, records))
        for record, value in zip(output, score(record_texts(records, fields)), strict=True):
            record[into] = value
        if account:
            account.expect(records, fields)
            account.rewritten = True
        return output

    return apply


def _can_overlap(term: str) -> bool:
    """Whether it ends as it starts. "aa" is in "aaa" once, unless its script has no spaces."""
    return not is_spaceless(term) and any(term.endswith(term[:n]) for n in range(1, len(term)))


def _literal_scores(texts: list[str], query: QueryTerms, length_norm: float) -> list[float]:
    if not length_norm:
        return scores(texts, query)
    lengths = [count_terms(fold(text)) for text in texts]
    return scores(texts, query, saturations(lengths, length_norm))


def record_texts(records: Records, fields: tuple[str, ...]) -> list[str]:
    """The strings of each record as one text, in which no pair of terms can span two."""
    if EVERY_STRING not in fields:
        columns = [column(records, field) for field in fields]
        if all(all_are(str, values) for values in columns):
            return list(map(GAP.join, zip(*columns, strict=True))) if fields[1:] else columns[0]
        if any(has_field(record, field) for record in records for field in fields):
            return [GAP.join(strings_in(list(values))) for values in zip(*columns, strict=True)]
    return [GAP.join(strings_in(record)) for record in records]


def _check_language(value: Any) -> str:
    # The default is known to be good, and most calls have no use for the stemmer.
    language: str = value if value == "english" else params.choice(*languages())(value)
    return language


def _check_share(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise params.refuse(value, "a number")
    if not 0 <= value <= 1:
        raise PolicyError("must be from 0 to 1")
    return abs(float(value))


def _version(given: Mapping[str, Any]) -> int | None:
    """The literal matches follow a fixed formula. A placeholder may stand for "stem"."""
    return None if given["match"] in ("word", "substring") else STEM_SCORES_VERSION


RESCORE = Definition(
    rescore,
    _build,
    {
        "query": check_query,
        "fields": params.fields,
        "into": params.field,
        "proximity": params.flag,
        "match": params.choice("word", "substring", "stem"),
        "language": _check_language,
        "length_norm": _check_share,
    },
    role=Role.SCORE,
    per_call=("query",),
    version=_version,
)
