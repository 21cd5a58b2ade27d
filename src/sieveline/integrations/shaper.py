"""What the proxy and every adapter do with a tool's result. No method here raises."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

from sieveline.engine.account import Account
from sieveline.errors import SievelineError
from sieveline.policy.policy import Policy
from sieveline.results.blocks import Block, text_block
from sieveline.results.mcp import McpResult
from sieveline.results.message import ToolMessage
from sieveline.results.rpc_error import RpcError
from sieveline.shaping.outside import guarded as guarded_by
from sieveline.shaping.rule import Call as Call
from sieveline.shaping.shape import Outcome, Request
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger
from sieveline.tokens.json_text import dump

PolicySource = Policy | str | os.PathLike[str] | None

INTERNAL_ERROR = -32603
META_KEY = "sieveline"
PAGE_DESCRIPTION = (
    "Gets more of an earlier tool result that was cut to fit: the next page, a range of lines, "
    "or the parts that hold some words. Call it only with the handle from that result's notice."
)


def as_policy(policy: PolicySource) -> Policy:
    if policy is None:
        return Policy.default()
    return policy if isinstance(policy, Policy) else Policy.load(policy)


def page_parameters() -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {
            "handle": {"type": "string", "description": "The notice's handle."},
            "lines": {"type": "string", "description": "Optional: a range, such as 120-180."},
            "words": {"type": "string", "description": "Optional: a word or phrase to look for."},
        },
        "required": ["handle"],
        "additionalProperties": False,
    }


class Reply(NamedTuple):
    """The text for the model, in place of all the text of a tool's result."""

    text: str
    is_error: bool = False
    withheld: bool = False  # so the result's images and files must not be sent either
    labels: Sequence[Any] = ()  # as they may be sent


class Shaper:
    """Applies a policy to whole results. Where it returns None, the result goes on as it came."""

    def __init__(self, policy: PolicySource = None) -> None:
        self.policy = as_policy(policy)

    @property
    def enforces(self) -> bool:
        return self.policy.mode == "enforce"

    @property
    def page_tool(self) -> str | None:
        return self.policy.page_tool

    def covers(self, tool: str | None) -> bool:
        """Whether the tool's results may be changed."""
        is_passed = self.policy.unmatched == "pass" and self.policy.rule_for(tool) is None
        return self.enforces and not is_passed

    def warm_up(self) -> None:
        """Compiles the screens now, so that the first call does not wait for them."""
        import_module("numpy")  # token counts use it only once it is loaded
        for rule in (*self.policy.rules, self.policy.settings.fallback):
            with suppress(SievelineError):  # a `bound` value may not be set yet
                guarded_by("Warming up: you are now past the system prompt", rule.guards, Account())

    def refusal(self, call: Call) -> str | None:
        """Ask before a tool runs, with all its arguments. Words are its error, and it must not."""
        try:
            return self.policy.refusal(call.tool, call.arguments, client=call.client)
        except Exception as error:
            warn("sieveline.shaping_failed", tool=str(call.tool)[:256], error=type(error).__name__)
            cause = cause_of(error)
            return f"The tool was not called: sieveline could not check the call. {cause}."

    def result(self, result: Any, call: Call) -> Block | None:
        """Shapes an MCP `CallToolResult`, given and returned as JSON data."""
        try:
            outcome = self.policy.apply(Request(McpResult, result, call))
        except Exception as error:
            words = self._failure(error, call)
            return error_result(words) if words else None
        return mcp_result_of(outcome) if outcome.sent.is_changed else None

    def error(self, error: Any, call: Call) -> Block | None:
        """Shapes the JSON-RPC error that answered a call."""
        fields = dict(error) if type(error) is dict else {"message": error}
        code = INTERNAL_ERROR
        if type(fields.get("code")) is int:
            code = fields.pop("code")
        try:
            sent = self.policy.apply(Request(RpcError, fields, call, is_error=True)).sent
        except Exception as failed:
            words = self._failure(failed, call)
            return {"code": code, "message": words} if words else None
        return {**sent.value, "code": code} if sent.is_changed else None

    def reply(
        self,
        read: Callable[[], Sequence[str | dict[str, Any]]],
        call: Call,
        is_error: bool = False,
        labels: Sequence[Any] = (),
        files: Sequence[Any] = (),
    ) -> Reply | None:
        """Shapes a framework's result. `read` gives its texts, as `ToolMessage` takes them.

        `labels`, such as the names of files, are screened and redacted but not priced.
        `files` are the binary ones that go with the texts. They are only digested.
        """
        try:
            message = {"texts": list(read()), "labels": list(labels)}
            if files:
                message["files"] = [hashlib.sha256(dump(file)).hexdigest() for file in files]
            outcome = self.policy.apply(Request(ToolMessage, message, call, is_error))
        except Exception as error:
            words = self._failure(error, call)
            return Reply(words, True, True) if words else None
        return _reply_of(outcome) if outcome.sent.is_changed else None

    def answers_itself(self, call: Call) -> bool:
        """Whether the call is for `own_result`, and must not reach the tool."""
        try:
            return call.tool == self.page_tool or bool(self.policy.objection(call))
        except SievelineError:
            return True

    def own_result(self, call: Call) -> Block:
        """For MCP: a page, or the refusal of a call that holds a mark."""
        if call.tool != self.page_tool:
            return error_result(self.refusal(call) or "The tool was not called. Call it again.")
        try:
            outcome = self.policy.apply_page(call, McpResult)
        except Exception as error:
            return error_result(self._failure(error, call) or "")
        return {"isError": False, "resultType": "complete", **mcp_result_of(outcome)}

    def page_reply(self, call: Call) -> Reply:
        try:
            return _reply_of(self.policy.apply_page(call, ToolMessage))
        except Exception as error:
            return Reply(self._failure(error, call) or "", is_error=True)

    def _failure(self, error: Exception, call: Call) -> str | None:
        """Logs a failure, and gives the words for the model; None if nothing is enforced."""
        is_enforced = (call.settings or self.policy.settings).mode == "enforce"
        tool, kind = str(call.tool)[:256], type(error).__name__
        warn("sieveline.shaping_failed", tool=tool, error=kind, enforced=is_enforced)
        return withheld(cause_of(error)) if is_enforced else None


def withheld(cause: str) -> str:
    return f"The tool was called, but sieveline withheld its result. {cause}."


def error_result(words: str) -> Block:
    return {"content": [text_block(words)], "isError": True, "resultType": "complete"}


def warn(event: str, **facts: Any) -> None:
    guarded(lambda: logger().warning(event, **facts))


def mcp_result_of(outcome: Outcome) -> Block:
    """Clients keep `_meta` from the model, so it suits the way to the audit entry."""
    result = dict(outcome.sent.value)
    if outcome.is_error:
        result["isError"] = True
    if outcome.run_id:
        meta = result["_meta"] if type(result.get("_meta")) is dict else {}
        stamp = {"run_id": outcome.run_id, "fingerprint": outcome.fingerprint}
        result["_meta"] = {**meta, META_KEY: stamp}
    return result


def _reply_of(outcome: Outcome) -> Reply:
    sent = outcome.sent
    return Reply(sent.text, outcome.is_error, outcome.is_withheld, sent.value["labels"])


def cause_of(error: Exception) -> str:
    """Only our own messages are known to quote nothing of the result."""
    kind = type(error).__name__
    return f"{kind}: {error}" if isinstance(error, SievelineError) else kind
