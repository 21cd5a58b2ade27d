"""A run lands in the trace of a LangChain agent that OpenInference instruments."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from openinference.instrumentation.langchain import LangChainInstrumentor

from sieveline import Policy, instrument
from sieveline.integrations.langchain import Sieveline
from tests.support.telemetry import RECORDS, Memory, tool

POLICY = Policy.from_dict({"tools": [{"stages": [{"use": "quarantine"}]}]})


class Scripted(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


@pytest.fixture
def memory():
    memory = Memory()
    LangChainInstrumentor().instrument(tracer_provider=memory.providers[0])
    with instrument(*memory.providers):
        yield memory
    LangChainInstrumentor().uninstrument()


def ask(search, middleware=(), is_async=False):
    call = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}])
    own = StructuredTool.from_function(lambda: search(), name="search", description="A tool.")
    agent = create_agent(Scripted(messages=iter([call, "done"])), [own], middleware=middleware)
    question = {"messages": [("user", "Look it up")]}
    asyncio.run(agent.ainvoke(question)) if is_async else agent.invoke(question)


def parent_of_run(memory):
    [run] = memory.spans("sieveline.run")
    [parent] = [span for span in memory.spans() if span.context == run.parent]
    return parent.name


@pytest.mark.parametrize("is_async", [False, True])
def test_the_middlewares_run_is_under_the_agents_step(memory, is_async):
    with memory.providers[0].get_tracer("app").start_as_current_span("request"):
        ask(lambda: RECORDS, [Sieveline(POLICY)], is_async)
    assert parent_of_run(memory) == "tools"
    assert len({span.context.trace_id for span in memory.spans()}) == 1


def test_a_shaped_tools_run_is_under_the_tool(memory):
    ask(tool())
    assert parent_of_run(memory) == "search"


def test_a_span_that_the_tool_opened_comes_first(memory):
    ask(memory.providers[0].get_tracer("app").start_as_current_span("lookup")(tool()))
    assert parent_of_run(memory) == "lookup"


def test_a_package_that_is_imported_but_off_is_left_alone(capsys):
    memory = Memory()
    with instrument(*memory.providers):
        ask(tool())
    assert memory.spans("sieveline.run")[0].parent is None
    assert capsys.readouterr().out == ""
