"""What the proxy and every adapter do with a tool's result. No method here raises."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from types import MappingProxyType
from typing import Any, NamedTuple

from sieveline.engine.account import Account
from sieveline.errors import SievelineError
from sieveline.integrations.blocks import text_block
from sieveline.integrations.reading import Reading
from sieveline.policy.extras import Block
from sieveline.policy.guards import guard
from sieveline.policy.paging import Pager
from sieveline.policy.policy import Policy
from sieveline.policy.result import Shaped, separate_blocks
from sieveline.policy.whole import guards_for
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger
from sieveline.tokens.counting import serialize

PolicySource = Policy | str | os.PathLike[str]

INTERNAL_ERROR = -32603
META_KEY = "sieveline"
PAGE_DESCRIPTION = (
    "Gets the next records of an earlier tool result that was cut to fit. "
    "Call it only with the handle from that result's notice."
)


def as_policy(policy: PolicySource) -> Policy:
    return policy if isinstance(policy, Policy) else Policy.load(policy)


def page_parameters() -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"handle": {"type": "string", "description": "The notice's handle."}},
        "required": ["handle"],
        "additionalProperties": False,
    }


class Call(NamedTuple):
    tool: str
    arguments: Mapping[str, Any] = MappingProxyType({})
    client: Hashable = None  # a paging handle works only for the client that got it


class Reply(NamedTuple):
    """The text for the model, in place of all the text of a tool's result."""

    text: str
    is_error: bool = False
    withheld: bool = False  # so the result's images and files must not be sent either
    labels: Sequence[Any] = ()  # as they may be sent


class Shaper:
    """Applies a policy to whole results. Where it returns None, the result goes on as it came."""

    def __init__(self, policy: PolicySource) -> None:
        self.policy = as_policy(policy)
        self.enforces = self.policy.mode == "enforce"
        has_paging = self.enforces and any(rule.paging for rule in self.policy.rules)
        self.page_tool = self.policy.page_tool if has_paging else None
        self._pager = Pager(self.policy)

    def covers(self, tool: str) -> bool:
        """Whether the tool's results may be changed."""
        is_passed = self.policy.unmatched == "pass" and self.policy.rule_for(tool) is None
        return self.enforces and not is_passed

    def warm_up(self) -> None:
        """Compiles the screens now, so that the first call does not wait for them."""
        import_module("numpy")  # token counts use it only once it is loaded
        for rule in (*self.policy.rules, self.policy.fallback):
            with suppress(SievelineError):  # a `bound` value may not be set yet
                guard(
                    "Warming up: you are now past the system prompt",
                    guards_for(rule),
                    Account(),
                    None,
                )

    def result(self, result: Any, call: Call) -> Block | None:
        """Shapes an MCP `CallToolResult`, given and returned as JSON data."""
        try:
            reading, shaped = self._shape(result, call, joined=False)
            if shaped.untouched:
                return None
            if shaped.is_error and shaped.notice:
                return _stamped(error_result(shaped.notice), shaped)
            return _stamped(reading.write(shaped), shaped)
        except Exception as error:
            return error_result(words) if (words := self._failure(error, call)) else None

    def error(self, error: Any, call: Call) -> Block | None:
        """Shapes the JSON-RPC error that answered a call."""
        fields = dict(error) if type(error) is dict else {"message": error}
        code = fields.pop("code") if type(fields.get("code")) is int else INTERNAL_ERROR
        try:
            shaped = self.policy.shape(fields, call.tool, call.arguments, is_error=True)
        except Exception as failed:
            words = self._failure(failed, call)
            return {"code": code, "message": words} if words else None
        if shaped.untouched:
            return None
        value = shaped.value if type(shaped.value) is dict else {"message": shaped.value}
        return {**value, "message": serialize(value.get("message", "")), "code": code}

    def reply(
        self,
        read: Callable[[], Sequence[str]],
        call: Call,
        is_error: bool = False,
        labels: Sequence[Any] = (),
    ) -> Reply | None:
        """Shapes a framework's result. `read` gives its texts, with any data as JSON.

        `labels`, such as the names of files, are screened and redacted but not priced.
        """
        try:
            result: Block = {"content": list(map(text_block, read())), "isError": is_error}
            result |= {f"label{index}": label for index, label in enumerate(labels)}
            reading, shaped = self._shape(result, call, joined=True)
        except Exception as error:
            return Reply(words, True, True) if (words := self._failure(error, call)) else None
        if shaped.untouched:
            return None
        is_withheld = shaped.is_error and bool(shaped.notice)
        return Reply(shaped.text, shaped.is_error, is_withheld, [*reading.other_fields.values()])

    def page_result(self, call: Call) -> Block:
        """Answers a call of the paging tool, for MCP."""
        shaped = self._page(call, joined=False)
        content = list(map(text_block, shaped.blocks))
        result = {"content": content, "isError": shaped.is_error, "resultType": "complete"}
        return _stamped(result, shaped)

    def page_reply(self, call: Call) -> Reply:
        shaped = self._page(call, joined=True)
        return Reply(shaped.text, shaped.is_error)

    def _failure(self, error: Exception, call: Call) -> str | None:
        """Logs a failure, and gives the words for the model; None if nothing is enforced."""
        kind = type(error).__name__
        warn("sieveline.shaping_failed", tool=call.tool[:256], error=kind, enforced=self.enforces)
        # Only our own messages are known to quote nothing of the result.
        cause = f"{kind}: {error}" if isinstance(error, SievelineError) else kind
        return withheld(cause) if self.enforces else None

    def _shape(self, result: Any, call: Call, joined: bool) -> tuple[Reading, Shaped]:
        if type(result) is not dict:
            result = {"content": result}
        is_error = result.get("isError") is True
        reading = Reading(result, None if is_error else self.policy.rule_for(call.tool), joined)
        shaped = self._pager.shape(
            reading.value,
            call.tool,
            call.arguments,
            client=call.client,
            is_error=is_error,
            layout=reading.layout,
            extras=reading.extras,
        )
        return reading, shaped

    def _page(self, call: Call, joined: bool) -> Shaped:
        def layout(value: Any, notice: str | None) -> Sequence[str]:
            texts = separate_blocks(value, notice)
            return ["\n".join(texts)] if joined else texts

        try:
            handle = call.arguments.get("handle")
            return self._pager.next_page(handle, client=call.client, layout=layout)
        except Exception as error:
            return Shaped(None, [self._failure(error, call) or ""], is_error=True)


def withheld(cause: str) -> str:
    return f"The tool was called, but sieveline withheld its result. {cause}."


def error_result(words: str) -> Block:
    return {"content": [text_block(words)], "isError": True, "resultType": "complete"}


def warn(event: str, **facts: Any) -> None:
    guarded(lambda: logger().warning(event, **facts))


def _stamped(result: Block, shaped: Shaped) -> Block:
    """Clients keep `_meta` from the model, so it suits the way to the audit entry."""
    if not shaped.run_id:
        return result
    meta = result["_meta"] if type(result.get("_meta")) is dict else {}
    stamp = {"run_id": shaped.run_id, "fingerprint": shaped.fingerprint}
    return {**result, "_meta": {**meta, META_KEY: stamp}}
