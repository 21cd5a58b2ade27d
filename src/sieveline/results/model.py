"""A tool result, whatever form it came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from sieveline.tokens.counting import Tokenizer, count_each

NOTICE_KEY = "_notice"
TOOLS_NOTICE_KEY = "_notice_from_tool"

# Two kinds of part that never hold the records.
SUMMARY = "summary text"  # some clients give it to the model in place of the structured data
OTHER_TEXT = "other text"

Parts = dict[int, Any]


class ToolResult(NamedTuple):
    parts: Parts  # what a model reads, in order: each is a text or JSON data
    kinds: Mapping[int, str] = {}  # of the parts that accompany the data, as a notice names them
    labels: Any = None  # for the client: screened and redacted, but not priced
    wrapper: str | None = None  # the key that the data also lies under, as JSON
    is_error: bool = False
    notice: str | None = None
    compact: bool = True  # False keeps the layout that its JSON came with


@dataclass(slots=True)
class Encoded:
    """A result in its own form, with the text that a model reads of it."""

    value: Any
    blocks: Sequence[str]
    structured: str | None = None  # what some clients give the model in place of `blocks`
    has_more: bool = False  # `value` holds more than `blocks` shows, such as an image
    is_joined: bool = False  # `blocks` go as one string, with a newline between them
    notice: str | None = None
    is_changed: bool = False
    _counted: tuple[Tokenizer, int] | None = field(default=None, compare=False, repr=False)

    def changed(self, notice: str | None) -> "Encoded":
        return Encoded(
            self.value, self.blocks, self.structured, self.has_more, self.is_joined, notice, True
        )

    @property
    def text(self) -> str:
        return "\n".join(self.blocks)

    def tokens_in_blocks(self, count: Tokenizer) -> int:
        """Kept, since the recorder and the budget both ask it of an unchanged result."""
        if self._counted is None or self._counted[0] is not count:
            self._counted = count, sum(count_each(self.blocks, count))
        return self._counted[1]

    def tokens(self, count: Tokenizer) -> int:
        in_blocks = self.tokens_in_blocks(count)
        return in_blocks if self.structured is None else max(in_blocks, count(self.structured))


class Codec(Protocol):
    """Reads one result when it is made. A later page is written by one that read nothing."""

    received: Any  # as JSON data, from which the same codec can be made again
    texts: Sequence[str]  # those that it came with
    result: ToolResult

    def __init__(self, received: Any = None, is_error: bool = False) -> None: ...

    def unchanged(self) -> Encoded: ...

    def write(self, result: ToolResult) -> Encoded: ...

    def withhold(self, words: str) -> Encoded:
        """A result that holds `words`, and nothing of the tool's."""


def with_notice(fields: Mapping[str, Any], notice: str | None) -> dict[str, Any]:
    """A tool must not be able to speak as the notice does, so its own gets another key."""
    own_key = TOOLS_NOTICE_KEY
    while own_key in fields:
        own_key += "_"
    renamed = {own_key if key == NOTICE_KEY else key: value for key, value in fields.items()}
    return {**renamed, NOTICE_KEY: notice} if notice else renamed


def holds_notice(value: Any, notice: str | None) -> bool:
    return notice is None or (type(value) is dict and value.get(NOTICE_KEY) == notice)
