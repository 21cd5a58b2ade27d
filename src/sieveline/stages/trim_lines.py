"""`trim_lines`: fits logs, files, diffs and tables into one budget, by leaving out lines."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from sieveline.engine import params
from sieveline.engine.account import Account, Apply, TextCut
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.engine.run import OVER_BUDGET
from sieveline.records.fields import EVERY_STRING, rewrite
from sieveline.records.intake import Record, Records
from sieveline.records.strings import Place, replace_strings
from sieveline.stages.budget import note_budget, price
from sieveline.stages.lines.fitting import characters_within
from sieveline.stages.lines.sharing import fair_share
from sieveline.stages.lines.trimming import trim_text
from sieveline.stages.places import place_name
from sieveline.stages.text.query import check_query
from sieveline.tokens.counting import Tokenizer, active_serializer, active_tokenizer

_LONGEST_UNCUT = 32  # characters; a gap mark is as long
_LEAST_SHARE = 60  # tokens; later records go before a text is left with fewer
_LISTED_TEXTS = 20  # in the step's details
_LISTED_RANGES = 100


def trim_lines(
    records: Iterable[Any],
    max_tokens: int,
    field: params.Fields = "text",
    query: str | Iterable[str] | None = None,
    tokenizer: Tokenizer | str | None = None,
) -> Records:
    """Keeps the lines of each text that matter most, so that all records fit in `max_tokens`.

    >>> rows = "".join(f"{n},bolt\\n" for n in range(1, 100))
    >>> trim_lines([{"text": "id,item\\n" + rows}], 23, tokenizer="estimate")
    [{'text': 'id,item\\n1,bolt\\n2,bolt\\n3,bolt\\n[lines 5-99 of 100 omitted]\\n99,bolt\\n'}]
    """
    return call_stage(TRIM_LINES, records, max_tokens, field, query, tokenizer)


class _Text(NamedTuple):
    record: int
    field: str
    place: Place  # within the field
    text: str
    need: int  # in tokens, or one more than the budget


class _Trimmer:
    """Fits one batch of records."""

    def __init__(
        self, budget: int, fields: Sequence[str], query: str | None, tokenizer: Tokenizer
    ) -> None:
        self._budget = budget
        self._fields = fields
        self._query = query
        self._tokenizer = tokenizer
        self._serialize = active_serializer()
        self._wrapping = tokenizer(self._serialize({"": ""}))

    def fit(self, records: Records) -> tuple[Records, list[TextCut], int]:
        """The leading records that stay, what was cut from them, and their price."""
        bare_prices, texts = self._admit(records)
        records = records[: len(bare_prices)]
        if all(text.need <= self._budget for text in texts):
            spent = self._total(records)
            if spent <= self._budget:
                return records, [], spent
        room = self._budget - sum(bare_prices)
        share = fair_share([text.need for text in texts], room)
        step = 0
        while True:
            cuts = [self._cut(text, share) for text in texts if text.need > share]
            output = self._with_cuts(records, cuts)
            spent = self._total(output)
            if spent <= self._budget or not share:
                return output, cuts, spent
            # Tokens do not quite add up.
            step = max(2 * step, (spent - self._budget) // max(len(cuts), 1) + 1)
            share = max(share - step, 0)

    def _admit(self, records: Records) -> tuple[list[int], list[_Text]]:
        """The price without its texts of each record that there is room for, and those texts."""
        bare_prices: list[int] = []
        texts: list[_Text] = []
        least = 0
        for index, record in enumerate(records):
            bare, own = self._take_texts(index, record)
            bare_price = price(bare, self._tokenizer)
            if any(text.need > self._budget for text in own):
                whole_price = self._budget + 1
            else:
                whole_price = price(record, self._tokenizer)
            least += min(bare_price + sum(min(t.need, _LEAST_SHARE) for t in own), whole_price)
            has_room = least <= self._budget or (not index and bare_price <= self._budget)
            if not has_room:
                break
            bare_prices.append(bare_price)
            texts += own
        return bare_prices, texts

    def _take_texts(self, index: int, record: Record) -> tuple[Record, list[_Text]]:
        texts = []

        def take(field: str, text: str, place: Place) -> str:
            if len(text) <= _LONGEST_UNCUT:
                return text
            texts.append(_Text(index, field, place, text, self._need(text)))
            return ""

        return self._changed(record, take), texts

    def _count(self, text: str) -> int:
        """What a text adds to a record's price, escapes included. It is never free."""
        if not text:
            return 0
        return max(self._tokenizer(self._serialize({"": text})) - self._wrapping, 1)

    def _need(self, text: str) -> int:
        may_be_over = len(text) > self._budget
        if may_be_over and characters_within(text, self._budget, self._count) is not None:
            return self._budget + 1
        return self._count(text)

    def _cut(self, text: _Text, share: int) -> TextCut:
        excerpt = trim_text(text.text, share, self._count, self._query)
        keys = () if text.field == EVERY_STRING else text.field.split(".")
        place = (*enumerate(keys), *text.place)
        return TextCut(text.record, text.text, excerpt, _path(text.field, text.place), place)

    def _with_cuts(self, records: Records, cuts: Sequence[TextCut]) -> Records:
        by_record: dict[int, dict[str, str]] = {}
        for cut in cuts:
            by_record.setdefault(cut.record, {})[cut.original] = cut.excerpt.text
        output = list(records)
        for index, sent in by_record.items():
            output[index] = self._replaced(records[index], sent)
        return output

    def _replaced(self, record: Record, sent: dict[str, str]) -> Record:
        return self._changed(record, lambda _field, text, _place: sent.get(text, text))

    def _changed(self, record: Record, change: Callable[[str, str, Place], str]) -> Record:
        for field in self._fields:
            in_strings = partial(replace_strings, change=partial(change, field))
            if field == EVERY_STRING:
                record = in_strings(record)
            else:
                record = rewrite(record, field, in_strings)
        return record

    def _total(self, records: Records) -> int:
        return sum(price(record, self._tokenizer) for record in records)


def _path(field: str, place: Place) -> str:
    if field == EVERY_STRING:
        return place_name(place)
    if any(isinstance(step, tuple) for step in place):
        return f"{field}.{place_name(place)}"
    return field


def note_line_ranges(account: Account, cuts: Sequence[TextCut]) -> None:
    if cuts:
        listed = [_described(cut) for cut in cuts[:_LISTED_TEXTS]]
        account.details.update(texts_trimmed=len(cuts), line_ranges=listed)


def _described(cut: TextCut) -> dict[str, Any]:
    kept, left_out = cut.excerpt.kept_lines, cut.excerpt.cut_lines
    return {
        "record": cut.record,
        "field": cut.field,
        "lines": cut.excerpt.total_lines,
        "kept": [list(lines) for lines in kept[:_LISTED_RANGES]],
        "cut": [list(lines) for lines in left_out[:_LISTED_RANGES]],
        "complete": max(len(kept), len(left_out)) <= _LISTED_RANGES,
    }


def _build(
    max_tokens: int, fields: tuple[str, ...], query: str | None, tokenizer: Tokenizer | None
) -> Apply:
    def apply(records: Records, account: Account | None) -> Records:
        trimmer = _Trimmer(max_tokens, fields, query, tokenizer or active_tokenizer())
        output, cuts, spent = trimmer.fit(records)
        if account:
            account.expect(records, fields)
            account.arrange(range(len(output)), len(records), OVER_BUDGET)
            account.changed("trimmed", sorted({cut.record for cut in cuts}))
            account.cuts += cuts
            note_budget(account, max_tokens, spent, emptied=bool(records) and not output)
            note_line_ranges(account, cuts)
        return output

    return apply


TRIM_LINES = Definition(
    trim_lines,
    _build,
    {
        "max_tokens": params.amount,
        "field": params.fields,
        "query": params.optional(check_query),
        "tokenizer": params.tokenizer,
    },
    role=Role.BUDGET,
    per_call=("query",),
)
