"""Gets at what a tool returned, which middleware sees only as the text that LangChain made."""

import json
from functools import wraps
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage

from sieveline.integrations.langchain.documents import as_records
from sieveline.integrations.values import ToolValue, awaited


class ReturnedValues:
    """The last value that the tool of one call returned."""

    def __init__(self) -> None:
        self._value: Any = None
        self._reading: ToolValue | None = None

    def watching(self, request: ToolCallRequest) -> ToolCallRequest:
        """The request with a copy of its tool, which runs the same tool and notes its value."""
        tool = request.tool
        if tool is None:
            return request
        has_artifact = tool.response_format == "content_and_artifact"

        @wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            return self._noted(tool._run(*args, **kwargs), has_artifact)

        @wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            return self._noted(await awaited(tool._arun(*args, **kwargs)), has_artifact)

        watched = tool.model_copy()
        vars(watched).update(_run=run, _arun=arun)
        return request.override(tool=watched)

    def source_of(self, message: ToolMessage) -> ToolValue | None:
        """None if the tool returned text or blocks, or if other middleware changed the message."""
        if self._reading is None or not isinstance(message.content, str):
            return None
        if message.content != _as_langchain_sends(self._value):
            return None
        return self._reading

    def _noted(self, result: Any, has_artifact: bool) -> Any:
        is_pair = has_artifact and isinstance(result, tuple) and len(result) == 2
        self._value = result[0] if is_pair else result
        self._reading = None
        if not isinstance(self._value, str):
            self._reading = ToolValue(self._value, _as_langchain_sends, as_records)
        return result


def _as_langchain_sends(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return str(value)
