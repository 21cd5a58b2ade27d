"""The codec for an MCP `CallToolResult`, as JSON data."""

from collections.abc import Sequence
from typing import Any

from sieveline.records.results import check_limits
from sieveline.results import blocks
from sieveline.results.blocks import Block, text_block
from sieveline.results.json_texts import JsonTexts
from sieveline.results.model import (
    OTHER_TEXT,
    SUMMARY,
    Encoded,
    Parts,
    ToolResult,
    holds_notice,
    with_notice,
)
from sieveline.results.structured import STRUCTURED, StructuredContent
from sieveline.tokens.counting import serialize
from sieveline.tokens.json_text import to_json

_NO_LABELS: tuple[Block, dict[str, Block]] = {}, {}
_HALVES = ("content", "structuredContent")
# Most results have only these beside their content, and so have no labels to screen.
_CONSTANTS = (("isError", True), ("isError", False), ("resultType", "complete"))


class McpResult:
    def __init__(self, received: Any = None, is_error: bool = False) -> None:
        self.received: Block = received if type(received) is dict else {"content": received}
        check_limits(received)
        self._content = blocks.blocks_in(self.received.get("content"))
        texts = {i: block["text"] for i, block in enumerate(self._content) if blocks.is_text(block)}
        self.texts: Sequence[str] = list(texts.values())
        self._unchanged: Encoded | None = None
        self._structured = None
        parts: Parts = {}
        if self.received.get("structuredContent") is not None:
            self._structured = StructuredContent(self.received, texts)
            texts = {i: text for i, text in texts.items() if i not in self._structured.copies}
            parts |= self._structured.parts
        self._texts = JsonTexts(texts)
        parts |= self._texts.parts
        kinds = {i: OTHER_TEXT for i in texts if not blocks.is_for_model(self._content[i])}
        if STRUCTURED in parts:
            kinds = dict.fromkeys(texts, OTHER_TEXT if self._has_copies() else SUMMARY)
        block_labels = {}
        for index, block in enumerate(self._content):
            part, labels = blocks.split(block)
            if part is not None:
                parts[index], kinds[index] = part, blocks.kind_of(block)
            if labels:
                block_labels[str(index)] = labels
        fields = {key: value for key, value in self.received.items() if key not in _HALVES}
        self._constants = {k: v for k, v in fields.items() if (k, v) in _CONSTANTS}
        others = {k: v for k, v in fields.items() if k not in self._constants}
        self.result = ToolResult(
            dict(sorted(parts.items())),
            kinds,
            [others, block_labels] if others or block_labels else None,
            self._structured.wrapper if self._structured else None,
            is_error or self.received.get("isError") is True,
        )

    def unchanged(self) -> Encoded:
        self._unchanged = self._unchanged or self._encoded(self.received, self._content)
        return self._unchanged

    def write(self, result: ToolResult) -> Encoded:
        others, block_labels = result.labels or _NO_LABELS
        in_blocks = [index for index in result.parts if index != STRUCTURED or not self._structured]
        content = []
        for index in sorted({*range(len(self._content)), *in_blocks}):
            content += self._blocks_at(index, result, block_labels.get(str(index), {}))
        shown = [result.parts[index] for index in in_blocks]
        if self._structured:
            shown += self._structured.shown(result)
            lost_its_text = self._texts.parts and self._texts.parts.keys().isdisjoint(result.parts)
            if lost_its_text and not self._has_copies() and STRUCTURED in result.parts:
                shown.append(result.parts[STRUCTURED])
                content.insert(0, text_block(serialize(shown[-1])))
        if result.notice and not any(holds_notice(part, result.notice) for part in shown):
            content.append(text_block(result.notice))
        written = {"content": content, **self._constants, **others}
        if self._structured:
            written["structuredContent"] = self._structured.write(result, content)
        return self._encoded(written, content)

    def withhold(self, words: str) -> Encoded:
        written = {"content": [text_block(words)], "resultType": "complete"} | self._constants
        if self._structured:  # a client that has an output schema requires it
            written["structuredContent"] = with_notice({}, words)
        return Encoded(written, [words])

    def _has_copies(self) -> bool:
        return bool(self._structured and self._structured.copies)

    def _blocks_at(self, index: int, result: ToolResult, labels: Block) -> list[Block]:
        block = self._content[index] if 0 <= index < len(self._content) else text_block("")
        if self._structured and index in self._structured.copies:
            texts = self._structured.texts_at(index, result)
        elif not blocks.is_text(block):
            return blocks.joined(block, result.parts.get(index), labels)
        elif index in result.parts:
            texts = self._texts.write(index, result)
        else:
            return []
        return [text_block(text) | labels for text in texts]

    def _encoded(self, written: Block, content: list[Block]) -> Encoded:
        texts = [blocks.text_of(block) for block in content if not blocks.is_binary(block)]
        structured = None
        if self._structured and self._structured.parts:
            structured = to_json(written["structuredContent"])
        has_more = self._structured is not None or len(texts) < len(content)
        if structured is not None and (not texts or texts == [structured]):
            return Encoded(written, [structured], None, has_more)
        return Encoded(written, texts, structured, has_more)


def saved_result(value: Any) -> Block | None:
    """The MCP result that `value` is, or that it holds as a JSON-RPC answer."""
    if type(value) is dict and "jsonrpc" in value:
        value = value.get("result")
    if type(value) is not dict or type(value.get("content")) is not list:
        return None
    has_only_mcp_fields = value.keys() <= {*_HALVES, "isError", "resultType", "_meta"}
    has_blocks = all(type(block) is dict and "type" in block for block in value["content"])
    return value if has_only_mcp_fields and has_blocks else None
