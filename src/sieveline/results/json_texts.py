"""Reads texts as the JSON that they spell, if they do, and writes them back."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from typing import Any

from sieveline.records.parsing import json_in
from sieveline.results.model import Parts, ToolResult, holds_notice
from sieveline.tokens.counting import serialize
from sieveline.tokens.json_text import to_json

_STRING_LITERAL = re.compile(r'"(?:[^"\\]++|\\.)*+"')


class JsonTexts:
    """Servers often send a list as a text for each object, so several objects are one list."""

    def __init__(self, texts: Mapping[int, str]) -> None:
        self._texts = texts
        self.parts: Parts = {index: data_or_text(text) for index, text in texts.items()}
        objects = [index for index, part in self.parts.items() if type(part) is dict]
        self._spread_at = None
        self._spread = [texts[index] for index in objects]
        if len(objects) > 1:
            self._spread_at = objects[0]
            others = [self.parts.pop(index) for index in objects[1:]]
            self.parts[objects[0]] = [self.parts[objects[0]], *others]

    def write(self, index: int, result: ToolResult) -> list[str]:
        part = result.parts[index]
        original = "" if result.compact else self._texts.get(index, "")
        if index == self._spread_at and type(part) is list:
            originals = self._spread if original and len(part) == len(self._spread) else repeat("")
            return list(map(written_like, originals, part))
        if original and part is self.parts[index]:
            return [original]
        return [written_like(original, part)]


def data_or_text(text: str) -> Any:
    data = json_in(text)
    return text if data is None else data


def written_like(original: str, value: Any) -> str:
    """A model edits a file by quoting it, so a redacted JSON file changes in those strings only."""
    if not original or isinstance(value, str):
        return serialize(value)
    try:
        pairs = iter(list(_string_pairs(json_in(original), value)))
    except ValueError:
        return serialize(value)

    def rewritten(literal: re.Match[str]) -> str:
        old, new = next(pairs)
        return literal[0] if old == new else to_json(new)

    return _STRING_LITERAL.sub(rewritten, original)


def _string_pairs(old: Any, new: Any) -> Iterator[tuple[str, str]]:
    """The keys and strings of both, in order. Raises ValueError if they differ in more."""
    if type(old) is not type(new):
        raise ValueError
    if type(old) is dict:
        old, new = list(chain(*old.items())), list(chain(*new.items()))
    if type(old) is list:
        for pair in zip(old, new, strict=True):
            yield from _string_pairs(*pair)
    elif type(old) is str:
        yield old, new
    elif to_json(old) != to_json(new):
        raise ValueError


def notice_blocks(result: ToolResult) -> list[str]:
    """The notice is a block of its own, unless an envelope has it."""
    if result.notice is None or any(holds_notice(p, result.notice) for p in result.parts.values()):
        return []
    return [result.notice]
