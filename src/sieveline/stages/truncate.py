"""`truncate_field`: caps the length of a text field."""

from collections.abc import Callable, Iterable
from itertools import compress, count
from operator import is_not
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.records.fields import EVERY_STRING, column, rewrite
from sieveline.records.intake import Records
from sieveline.records.strings import replace_strings
from sieveline.stages.clipping import ELLIPSIS, clipper
from sieveline.tokens.counting import Tokenizer, active_tokenizer


def truncate_field(
    records: Iterable[Any],
    field: params.Fields,
    max_tokens: int,
    tokenizer: Tokenizer | str | None = None,
    suffix: str = ELLIPSIS,
) -> Records:
    """Cuts a string that is over `max_tokens`, so that it fits with `suffix` added.

    >>> truncate_field([{"text": "a long way to the end"}], "text", 3, tokenizer="estimate")
    [{'text': 'a long w…'}]
    """
    return call_stage(TRUNCATE_FIELD, records, field, max_tokens, tokenizer, suffix)


def _build(fields: tuple[str, ...], cap: int, tokenizer: Tokenizer | None, suffix: str) -> Apply:
    def apply(records: Records, account: Account | None) -> Records:
        clip = clipper(cap, tokenizer or active_tokenizer(), suffix)
        output = records
        for field in fields:
            output = _clip_field(output, field, clip)
        if account:
            account.expect(records, fields)
            account.changed("clipped", list(compress(count(), map(is_not, output, records))))
        return output

    return apply


def _clip_field(records: Records, field: str, clip: Callable[[Any], Any]) -> Records:
    if field == EVERY_STRING:
        return [replace_strings(record, lambda text, _: clip(text)) for record in records]
    if "." in field:
        return [rewrite(record, field, clip) for record in records]
    output = list(records)
    for index, value in enumerate(column(records, field)):
        if (clipped := clip(value)) is not value:
            record = output[index] = records[index].copy()
            record[field] = clipped
    return output


TRUNCATE_FIELD = Definition(
    truncate_field,
    _build,
    {
        "field": params.fields,
        "max_tokens": params.amount,
        "tokenizer": params.tokenizer,
        "suffix": params.text,
    },
    role=Role.CLIP,
)
