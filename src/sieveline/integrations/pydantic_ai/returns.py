"""Shapes what a Pydantic AI tool returns or raises."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_ai.exceptions import ModelRetry, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.messages import (
    BinaryContent,
    TextContent,
    ToolReturn,
    ToolReturnPart,
    is_multi_modal_content,
)

from sieveline.integrations.agent_calls import AgentCall, Part
from sieveline.integrations.values import ToolValue, awaited
from sieveline.results.blocks import text_in_file

# The framework sends the model what these exceptions say.
ERRORS = (ModelRetry, ToolFailed, ToolRetryError, ToolFailedError, ValidationError)


async def shaped_result(result: Any, call: AgentCall) -> Any:
    """Raises ToolFailed if the result must be withheld."""
    if isinstance(result, ToolReturn):
        value, content = result.return_value, result.content
    else:
        result = await awaited(result)
        value, content = result, None
    parts, files = _parts_of(value)
    said, attached = _said_beside(content)
    reply = await call.areply([*parts, *said], files=[*files, *attached])
    if reply is None:
        return result
    if reply.is_error:
        raise ToolFailed(reply.text)
    if reply.withheld:
        files, attached = [], []
    value = reply.text
    if files:
        value = [*filter(None, [reply.text]), *files]
    if isinstance(result, ToolReturn):
        return replace(result, return_value=value, content=attached or None)
    return value


async def shaped_error(error: Any, call: AgentCall) -> Any:
    """`error` is one of `ERRORS`, or the retry prompt that answers a deferred call."""
    reply = await call.areply([_value(_said_by(error))], is_error=True)
    if reply is None:
        return error
    if isinstance(error, ToolFailed):
        return ToolFailed(reply.text)
    if isinstance(error, ToolRetryError | ToolFailedError):
        _part_of(error).content = reply.text
        error.args = (reply.text,)
        return error
    return ModelRetry(reply.text)


def _said_by(error: Any) -> Any:
    if isinstance(error, ModelRetry | ToolFailed):
        return error.message
    if isinstance(error, ToolRetryError | ToolFailedError):
        return _part_of(error).content
    if isinstance(error, ValidationError):  # it quotes the data that did not validate
        return error.errors(include_url=False, include_context=False)
    return error.content


def _part_of(error: ToolRetryError | ToolFailedError) -> Any:
    if isinstance(error, ToolRetryError):
        return error.tool_retry
    return error.tool_failed


def _parts_of(value: Any) -> tuple[list[Part], list[Any]]:
    """What the policy reads of a return value, and its binary files."""
    items = list(value) if isinstance(value, list | tuple) else [value]
    if not any(map(_is_attachment, items)):
        return [_value(value)], []
    data = [item for item in items if not _is_attachment(item)]
    texts, files = _texts_and_files(list(filter(_is_attachment, items)))
    if not data:
        return list(texts), files
    return [_value(data[0] if len(data) == 1 else data), *texts], files


def _is_attachment(item: Any) -> bool:
    return isinstance(item, TextContent) or is_multi_modal_content(item)


def _value(value: Any) -> Part:
    return value if isinstance(value, str) else ToolValue(value, _as_framework_sends, _by_alias)


def _as_framework_sends(value: Any) -> str:
    return ToolReturnPart("tool", value, "id").model_response_str()


def _by_alias(value: Any) -> Any:
    """The model knows a pydantic model's fields by their aliases, and so does the policy."""
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True)
    if type(value) in (list, tuple) and any(isinstance(item, BaseModel) for item in value):
        return list(map(_by_alias, value))
    if type(value) is dict:
        fields = {key: _by_alias(item) for key, item in value.items()}
        return value if all(fields[key] is value[key] for key in value) else fields
    return value


def _said_beside(content: Any) -> tuple[list[str], list[Any]]:
    """A `ToolReturn`'s `content` reaches the model too."""
    if not content:
        return [], []
    if isinstance(content, str):
        return [content], []
    return _texts_and_files(list(content))


def _texts_and_files(items: list[Any]) -> tuple[list[str], list[Any]]:
    texts, files = [], []
    for item in items:
        text = item.content if isinstance(item, TextContent) else item
        if isinstance(item, BinaryContent):
            text = text_in_file(item.media_type, item.data)
        if isinstance(text, str):
            texts.append(text)
        else:
            files.append(item)
    return texts, files
