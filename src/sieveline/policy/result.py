"""A shaped tool result, and how it is laid out as text for the model."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sieveline.tokens.counting import Tokenizer, serialize

NOTICE_KEY = "_notice"

# Takes a value and a notice that the value has no place for. Budgets price the blocks it returns.
Layout = Callable[[Any, str | None], Sequence[str]]


def separate_blocks(value: Any, notice: str | None) -> Sequence[str]:
    return [serialize(value)] if notice is None else [serialize(value), notice]


class Halves(list[str]):
    """Text blocks with a second form, which some clients give the model instead."""

    other: str


def cost_of(blocks: Sequence[str], tokenizer: Tokenizer) -> int:
    tokens = sum(map(tokenizer, blocks))
    return max(tokens, tokenizer(blocks.other)) if isinstance(blocks, Halves) else tokens


class Shaped(NamedTuple):
    """What a policy made of one tool result."""

    value: Any  # an envelope, a list of records, or a screened result in its own shape
    blocks: Sequence[str]  # the text to send to the model, exactly as it was priced
    notice: str | None = None  # what was withheld, in words; `blocks` has it already
    is_error: bool = False
    untouched: bool = False  # `value` is the tool's result as it came
    run_id: str = ""
    fingerprint: str = ""

    @property
    def text(self) -> str:
        return "\n".join(self.blocks)
