"""`trim_to_budget`, and the pricing that every budget shares."""

from collections.abc import Iterable, Iterator
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.engine.run import OVER_BUDGET
from sieveline.records.intake import Record, Records
from sieveline.tokens.counting import (
    CHARS_PER_TOKEN,
    Tokenizer,
    active_serializer,
    active_tokenizer,
    count_each,
    most_characters,
)
from sieveline.tokens.json_text import to_json

RECORD_OVERHEAD = 2  # for the separator and brackets around a record
_WORTH_SPARING = 1 << 16  # characters


def trim_to_budget(
    records: Iterable[Any],
    max_tokens: int,
    tokenizer: Tokenizer | str | None = None,
    min_records: int = 0,
) -> Records:
    """Keeps the leading records that fit in `max_tokens`, and always the first `min_records`.

    >>> trim_to_budget([{"n": 1}, {"n": 2}, {"n": 3}], max_tokens=20)
    [{'n': 1}, {'n': 2}]
    """
    return call_stage(TRIM_TO_BUDGET, records, max_tokens, tokenizer, min_records)


def price(record: Record, tokenizer: Tokenizer) -> int:
    return tokenizer(active_serializer()(record)) + RECORD_OVERHEAD


def prices(records: Iterable[Record], tokenizer: Tokenizer, budget: int) -> Iterator[int]:
    """The `price` of each record in turn, reading little further than `budget` would reach."""
    texts = map(active_serializer(), records)
    counts = count_each(texts, tokenizer, ahead=CHARS_PER_TOKEN * budget)
    return (count + RECORD_OVERHEAD for count in counts)


def is_far_over(record: Record, budget: int, tokenizer: Tokenizer) -> bool:
    """Spares a record with a huge text two copies of itself."""
    longest = max(most_characters(budget, tokenizer), _WORTH_SPARING)
    has_huge_text = any(type(value) is str and len(value) > longest for value in record.values())
    return has_huge_text and active_serializer() is to_json


def leading_within(
    records: Records, budget: int, tokenizer: Tokenizer, at_least: int = 0
) -> tuple[int, int]:
    """How many of the leading records fit, and what they cost."""
    spent = kept = 0
    if records and not at_least and is_far_over(records[0], budget, tokenizer):
        return kept, spent
    for cost in prices(records, tokenizer, budget):
        if spent + cost > budget and kept >= at_least:
            break
        spent += cost
        kept += 1
    return kept, spent


def note_budget(account: Account, budget: int, spent: int, emptied: bool) -> None:
    account.details.update(budget=budget, overrun=max(spent - budget, 0), emptied=emptied)


def _build(max_tokens: int, tokenizer: Tokenizer | None, min_records: int) -> Apply:
    def apply(records: Records, account: Account | None) -> Records:
        kept, spent = leading_within(
            records, max_tokens, tokenizer or active_tokenizer(), min_records
        )
        if account:
            account.arrange(range(kept), len(records), OVER_BUDGET)
            note_budget(account, max_tokens, spent, emptied=bool(records) and not kept)
        return records[:kept]

    return apply


TRIM_TO_BUDGET = Definition(
    trim_to_budget,
    _build,
    {"max_tokens": params.amount, "tokenizer": params.tokenizer, "min_records": params.amount},
    role=Role.BUDGET,
)
