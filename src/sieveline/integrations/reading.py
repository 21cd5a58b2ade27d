"""Finds the data in a tool result of several parts, and writes it back in the form it came in."""

from collections.abc import Mapping, Sequence
from typing import Any

from sieveline.integrations import blocks
from sieveline.integrations.blocks import text_block
from sieveline.policy.extras import Block, Extras, text_of
from sieveline.policy.items import Items, wrapped
from sieveline.policy.policy import Policy
from sieveline.policy.result import NOTICE_KEY, Halves, Shaped
from sieveline.policy.rule import Rule
from sieveline.policy.shaping import without_notice
from sieveline.records.fields import all_are
from sieveline.tokens.json_text import is_written_as, to_json

_WRAPPER = "result"  # SDKs put what is not an object under this key
_GATES = frozenset({"allowlist", "where"})
_NOTHING: Any = object()


class Reading:
    """One MCP result. `rule` is None if it keeps its shape, as errors and unmatched results do.

    With `joined`, the model gets all of the text as one string.
    """

    def __init__(self, result: Block, rule: Rule | None, joined: bool = False) -> None:
        self.value: Any = None
        self.extras = Extras(source={"result": result, "joined": joined})
        self._rule = rule
        self._joined = joined
        self._parse = blocks.json_in if rule else blocks.exact_json_in
        self._binary: dict[int, str] = {}
        self._has_structured = result.get("structuredContent") is not None
        self._has_text = True  # the data is in the text half
        self._wrapped = False  # the structured half is {"result": data}
        self._quoted = False  # and `data` is a JSON string there
        self._spread = False  # a text block for each item
        self._lone = False  # one object or text, not a list
        self._items = Items([])  # of a list with no envelope
        self._from_blocks = False  # the records were made from content blocks
        self._text_labels: Block = {}
        binary_labels = self._sort(blocks.blocks_in(result.get("content")))
        parts = self.extras.parts
        texts = {i: b["text"] for i, b in parts.items() if blocks.is_text(b)}
        if self._has_structured:
            self._read_structured(result["structuredContent"], texts)
        else:
            self._read_text({i: t for i, t in texts.items() if blocks.is_for_model(parts[i])})
        self._settled = {k: v for k, v in result.items() if _is_constant(k, v)}
        known = ("content", "structuredContent", *self._settled)
        others = {key: value for key, value in result.items() if key not in known}
        self.extras.metadata = [others, self._text_labels, *binary_labels]
        self._settle_extras()
        if rule and rule.records is None and not self._from_blocks:
            self._make_records()

    @property
    def other_fields(self) -> Block:
        """What the result holds beside its two halves, as shaping left it."""
        return self.extras.metadata[0]

    def layout(self, value: Any, notice: str | None) -> Sequence[str]:
        """What a model reads, whichever half its client takes."""
        data = self._data(value)
        texts = [text_of(block) for block in self._content(data, notice, {})]
        if self._joined:
            return ["\n".join(texts)]
        if not self._has_structured:
            return texts
        structured = self._structured(data, notice)
        if structured is data and self._has_text and not self._spread:
            return texts
        halves = Halves(texts)
        halves.other = to_json(structured)
        return halves

    def write(self, shaped: Shaped) -> Block:
        notice = shaped.notice if isinstance(shaped.value, list) else None
        data = self._data(shaped.value)
        others, text_labels, *labels = self.extras.metadata
        joined = map(blocks.join_binary, labels, self._binary.values())
        binary = dict(zip(self._binary, joined, strict=True))
        content = [
            {**block, "text": text_of(block)} if block.get("type") == "text" else block
            for block in self._content(data, notice, binary, text_labels)
        ]
        result = {"content": content, **self._settled, **others}
        if self._has_structured:
            result["structuredContent"] = self._structured(data, notice)
        return result

    def _sort(self, content: list[Block]) -> list[Block]:
        labels = []
        for index, block in enumerate(content):
            if block.get("type") != "text" and (binary := blocks.split_binary(block)):
                labels.append(binary[0])
                self._binary[index] = binary[1]
            else:
                self.extras.parts[index] = block
        return labels

    def _take(self, indexes: Sequence[int]) -> None:
        """These blocks hold the data, and are written anew from it."""
        taken = [self.extras.parts.pop(index) for index in indexes]
        if taken and blocks.is_text(taken[0]):
            self._text_labels = {k: v for k, v in taken[0].items() if k not in ("type", "text")}

    def _read_structured(self, structured: Any, texts: dict[int, str]) -> None:
        data = without_notice(structured) if self._rule else structured
        path = self._rule and self._rule.records
        is_named = path and path.partition(".")[0] == _WRAPPER
        if type(data) is dict and data.keys() == {_WRAPPER} and not is_named:
            self._wrapped, data = True, data[_WRAPPER]
        if type(data) is list and len(data) == len(texts):
            self._spread = all(map(self._spells, texts.values(), data))
        copies = [i for i, t in texts.items() if self._spread or self._spells(t, data, structured)]
        if not copies and is_named and type(data) is dict:
            inner = data.get(_WRAPPER)
            if type(inner) is list and len(inner) == len(texts):
                copies = list(texts) if all(map(self._spells, texts.values(), inner)) else []
            copies = copies or [i for i, text in texts.items() if self._spells(text, inner)]
        self._take(copies)
        self._has_text = bool(copies or self._rule)
        if self._wrapped and type(data) is str and (parsed := self._parse(data)) is not None:
            self._quoted, data = True, parsed
        self.value = data

    def _spells(self, text: str, *values: Any) -> bool:
        if text in values or is_written_as(values[0], text):
            return True
        parsed = self._parse(text)
        if parsed is not None:
            return parsed in values
        return not isinstance(values[0], dict | list) and text == to_json(values[0])

    def _read_text(self, texts: dict[int, str]) -> None:
        found = {i: value for i, text in texts.items() if (value := self._parse(text)) is not None}
        values = list(found.values())
        if self._rule and self._rule.records is not None and found:
            first = next((i for i, value in found.items() if type(value) is dict), min(found))
            for other in found.keys() - {first}:
                self.extras.leave_out(self.extras.parts.pop(other))
            self.value = found[first]
            self._take([first])
        elif found:
            self._spread = len(values) > 1 and (not self._rule or all_are(dict, values))
            if self._spread or len(values) == 1:
                self.value = values if self._spread else values[0]
            else:
                self.value = [item for v in values for item in (v if type(v) is list else [v])]
            self._take(list(found))
        elif self._rule and self._rule.records is None:
            parts = self.extras.parts.items()
            records = {
                i: r for i, b in parts if blocks.is_for_model(b) and (r := blocks.as_record(b))
            }
            self._from_blocks = self._spread = self.extras.is_text = True
            self.value = list(records.values())
            self._take(list(records))
        else:
            self._has_text = bool(texts)
            self.value = next(iter(texts.values()), None)
            self._take(list(texts)[:1])

    def _settle_extras(self) -> None:
        """Leaves out the parts that could carry what the rule withholds from the data."""
        names = self._rule.stage_names if self._rule else frozenset()
        is_gated = bool(names & _GATES)
        is_list = self._rule is not None and (self._rule.records or type(self.value) is list)
        for index, part in list(self.extras.parts.items()):
            parsed = blocks.exact_json_in(part["text"]) if blocks.is_text(part) else None
            may_repeat = part.get("type") == "text" and self._has_structured and is_list
            if is_gated or may_repeat or (parsed is not None and "select" in names):
                self.extras.leave_out(self.extras.parts.pop(index))
            elif parsed is not None:  # so that its strings are screened one by one, unescaped
                self.extras.parts[index] = {**part, "text": parsed}
        if is_gated or "select" in names:
            kept = list(map(_without_records, self.extras.metadata))
            if kept != self.extras.metadata:
                self.extras.metadata = kept
                self.extras.leave_out({})

    def _make_records(self) -> None:
        self._lone = type(self.value) is not list
        if self.value is None or type(self.value) is dict:
            return
        self._items = wrapped([self.value] if self._lone else self.value)
        self.value, self.extras.is_text = self._items.records, self._items.are_plain

    def _data(self, value: Any) -> Any:
        """Shaped records in the form that the data came in."""
        value = self._items.unwrapped(value)
        if self._lone:
            return value[0] if value else _NOTHING
        return value

    def _content(
        self, data: Any, notice: str | None, binary: dict[int, Block], labels: Block | None = None
    ) -> list[Block]:
        if data is _NOTHING or not self._has_text:
            content = []
        elif self._from_blocks:
            content = list(map(blocks.as_block, data))
        else:
            content = list(map(text_block, data if self._spread and type(data) is list else [data]))
        if labels:
            content = [block | labels if block["type"] == "text" else block for block in content]
        for index, block in sorted((self.extras.parts | binary).items()):
            content.insert(index, block)
        return [*content, text_block(notice)] if notice else content

    def _structured(self, data: Any, notice: str | None) -> Any:
        if data is _NOTHING:
            data = {_WRAPPER: None} if self._wrapped else {}
        elif self._wrapped:
            data = {_WRAPPER: to_json(data) if self._quoted and type(data) is not str else data}
        elif type(data) is not dict and (notice or type(self.value) is dict):
            data = {_WRAPPER: data}
        return {**data, NOTICE_KEY: notice} if notice else data


def _is_constant(key: str, value: Any) -> bool:
    """Most results have only these beside their content, and need no more screening."""
    return (key == "isError" and type(value) is bool) or (key, value) == ("resultType", "complete")


def _without_records(fields: Block) -> Block:
    """Metadata is treated as an envelope is: a list of objects in it would get past the gates."""
    return {
        key: _without_records(value) if type(value) is dict else value
        for key, value in fields.items()
        if type(value) is not list or key == "icons" or not {dict, list} & {*map(type, value)}
    }


def shape_again(
    source: Block, policy: Policy, tool: str | None, arguments: Mapping[str, Any], is_error: bool
) -> Shaped:
    """Replays a captured result, whose parts and layout share the budget with its data."""
    found = Reading(source["result"], None if is_error else policy.rule_for(tool), source["joined"])
    return policy.shape(
        found.value, tool, arguments, is_error=is_error, layout=found.layout, extras=found.extras
    )


def data_in(sample: Any) -> Any:
    """The data of a saved MCP result or answer, as a rule will get it. Other values are data."""
    result = sample.get("result") if type(sample) is dict and "jsonrpc" in sample else sample
    if type(result) is not dict or type(result.get("content")) is not list:
        return sample
    is_mcp = result.keys() <= {"content", "structuredContent", "isError", "resultType", "_meta"}
    if not is_mcp or not all(type(b) is dict and "type" in b for b in result["content"]):
        return sample
    data = Reading(result, None).value
    return wrapped(data).records if type(data) is list else data
