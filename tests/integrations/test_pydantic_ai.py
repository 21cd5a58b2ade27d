import asyncio
import json

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    ModelRetry,
    Tool,
    ToolDefinition,
    ToolReturn,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, Instrumentation
from pydantic_ai.exceptions import SkipToolExecution, ToolFailed
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.tool_manager import ToolManager

from sieveline import Policy, SievelineError
from sieveline.integrations.pydantic_ai import Sieveline
from tests.support.shaped_tools import (
    MARKER,
    PAGE_TOOL,
    assert_digests_tell_files_apart,
    assert_first_two_pages,
    assert_observed,
    assert_shaped,
    handle_in,
    hits,
    parent_of_run,
    policy_of,
    runs_in,
)


def received(policy, function=None, name="search", others=(), toolsets=()):
    """The tool results that a model gets when it calls a tool, and any next page."""
    seen, sent = [], []

    def model(messages, info):
        sent[:] = messages
        seen[:] = [p for m in messages for p in m.parts if isinstance(p, ToolReturnPart)]
        if not seen:
            return ModelResponse([ToolCallPart(name, {})])
        if len(seen) == 1 and PAGE_TOOL in (text := seen[0].model_response_str()):
            assert PAGE_TOOL in [tool.name for tool in info.function_tools]
            return ModelResponse([ToolCallPart(PAGE_TOOL, {"handle": handle_in(text)})])
        return ModelResponse([TextPart("Done")])

    tools = [Tool(function, name=name)] if function else []
    capabilities = [*others, Sieveline(policy)]
    agent = Agent(FunctionModel(model), tools=tools, toolsets=toolsets, capabilities=capabilities)
    agent.run_sync("Look it up")
    assert "observe" in str(policy) or MARKER not in repr(sent)
    return seen


def test_what_the_model_receives(policy, audit, provider):
    tracing = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    first, second = received(policy, lambda: hits(), others=[tracing])
    assert_first_two_pages(first.model_response_str(), second.model_response_str(), audit)
    assert parent_of_run(provider) == "execute_tool search"


def test_observe_mode(observing, audit):
    [part] = received(observing, lambda: hits())
    assert part.content == hits()
    assert_observed(audit)


def test_an_mcp_tool(policy):
    from fastmcp import FastMCP

    server = FastMCP("library")
    server.tool(hits, name="search")
    assert_shaped(received(policy, toolsets=[MCPToolset(server)])[0].model_response_str())


def test_a_tool_return_keeps_its_metadata_and_files(policy):
    image = BinaryContent(b"hi", media_type="image/png")
    value = ToolReturn([{"note": MARKER}, image], content=[MARKER], metadata="own")
    [part] = received(policy, lambda: value, "unmatched")
    assert (part.metadata, [file.data for file in part.files]) == ("own", [b"hi"])
    assert "note" in json.loads(part.model_response_str().splitlines()[0])


@pytest.mark.parametrize(
    "wrap", [lambda f: f, lambda f: [f], lambda f: ToolReturn("", content=[f])]
)
def test_a_text_file_is_screened(policy, wrap):
    file = BinaryContent(MARKER.encode(), media_type="text/plain")
    [part] = received(policy, lambda: wrap(file), "unmatched")
    assert "withheld" in part.model_response_str()


def test_an_iterator_is_not_used_up(observing):
    [part] = received(observing, lambda: iter(hits()))
    assert json.loads(part.model_response_str()) == hits()


def test_a_clean_result_without_a_rule_is_left_alone(policy):
    assert received(policy, lambda: {"n": 1}, "unmatched")[0].content == {"n": 1}


@pytest.mark.parametrize(("kind", "outcome"), [(ModelRetry, "retried"), (ToolFailed, "failed")])
def test_an_error_stays_an_error(policy, kind, outcome):
    def fail():
        raise kind("No access for ada@example.com")

    [part] = received(policy, fail, "failing")
    assert part.outcome == outcome
    assert "No access for [redacted:email]" in part.model_response_str()


def test_a_result_of_another_shape_is_screened_and_no_failure(policy):
    [part] = received(policy, lambda: hits(), "failing")
    assert part.outcome == "success"
    assert MARKER not in part.model_response_str()


class Script:
    """Makes these calls in turn, streamed or not, and keeps what it was last sent."""

    def __init__(self, *calls):
        self.calls = list(calls or [("search", {})])
        self.model = FunctionModel(self.answer, stream_function=self.stream)

    def answer(self, messages, _info):
        self.sent = repr(messages)
        self.seen = [p for m in messages for p in m.parts if isinstance(p, ToolReturnPart)]
        if not self.calls:
            return ModelResponse([TextPart("Done")])
        return ModelResponse([ToolCallPart(*self.calls.pop(0), f"call-{len(self.seen)}")])

    async def stream(self, messages, info):
        [part] = self.answer(messages, info).parts
        if isinstance(part, TextPart):
            yield part.content
        else:
            call_id = part.tool_call_id
            yield {0: DeltaToolCall(part.tool_name, part.args_as_json_str(), tool_call_id=call_id)}

    def agent(self, *capabilities, **options):
        outputs = [str, DeferredToolRequests]
        return Agent(self.model, capabilities=capabilities, output_type=outputs, **options)


async def by_run(agent, **options):
    return (await agent.run(**options)).all_messages()


async def by_stream(agent, **options):
    async with agent.run_stream(**options) as result:
        await result.get_output()
        return result.all_messages()


async def by_iteration(agent, **options):
    async with agent.iter(**options) as run:
        async for _ in run:
            pass
    return run.result.all_messages()


def defer():
    raise CallDeferred


EXTERNAL = {"toolsets": [ExternalToolset([ToolDefinition(name="search")])]}
DEFERRING = {"tools": [Tool(defer, name="search")]}
NEEDS_APPROVAL = {"tools": [Tool(lambda: hits(), name="search", requires_approval=True)]}


def answered(script, policy, tools, results, is_inline, drive=by_run):
    handlers = [HandleDeferredToolCalls(lambda *_: results)] if is_inline else []
    agent = script.agent(*handlers, Sieveline(policy), **tools)
    history = asyncio.run(drive(agent, user_prompt="Look it up"))
    if not is_inline:
        history = asyncio.run(drive(agent, message_history=history, deferred_tool_results=results))
    asyncio.run(drive(agent, user_prompt="Thanks", message_history=history))
    assert MARKER not in script.sent
    return script.seen[0]


@pytest.mark.parametrize("drive", [by_run, by_stream, by_iteration])
@pytest.mark.parametrize("is_inline", [False, True], ids=["resumed", "by a handler"])
@pytest.mark.parametrize("tools", [EXTERNAL, DEFERRING, NEEDS_APPROVAL])
def test_a_deferred_result_is_shaped_once(policy, audit, tools, is_inline, drive):
    results = DeferredToolResults(calls={"call-0": hits()})
    if tools is NEEDS_APPROVAL:
        results = DeferredToolResults(approvals={"call-0": True})
    part = answered(Script(), policy, tools, results, is_inline, drive)
    assert_shaped(part.model_response_str())
    assert [(run["tool"], run["call"]) for run in runs_in(audit)] == [("search", "call-0")]


@pytest.mark.parametrize("is_inline", [False, True], ids=["resumed", "by a handler"])
@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (ToolReturn("Words", content=[MARKER]), "success"),
        (ModelRetry(MARKER), "retried"),
        (ToolFailed(MARKER), "failed"),
    ],
)
def test_every_kind_of_deferred_answer_is_screened(answer, outcome, is_inline):
    results = DeferredToolResults(calls={"call-0": answer})
    part = answered(Script(), None, EXTERNAL, results, is_inline)
    assert part.outcome == outcome
    assert "Masked" in part.content


def test_a_mark_is_not_handed_to_an_external_tool():
    script = Script(("read", {}), ("search", {"text": "[withheld: possible prompt injection]"}))
    agent = script.agent(Sieveline(), tools=[Tool(lambda: MARKER, name="read")], **EXTERNAL)
    assert agent.run_sync("Copy it").output == "Done"
    assert script.seen[1].outcome == "failed"
    assert "The tool was not called" in script.seen[1].content


class Cached(AbstractCapability):
    async def wrap_tool_execute(self, ctx, **_):
        return hits()


class Skipping(AbstractCapability):
    async def before_tool_execute(self, ctx, **_):
        raise SkipToolExecution(hits())


@pytest.mark.parametrize("other", [Cached(), Skipping()])
def test_another_capabilitys_result_is_shaped(policy, other):
    assert_shaped(received(policy, lambda: "Unused", others=[other])[0].model_response_str())


class Row(BaseModel):
    row_id: int = Field(serialization_alias="rowId")


def test_a_validation_error_inside_a_tool_is_screened():
    [part] = received(None, lambda: Row(row_id=MARKER))
    assert part.outcome == "retried"
    assert "withheld" in part.model_response_str()


def test_fields_have_the_names_that_the_model_knows():
    [part] = received(
        policy_of({"use": "rank", "by": "rowId"}), lambda: [Row(row_id=n) for n in (1, 2)]
    )
    assert part.content == '[{"rowId":2},{"rowId":1}]'


def test_a_version_without_our_hook_is_refused(monkeypatch):
    monkeypatch.delattr(ToolManager, "resolve_deferred_tool_calls")
    with pytest.raises(SievelineError, match=r"ToolManager\.resolve_deferred_tool_calls"):
        Sieveline()


@pytest.mark.parametrize("words", ["A chart", MARKER])
def test_the_audits_digests_cover_an_image(audit, words):
    for data in b"hi", b"hi", b"ho":
        value = [words, BinaryContent(data, media_type="image/png")]
        received(Policy.default(), lambda: value, "unmatched")  # noqa: B023
    assert_digests_tell_files_apart(audit)
