"""Counts the tokens between stages, with as little recounting as stays exact."""

from typing import Any

from sieveline.engine.account import Account
from sieveline.records.intake import Records
from sieveline.tokens.counting import (
    CHARS_PER_TOKEN,
    active_serializer,
    active_tokenizer,
    estimate,
    serialize,
)
from sieveline.tokens.json_text import json_length, to_json
from sieveline.tokens.vocabularies import Vocabulary

_CHUNK = 128  # records serialized at a time, so that the text stays in the processor's cache


class Meter:
    """`tokens` is `tokens.count` of the list that the meter last saw."""

    def __init__(self) -> None:
        tokenizer = active_tokenizer()
        # Under the defaults a list's length is the sum of its records' lengths.
        self._additive = tokenizer is estimate and active_serializer() is to_json
        self._count = tokenizer.remembering() if isinstance(tokenizer, Vocabulary) else tokenizer
        self._chars = 0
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
        if self._additive and self.error is None:
            try:
                return self._settle(_length(records))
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
        if not self._additive or len(after) * 2 < len(before):
            return self.measure(after)
        dropped = [before[index] for drop in account.drops for index in drop.positions]
        return self._settle(self._chars - _length(dropped))

    def _settle(self, chars: int) -> int:
        self._chars = chars
        self.tokens = -(-max(chars + 1, len("[]")) // CHARS_PER_TOKEN)
        return self.tokens


def _length(records: Records) -> int:
    """The characters of the records' JSON, with one more for each record's separator."""
    total = 0
    for start in range(0, len(records), _CHUNK):
        total += json_length(records[start : start + _CHUNK]) - 1
    return total
