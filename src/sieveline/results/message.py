"""The codec for an agent framework's tool message, whose texts are sent as one string."""

from collections.abc import Sequence
from typing import Any

from sieveline.results.json_texts import JsonTexts, notice_blocks
from sieveline.results.model import Encoded, ToolResult


class ToolMessage:
    """Reads `{"texts": [...], "labels": [...]}`, and writes the same with one text.

    In place of a text may stand `{"text": ..., "data": ...}`: the stages read the data, and the
    text is what the framework sends for it if nothing changes. `"files"` has a digest of each
    image or other binary file that goes with the texts, so that the audit's digests cover them.
    """

    def __init__(self, received: Any = None, is_error: bool = False) -> None:
        self.received = received or {"texts": [], "labels": []}
        texts, data = {}, {}
        for index, item in enumerate(self.received["texts"]):
            if isinstance(item, str):
                texts[index] = item
            elif item["data"] is not None:
                data[index] = item["data"]
        self.texts: Sequence[str] = list(texts.values())
        self._texts = JsonTexts(texts)
        parts = dict(sorted((self._texts.parts | data).items()))
        self.result = ToolResult(parts, labels=self.received["labels"] or None, is_error=is_error)

    def unchanged(self) -> Encoded:
        items = self.received["texts"]
        texts = [item if isinstance(item, str) else item["text"] for item in items]
        return Encoded(self.received, texts, has_more="files" in self.received)

    def write(self, result: ToolResult) -> Encoded:
        texts = [text for index in result.parts for text in self._texts.write(index, result)]
        blocks = [*texts, *notice_blocks(result)]
        message = {**self.received, "texts": ["\n".join(blocks)], "labels": result.labels or []}
        return Encoded(message, blocks, has_more="files" in message, is_joined=True)

    def withhold(self, words: str) -> Encoded:
        return Encoded({"texts": [words], "labels": []}, [words])
