"""An MCP result's `structuredContent`, and the text blocks that repeat it."""

from collections.abc import Iterator, Mapping
from typing import Any

from sieveline.results.blocks import Block
from sieveline.results.json_texts import data_or_text, written_like
from sieveline.results.model import Parts, ToolResult, holds_notice, with_notice
from sieveline.tokens.json_text import is_written_as, to_json

STRUCTURED = -1  # its place among a result's parts, before the blocks

_SDK_WRAPPER = "result"  # SDKs put what is not an object under this key
_MOST_TEXTS_COMPARED = 8  # with each field of the data


class StructuredContent:
    """The data is shaped once, and each copy of it is written anew."""

    def __init__(self, received: Block, texts: Mapping[int, str]) -> None:
        data = received["structuredContent"]
        self._texts = texts
        self.wrapper: str | None = None
        self._copied_key, self.copies, self._is_spread = _find_copies(data, texts)
        if type(data) is dict and len(data) == 1:
            [(key, inner)] = data.items()
            repeats_blocks = bool(inner) and inner == received.get("content")
            is_plain_wrapper = key == _SDK_WRAPPER and not self.copies
            if key == self._copied_key or repeats_blocks or is_plain_wrapper:
                self.wrapper, self._copied_key, data = key, None, inner
            if repeats_blocks:  # as for an image, whose base64 must not be taken for text
                self.parts: Parts = {}
                return
        self._data = data
        self.parts = {STRUCTURED: data_or_text(data) if type(data) is str else data}

    def shown(self, result: ToolResult) -> list[Any]:
        """The values that the copies show."""
        if not self.copies or STRUCTURED not in result.parts:
            return []
        data = result.parts[STRUCTURED]
        if self._copied_key is not None:
            if self._copied_key not in data:
                return []
            data = data[self._copied_key]
        return data if self._is_spread and type(data) is list else [data]

    def texts_at(self, index: int, result: ToolResult) -> list[str]:
        if index != next(iter(self.copies)):
            return []
        original = "" if result.compact else self._texts[index]
        if self._is_spread and len(self.copies) > 1:
            original = ""
        return [written_like(original, value) for value in self.shown(result)]

    def write(self, result: ToolResult, content: list[Block]) -> Any:
        if not self.parts:
            return {self.wrapper: content}
        if STRUCTURED in result.parts:
            data = result.parts[STRUCTURED]
        else:
            data = type(self._data)() if isinstance(self._data, str | list | dict) else None
        has_notice = holds_notice(data, result.notice)
        if type(self._data) is str:
            data = written_like("" if result.compact else self._data, data)
        if self.wrapper is not None:
            data = {self.wrapper: data}
        elif type(data) is not dict and not has_notice:
            data = {_SDK_WRAPPER: data}
        return data if has_notice else with_notice(data, result.notice)


def _find_copies(data: Any, texts: Mapping[int, str]) -> tuple[str | None, Mapping[int, str], bool]:
    """The key whose value the texts repeat, or None for all of the data; which texts do; and
    whether they are one for each item."""
    parsed: dict[int, Any] = {}

    def spells(index: int, value: Any) -> bool:
        text = texts[index]
        if not isinstance(value, dict | list):
            return text == (value if type(value) is str else to_json(value))
        if is_written_as(value, text):
            return True
        if index not in parsed:
            parsed[index] = data_or_text(text)
        return bool(parsed[index] == value)

    for key, value in _candidates(data) if texts else ():
        has_as_many = type(value) is list and len(value) == len(texts)
        if has_as_many and all(map(spells, texts, value)):
            return key, texts, True
        if len(texts) > _MOST_TEXTS_COMPARED:
            continue
        copies = {index: text for index, text in texts.items() if spells(index, value)}
        if copies:
            return key, copies, False
    return None, {}, False


def _candidates(data: Any) -> Iterator[tuple[str | None, Any]]:
    """A wrapper comes first, since the text of a wrapped value seldom shows it."""
    is_wrapped = type(data) is dict and len(data) == 1
    if not is_wrapped:
        yield None, data
    if type(data) is dict:
        yield from data.items()
    if is_wrapped:
        yield None, data
