"""The codec for an agent framework's tool message, whose texts are sent as one string."""

from typing import Any

from sieveline.results.json_texts import JsonTexts, notice_blocks
from sieveline.results.model import Encoded, ToolResult


class ToolMessage:
    """Reads `{"texts": [...], "labels": [...]}`, and writes the same with one text."""

    def __init__(self, received: Any = None, is_error: bool = False) -> None:
        self.received = received or {"texts": [], "labels": []}
        self._texts = JsonTexts(dict(enumerate(self.received["texts"])))
        labels = self.received["labels"] or None
        self.result = ToolResult(self._texts.parts, labels=labels, is_error=is_error)

    def unchanged(self) -> Encoded:
        return Encoded(self.received, self.received["texts"])

    def write(self, result: ToolResult) -> Encoded:
        texts = [text for index in result.parts for text in self._texts.write(index, result)]
        joined = ["\n".join([*texts, *notice_blocks(result)])]
        return Encoded({"texts": joined, "labels": result.labels or []}, joined)

    def withhold(self, words: str) -> Encoded:
        return Encoded({"texts": [words], "labels": []}, [words])
