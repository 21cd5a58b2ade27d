"""`truncate_field`: caps the length of a text field."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import compress, count
from operator import is_not
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.records.fields import EVERY_STRING, column, rewrite
from sieveline.records.intake import Record, Records
from sieveline.records.strings import replace_strings
from sieveline.stages.clipping import ELLIPSIS, clip_each
from sieveline.tokens.counting import Tokenizer, active_tokenizer

Change = Callable[[Any], Any]
Clip = Callable[[list[str]], list[str]]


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
        counter = tokenizer or active_tokenizer()
        clip = partial(clip_each, max_tokens=cap, tokenizer=counter, suffix=suffix)
        output = records
        for field in fields:
            output = _clip_field(output, field, clip)
        if account:
            account.expect(records, fields)
            account.changed("clipped", list(compress(count(), map(is_not, output, records))))
        return output

    return apply


def _clip_field(records: Records, field: str, clip: Clip) -> Records:
    if field == EVERY_STRING:
        return _clip_nested(records, _change_strings, clip)
    if "." in field:
        return _clip_nested(records, lambda record, change: rewrite(record, field, change), clip)
    texts = [value if isinstance(value, str) else "" for value in column(records, field)]
    clipped = clip(texts)
    output = list(records)
    for index in compress(count(), map(is_not, clipped, texts)):
        record = output[index] = records[index].copy()
        record[field] = clipped[index]
    return output


def _change_strings(record: Record, change: Change) -> Any:
    return replace_strings(record, lambda text, _: change(text))


def _clip_nested(records: Records, visit: Callable[[Record, Change], Any], clip: Clip) -> Records:
    """Visits the records to find their strings, clips those together, and visits them again."""
    texts: list[str] = []

    def note(value: Any) -> Any:
        if isinstance(value, str):
            texts.append(value)
        return value

    for record in records:
        visit(record, note)
    cut = {text: short for text, short in zip(texts, clip(texts), strict=True) if short is not text}
    if not cut:
        return list(records)

    def replace(value: Any) -> Any:
        return cut.get(value, value) if isinstance(value, str) else value

    return [visit(record, replace) for record in records]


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
