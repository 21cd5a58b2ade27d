"""`focus`: spends one budget on the sentences that bear most on a query."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.engine.run import OVER_BUDGET
from sieveline.records.fields import EVERY_STRING, column
from sieveline.records.intake import Record, Records
from sieveline.records.strings import strings_in
from sieveline.stages.budget import note_budget, price
from sieveline.stages.clipping import ELLIPSIS
from sieveline.stages.text.excerpts import Sentence, SplitRecord
from sieveline.stages.text.formula import QueryTerms
from sieveline.stages.text.grams import gram_query, gram_scores
from sieveline.stages.text.query import check_query
from sieveline.stages.text.sentences import pieces, runs_on, sentences
from sieveline.tokens.counting import Tokenizer, active_serializer, active_tokenizer, estimate

# Only the best records are split into sentences: at least so many, and so many budgets' worth.
_SHORTLIST_RECORDS = 6
_SHORTLIST_BUDGETS = 4
_MOST_OVERSIZED = 100  # records passed over because their other fields alone are over budget
_MOST_MISSES = 6  # sentences tried for the last of the budget

# Likewise, of a very long text only the best blocks are split. These are in characters.
_BLOCK = 2_000
_LEAST_READ = 100_000
_READ_PER_TOKEN = 40

_RECORD_WEIGHT = 1.5  # a record's score, against that of a sentence in it
_NEXT_SENTENCE = 0.15  # the share of a score that carries over a full stop
_SAME_SENTENCE = 0.5  # and over a break that may be inside a sentence
_SHORTEST_PIECE = 12


def focus(
    records: Iterable[Any],
    query: str | Iterable[str],
    max_tokens: int,
    field: str = "snippet",
    tokenizer: Tokenizer | str | None = None,
) -> Records:
    """Keeps the sentences most relevant to `query` that fit in `max_tokens`, best record first.

    >>> focus([{"snippet": "It rained all day. The disk is full. Lunch was late."}], "disk", 17)
    [{'snippet': '… The disk is full. …'}]
    """
    return call_stage(FOCUS, records, query, max_tokens, field, tokenizer)


def _build(query: str, max_tokens: int, field: str, tokenizer: Tokenizer | None) -> Apply:
    wanted = gram_query(query)

    def apply(records: Records, account: Account | None) -> Records:
        relevance = gram_scores(_texts(records, field), wanted)
        packer = _Packer(max_tokens, tokenizer or active_tokenizer(), wanted, relevance)
        kept, spent = packer.pack(records, field)
        if account:
            account.expect(records, (field,))
            account.arrange(list(kept), len(records), OVER_BUDGET)
            account.changed("focused", sorted(i for i in kept if kept[i] is not records[i]))
            note_budget(account, max_tokens, spent, emptied=bool(records) and not kept)
        return list(kept.values())

    return apply


def _texts(records: Records, field: str) -> list[str]:
    """The field's text, or all of a record's where the field has none."""
    values = records if field == EVERY_STRING else column(records, field)
    return [
        (value if type(value) is str else " ".join(strings_in(value)))
        or " ".join(strings_in(record))
        for value, record in zip(values, records, strict=True)
    ]


class _Packer:
    """Fills one budget. Records go by their index in the input."""

    def __init__(
        self, budget: int, tokenizer: Tokenizer, query: QueryTerms, relevance: Sequence[float]
    ) -> None:
        self._budget = budget
        self._tokenizer = tokenizer
        self._query = query
        self._relevance = relevance
        self._sources: dict[int, SplitRecord] = {}
        self._bare: dict[int, int] = {}  # the price of a record with none of its sentences

    def pack(self, records: Records, field: str) -> tuple[dict[int, Record], int]:
        """What is left of each record that stays, best first, and the price of it all."""
        order = sorted(range(len(records)), key=self._relevance.__getitem__, reverse=True)
        if self._shortlist(SplitRecord(index, records[index], field) for index in order):
            whole = {index: records[index] for index in order}
            if (spent := self._total(whole)) <= self._budget:
                return whole, spent
        candidates = [s for passage in self._passages() for s in passage.split(sentences)]
        chosen = self._choose(self._ranked(candidates))
        while True:
            kept = self._excerpts(chosen)
            excess = sum(price(record, self._tokenizer) for record in kept.values()) - self._budget
            if excess <= 0:
                return kept, self._budget + excess
            half = len(chosen) // 2
            while len(chosen) > half and excess > 0:  # tokens do not quite add up
                excess -= max(chosen.popitem()[1], 1)

    def _shortlist(self, sources: Iterable[SplitRecord]) -> bool:
        """Takes the leading records that could fit. True if the whole batch may."""
        worth = oversized = 0
        enough = _SHORTLIST_BUDGETS * self._budget
        for source in sources:
            full = worth > enough and len(self._sources) >= _SHORTLIST_RECORDS
            if full or oversized >= _MOST_OVERSIZED:
                return False
            bare = price(source.excerpt(()), self._tokenizer)
            if bare > self._budget:
                oversized += 1
            else:
                self._sources[source.index], self._bare[source.index] = source, bare
                worth += bare + sum(map(estimate, source.strings))
        return not oversized and worth <= enough

    def _passages(self) -> list[Sentence]:
        """The shortlist's text, or its best blocks if it is far more than could be delivered."""
        passages = [passage for source in self._sources.values() for passage in source.passages()]
        room = max(_LEAST_READ, _READ_PER_TOKEN * self._budget)
        if sum(len(passage.text) for passage in passages) <= room:
            return passages
        in_blocks = partial(pieces, longest=_BLOCK)
        blocks = [block for passage in passages for block in passage.split(in_blocks)]
        best = set()
        for block in self._ranked(blocks):
            best.add(block)
            if (room := room - len(block.text)) < 0:
                break
        return [block for block in blocks if block in best]

    def _total(self, records: Mapping[int, Record]) -> int:
        """The price of `records`, or as much of it as shows that they are over budget."""
        spent = 0
        for record in records.values():
            if (spent := spent + price(record, self._tokenizer)) > self._budget:
                break
        return spent

    def _ranked(self, parts: Sequence[Sentence]) -> list[Sentence]:
        """Best first, by a sentence's own score, its neighbours' and its record's."""
        own = gram_scores((sentence.text for sentence in parts), self._query)
        links = [self._link(*neighbours) for neighbours in pairwise(parts)]
        before, after = _carried(own, links), _carried(own[::-1], links[::-1])[::-1]
        values = [
            score + earlier + later + _RECORD_WEIGHT * self._relevance[sentence.record]
            for sentence, score, earlier, later in zip(parts, own, before, after, strict=False)
        ]
        return [parts[i] for i in sorted(range(len(own)), key=values.__getitem__, reverse=True)]

    def _link(self, first: Sentence, second: Sentence) -> float:
        if first.record != second.record or first.string != second.string:
            return 0
        text = self._sources[first.record].strings[first.string]
        return _SAME_SENTENCE if runs_on(text, first.stop) else _NEXT_SENTENCE

    def _choose(self, ranked: Sequence[Sentence]) -> dict[Sentence, int]:
        """The sentences that seem to fit, best first, each with what it adds to the price."""
        chosen: dict[Sentence, int] = {}
        edges: dict[int, set[int]] = {}  # by record, where its chosen sentences start and stop
        waiting = list(reversed(ranked))
        left, misses, may_cut = self._budget, 0, True
        serialize = active_serializer()
        wrapping = self._tokenizer(serialize({"": ""}))
        while waiting and misses < _MOST_MISSES:
            sentence = waiting.pop()
            bare = self._bare[sentence.record]
            if near := edges.get(sentence.record):
                joins = not near.isdisjoint(_around(sentence))
                added = f" {sentence.text}" if joins else f" {sentence.text} {ELLIPSIS}"
                cost = own = self._tokenizer(serialize({"": added})) - wrapping
            elif bare <= left:
                cost = price(self._sources[sentence.record].excerpt([sentence]), self._tokenizer)
                own = cost - bare
            else:
                continue
            if cost <= left:
                chosen[sentence] = cost
                edges.setdefault(sentence.record, set()).update((sentence.start, sentence.stop))
                left -= cost
            elif may_cut and bare + own > self._budget and 2 * left > self._budget:
                # It could never be delivered whole, and much of the budget is unspent.
                may_cut = False
                waiting += reversed(self._parts(sentence, (left - cost + own) / own))
            else:
                misses += 1
        return chosen

    def _parts(self, sentence: Sentence, share: float) -> list[Sentence]:
        """A sentence in ranked pieces, about four of which make up the `share` that fits."""
        longest = max(int(len(sentence.text) * share / 4), _SHORTEST_PIECE)
        return self._ranked(sentence.split(partial(pieces, longest=longest)))

    def _excerpts(self, chosen: Iterable[Sentence]) -> dict[int, Record]:
        by_record: dict[int, list[Sentence]] = {}
        for sentence in chosen:
            by_record.setdefault(sentence.record, []).append(sentence)
        return {index: self._sources[index].excerpt(some) for index, some in by_record.items()}


def _around(sentence: Sentence) -> tuple[int, ...]:
    return sentence.start - 1, sentence.start, sentence.stop, sentence.stop + 1


def _carried(scores: Sequence[float], links: Sequence[float]) -> list[float]:
    """What each score gains from those before it, fading at each link."""
    steps = zip(scores, links, strict=False)
    return list(accumulate(steps, lambda gain, step: (gain + step[0]) * step[1], initial=0.0))


FOCUS = Definition(
    focus,
    _build,
    {
        "query": check_query,
        "max_tokens": params.amount,
        "field": params.field,
        "tokenizer": params.tokenizer,
    },
    role=Role.BUDGET | Role.CLIP | Role.ORDER,
    per_call=("query",),
)
