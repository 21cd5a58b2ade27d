"""Counts the tokens between stages, with as little recounting as stays exact."""

from collections.abc import Callable
from functools import cached_property

from sieveline.engine.account import Account
from sieveline.records.intake import Records
from sieveline.tokens import cautious_count
from sieveline.tokens.counting import (
    Tokenizer,
    active_serializer,
    active_tokenizer,
    estimate,
    serialize,
)
from sieveline.tokens.json_text import characters, dump, to_json
from sieveline.tokens.vocabularies import Vocabulary

_CHUNK = 256  # records serialized at a time, so that the text stays in the processor's cache


class Scale:
    """Counts lists of records by their characters and weight, which both add up over records."""

    def __init__(self, weigh: Callable[[bytes], int]) -> None:
        self._weigh = weigh

    @cached_property
    def _opening_weight(self) -> int:
        """What a list weighs beyond its records, each with the comma or bracket after it."""
        return 2 * self._weigh(b"[{}]") - self._weigh(b"[{},{}]")

    def size(self, records: Records) -> tuple[int, int]:
        length = weight = 0
        for start in range(0, len(records), _CHUNK):
            data = dump(records[start : start + _CHUNK])
            length += characters(data) - len("[")
            weight += self._weigh(data) - self._opening_weight
        return length, weight

    def tokens(self, length: int, weight: int) -> int:
        if not length:
            return cautious_count.in_tokens(len("[]"), self._weigh(b"[]"))
        return cautious_count.in_tokens(length + len("["), weight + self._opening_weight)


_SCALES: dict[int, Scale] = {
    id(cautious_count.cautious): Scale(cautious_count.weigh),
    id(estimate): Scale(lambda data: 0),  # with no weight, the characters decide
}


class Meter:
    """`tokens` is `tokens.count` of the list that the meter last saw."""

    def __init__(self) -> None:
        tokenizer: Tokenizer = active_tokenizer()
        self._scale = _SCALES.get(id(tokenizer)) if active_serializer() is to_json else None
        self._count = tokenizer.remembering() if isinstance(tokenizer, Vocabulary) else tokenizer
        self._length = self._weight = 0
        self.tokens = 0
        self.error: str | None = None

    def count(self, price: Callable[[Tokenizer], int]) -> int:
        """`price(tokenizer)`. Counting is telemetry, so a failure gives 0 and is noted."""
        try:
            return int(price(self._count))
        except Exception as error:
            self.error = type(error).__name__
            return 0

    def measure(self, records: Records) -> int:
        if self._scale and self.error is None:
            try:
                return self._settle(self._scale, *self._scale.size(records))
            except Exception as error:
                self.error = type(error).__name__
        self.tokens = self.count(lambda count: count(serialize(records)))
        return self.tokens

    def follow(self, before: Records, after: Records, account: Account) -> int:
        """`measure(after)`, given that `before` was measured last and `account` lies between."""
        if account.rewritten or self.error:
            return self.measure(after)
        if account.kept is None:
            return self.tokens
        if self._scale is None or len(after) * 2 < len(before):
            return self.measure(after)
        dropped = [before[index] for drop in account.drops for index in drop.positions]
        length, weight = self._scale.size(dropped)
        return self._settle(self._scale, self._length - length, self._weight - weight)

    def _settle(self, scale: Scale, length: int, weight: int) -> int:
        self._length, self._weight = length, weight
        self.tokens = scale.tokens(length, weight)
        return self.tokens
