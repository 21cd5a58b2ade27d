"""The codec for a JSON-RPC error, less its code. Clients give a model its `message`."""

from collections.abc import Sequence
from typing import Any

from sieveline.results.model import Encoded, ToolResult
from sieveline.tokens.counting import serialize

_MESSAGE, _OTHER_FIELDS = 0, 1


class RpcError:
    texts: Sequence[str] = ()

    def __init__(self, received: Any = None, is_error: bool = True) -> None:
        self.received = received or {}
        others = dict(self.received)
        parts: dict[int, Any] = {_MESSAGE: serialize(others.pop("message", ""))}
        if others:
            parts[_OTHER_FIELDS] = others
        self.result = ToolResult(parts, is_error=True)

    def unchanged(self) -> Encoded:
        return Encoded(self.received, list(map(serialize, self.result.parts.values())))

    def write(self, result: ToolResult) -> Encoded:
        message = "\n".join(filter(None, [result.parts.get(_MESSAGE), result.notice]))
        others = result.parts.get(_OTHER_FIELDS, {})
        texts = [message, serialize(others)] if others else [message]
        return Encoded({**others, "message": message}, texts)

    def withhold(self, words: str) -> Encoded:
        return Encoded({"message": words}, [words])
