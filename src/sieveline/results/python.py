"""The codec for what a Python function returns: data, or one text."""

from collections.abc import Sequence
from typing import Any

from sieveline.records.results import as_sent
from sieveline.results.json_texts import JsonTexts, notice_blocks
from sieveline.results.model import Encoded, ToolResult, holds_notice, with_notice
from sieveline.tokens.counting import serialize


class PythonValue:
    _keeps_leaves = False

    def __init__(self, received: Any = None, is_error: bool = False) -> None:
        self.received = as_sent(received, self._keeps_leaves)
        self.texts: Sequence[str] = [self.received] if type(self.received) is str else ()
        self._text = JsonTexts({0: self.received}) if self.texts else None
        parts = self._text.parts if self._text else {0: self.received}
        self.result = ToolResult({} if received is None else parts, is_error=is_error)
        self._unchanged: Encoded | None = None

    def unchanged(self) -> Encoded:
        self._unchanged = self._unchanged or Encoded(self.received, [serialize(self.received)])
        return self._unchanged

    def write(self, result: ToolResult) -> Encoded:
        if not result.parts:
            empty = type(self.received)() if isinstance(self.received, str | list | dict) else None
            return Encoded(empty, notice_blocks(result))
        value: Any
        if self._text:
            [value] = self._text.write(0, result)
        elif len(result.parts) == 1:
            [value] = result.parts.values()
        else:
            value = list(result.parts.values())
        return Encoded(value, [serialize(value), *notice_blocks(result)])

    def withhold(self, words: str) -> Encoded:
        value = with_notice({}, words) if type(self.received) is dict else words
        return Encoded(value, [serialize(value)])


class ReturnValue(PythonValue):
    """For a decorated tool, whose value is all that goes on: it holds the notice if it can."""

    _keeps_leaves = True

    def write(self, result: ToolResult) -> Encoded:
        value = super().write(result).value
        if type(value) is dict and not holds_notice(value, result.notice):
            value = with_notice(value, result.notice)
        elif type(value) is str:
            value = "\n".join(filter(None, [value, *notice_blocks(result)]))
        return Encoded(value, [serialize(value)])
