"""Middleware for the MCP SDK's server: `MCPServer(name, middleware=[Sieveline(policy)])`."""

from typing import Any

from sieveline.engine.off_loop import off_loop
from sieveline.errors import missing_extra
from sieveline.integrations.answers import CALL, WATCHED, Answers, Client, whole_call
from sieveline.integrations.shaper import PolicySource, Shaper

try:
    from mcp import MCPError
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
    from pydantic import BaseModel
except ImportError as error:
    raise missing_extra("The MCP adapter", "mcp") from error


class Sieveline:
    """Shapes the results of all of a server's tools."""

    def __init__(self, policy: PolicySource = None) -> None:
        self._shaper = Shaper(policy)
        self._answers = Answers(self._shaper)

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        if ctx.method not in WATCHED:
            return await call_next(ctx)
        client = Client.of(getattr(ctx.request, "headers", None))
        call = self._answers.call_in(ctx.method, ctx.params, client)
        if ctx.method == CALL and self._shaper.answers_itself(whole_call(ctx.params, client)):
            return await off_loop(self._shaper.own_result, whole_call(ctx.params, client))
        try:
            result = await call_next(ctx)
        except MCPError as raised:
            shaped = await off_loop(self._answers.error, ctx.method, call, as_data(raised.error))
            if shaped is None:
                raise
            raise as_exception(shaped) from None
        return await off_loop(self._answers.result, ctx.method, call, as_data(result)) or result


def as_data(value: Any) -> Any:
    """One of the SDK's models as it goes on the wire."""
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, mode="json", exclude_none=True)
    return value


def as_exception(error: dict[str, Any]) -> MCPError:
    return MCPError(code=error["code"], message=error["message"], data=error.get("data"))
