"""Counts the tokens between stages, with as little recounting as stays exact."""

from collections.abc import Callable
from typing import Any

from sieveline.engine.account import Account
from sieveline.records.intake import Records
from sieveline.tokens import cautious_count
from sieveline.tokens.counting import (
    CHARS_PER_TOKEN,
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
    """A tokenizer as a weight that adds up over the records of a list, and its worth in tokens."""

    def __init__(self, weigh: Callable[[bytes], int], in_tokens: Callable[[int], int]) -> None:
        self._weigh = weigh
        self._in_tokens = in_tokens
        self._brackets = 2 * weigh(b"[{}]") - weigh(b"[{},{}]")

    def weight(self, records: Records) -> int:
        total = 0
        for start in range(0, len(records), _CHUNK):
            total += self._weigh(dump(records[start : start + _CHUNK])) - self._brackets
        return total

    def tokens(self, weight: int) -> int:
        return self._in_tokens(weight + self._brackets if weight else self._weigh(b"[]"))


_SCALES: dict[int, Scale] = {
    id(estimate): Scale(characters, lambda length: -(-length // CHARS_PER_TOKEN)),
    id(cautious_count.cautious): Scale(cautious_count.weigh, cautious_count.in_tokens),
}


class Meter:
    """`tokens` is `tokens.count` of the list that the meter last saw."""

    def __init__(self) -> None:
        tokenizer: Tokenizer = active_tokenizer()
        self._scale = _SCALES.get(id(tokenizer)) if active_serializer() is to_json else None
        self._count = tokenizer.remembering() if isinstance(tokenizer, Vocabulary) else tokenizer
        self._weight = 0
        self.tokens = 0
        self.error: str | None = None

    def count(self, value: Any) -> int:
        """The tokens in any value. Counting is telemetry, so a failure gives 0 and is noted."""
        try:
            return int(self._count(serialize(value)))
        except Exception as error:
            self.error = type(error).__name__
            return 0

    def measure(self, records: Records) -> int:
        if self._scale and self.error is None:
            try:
                return self._settle(self._scale, self._scale.weight(records))
            except Exception as error:
                self.error = type(error).__name__
        self.tokens = self.count(records)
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
        return self._settle(self._scale, self._weight - self._scale.weight(dropped))

    def _settle(self, scale: Scale, weight: int) -> int:
        self._weight = weight
        self.tokens = scale.tokens(weight)
        return self.tokens
