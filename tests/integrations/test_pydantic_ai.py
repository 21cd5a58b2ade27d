import json

import pytest
from pydantic_ai import Agent, BinaryContent, ModelRetry, Tool, ToolReturn
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

from sieveline.integrations.pydantic_ai import Sieveline
from tests.support.shaped_tools import (
    MARKER,
    PAGE_TOOL,
    assert_first_two_pages,
    assert_observed,
    assert_shaped,
    handle_in,
    hits,
    parent_of_run,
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
    capabilities = [Sieveline(policy), *others]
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
    assert received(observing, lambda: iter(hits()))[0].content == hits()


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
