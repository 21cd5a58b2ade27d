"""Middleware for the MCP SDK's server: `MCPServer(name, middleware=[Sieveline(policy)])`."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from sieveline.engine.off_loop import off_loop
from sieveline.errors import missing_extra
from sieveline.integrations.answers import WATCHED, Answers, AnswerWithheld, Question
from sieveline.integrations.members import field
from sieveline.integrations.shaper import INTERNAL_ERROR, PolicySource, Shaper
from sieveline.results.blocks import Block

try:
    from mcp import MCPError
    from mcp.server.auth.middleware.auth_context import get_access_token
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
    from pydantic import BaseModel
except ImportError as error:
    raise missing_extra("The MCP adapter", "mcp") from error


class Sieveline:
    """Shapes a server's tool results and resources, and screens what it says about them."""

    def __init__(self, policy: PolicySource = None) -> None:
        self._answers = Answers(Shaper(policy))

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        if ctx.method not in WATCHED:
            return await call_next(ctx)
        headers = getattr(ctx.request, "headers", None)
        question = self._answers.question(
            ctx.method, dict(ctx.params or {}), ctx.request_id, headers
        )
        question = with_login(question, get_access_token(), ctx.session)
        if self._answers.is_answered_here(question):
            return await off_loop(self._answers.own_result, question)
        question = self._answers.begin(question)
        async with shaping_errors(self._answers, question):
            result = await call_next(ctx)
        return await shaped_by(self._answers.result, question, as_data(result)) or result


def with_login(question: Question, token: Any, session: Any) -> Question:
    """Adds what the SDK knows of the caller: the verified user, and the name from `initialize`."""
    names = dict(question.caller.names)
    if token:
        names["user"] = token.subject or field(token.claims, "sub") or names.get("user")
    if not names["agent"] and session and session.client_params:
        names["agent"] = session.client_params.client_info.name
    return question._replace(caller=question.caller._replace(names=names))


async def shaped_by(
    shape: Callable[[Question, Any], Block | None], question: Question, answer: Any
) -> Block | None:
    try:
        return await off_loop(shape, question, answer)
    except AnswerWithheld as error:
        raise MCPError(code=INTERNAL_ERROR, message=str(error)) from None


@asynccontextmanager
async def shaping_errors(answers: Answers, question: Question) -> AsyncIterator[None]:
    try:
        yield
    except MCPError as raised:
        error = await shaped_by(answers.error, question, as_data(raised.error))
        if error is None:
            raise
        raise MCPError(
            code=error["code"], message=error["message"], data=error.get("data")
        ) from None


def as_data(value: Any) -> Any:
    """One of the SDK's models as it goes on the wire."""
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, mode="json", exclude_none=True)
    return value
