"""Reads texts as the JSON that they spell, if they do, and writes them back."""

import re
from collections.abc import Mapping
from typing import Any

from sieveline.records.parsing import json_in
from sieveline.results.model import Parts, ToolResult, holds_notice
from sieveline.tokens.counting import serialize
from sieveline.tokens.json_text import to_indented_json

_INDENTED = re.compile(r"\s*[\[{](\r?\n)([ \t]+)")


class JsonTexts:
    """Servers often send a list as a text for each object, so several objects are one list."""

    def __init__(self, texts: Mapping[int, str]) -> None:
        self._texts = texts
        self.parts: Parts = {index: data_or_text(text) for index, text in texts.items()}
        objects = [index for index, part in self.parts.items() if type(part) is dict]
        self._spread_at = None
        if len(objects) > 1:
            self._spread_at = objects[0]
            others = [self.parts.pop(index) for index in objects[1:]]
            self.parts[objects[0]] = [self.parts[objects[0]], *others]

    def write(self, index: int, result: ToolResult) -> list[str]:
        part = result.parts[index]
        original = "" if result.compact else self._texts.get(index, "")
        if index == self._spread_at and type(part) is list:
            return [written_like(original, item) for item in part]
        if original and part is self.parts[index]:
            return [original]
        return [written_like(original, part)]


def data_or_text(text: str) -> Any:
    data = json_in(text)
    return text if data is None else data


def written_like(original: str, value: Any) -> str:
    """A model edits a file by quoting it, so a redacted JSON file keeps its indentation."""
    layout = _INDENTED.match(original)
    if layout is None or isinstance(value, str):
        return serialize(value)
    ending = original[len(original.rstrip()) :]
    return to_indented_json(value, layout[2]).replace("\n", layout[1]) + ending


def notice_blocks(result: ToolResult) -> list[str]:
    """The notice is a block of its own, unless an envelope has it."""
    if result.notice is None or any(holds_notice(p, result.notice) for p in result.parts.values()):
        return []
    return [result.notice]
