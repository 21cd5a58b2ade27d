import asyncio
import datetime
import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, ToolException, tool
from langgraph.types import Command

from sieveline.integrations.langchain import Sieveline, shape_documents
from tests.support.shaped_tools import (
    ENCODED,
    MARKER,
    PAGE_TOOL,
    assert_first_two_pages,
    assert_observed,
    assert_shaped,
    handle_in,
    hits,
    parent_of_run,
    policy_of,
)

SCREEN = {"use": "quarantine"}


class Model(BaseChatModel):
    """Calls `first`, then the next page if it is offered one, and keeps what it is sent."""

    first: str
    seen: list = []  # noqa: RUF012
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.seen = [message for message in messages if isinstance(message, ToolMessage)]
        calls = [] if self.seen else [{"name": self.first, "args": {}, "id": "1"}]
        if len(self.seen) == 1 and PAGE_TOOL in self.seen[0].content:
            handle = handle_in(self.seen[0].content)
            calls = [{"name": PAGE_TOOL, "args": {"handle": handle}, "id": "2"}]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def received(policy, own_tool, is_async=False):
    model = Model(first=own_tool.name)
    agent = create_agent(model, [own_tool], middleware=[Sieveline(policy)])
    question = {"messages": [("user", "Look it up")]}
    asyncio.run(agent.ainvoke(question)) if is_async else agent.invoke(question)
    return model.seen


def returning(value, name="search"):
    return StructuredTool.from_function(lambda: value, name=name, description="A tool.")


@pytest.mark.parametrize("is_async", [False, True])
def test_what_the_model_receives(policy, audit, provider, is_async):
    with provider.get_tracer("test").start_as_current_span("turn"):
        first, second = received(policy, returning(hits()), is_async)
    assert_first_two_pages(first.content, second.content, audit)
    assert parent_of_run(provider) == "turn"


def test_observe_mode(observing, audit):
    [message] = received(observing, returning(hits()))
    assert message.content == json.dumps(hits())
    assert_observed(audit)


DATED = [row | {"day": datetime.date(2030, 1, 1)} for row in hits()]


class OwnClass(BaseTool):
    name: str = "search"
    description: str = "A tool."

    def _run(self, config: RunnableConfig, run_manager=None):
        assert config["configurable"] is not None
        assert run_manager
        return DATED


@tool("search", response_format="content_and_artifact")
async def with_artifact():
    """A tool."""
    return DATED, "for the application"


@tool("search")
def commanding(call_id: Annotated[str, InjectedToolCallId]):
    """A tool."""
    return Command(update={"messages": [ToolMessage(json.dumps(hits()), tool_call_id=call_id)]})


@tool("search")
def commanding_by_dict(call_id: Annotated[str, InjectedToolCallId]):
    """A tool."""
    message = {"role": "tool", "content": json.dumps(hits()), "tool_call_id": call_id}
    return Command(update={"messages": [message]})


@dataclass
class State:
    messages: list


@tool("search")
def commanding_by_state(call_id: Annotated[str, InjectedToolCallId]):
    """A tool."""
    return Command(update=State([ToolMessage(json.dumps(hits()), tool_call_id=call_id)]))


@pytest.mark.parametrize(
    ("own_tool", "is_async"),
    [
        (returning(DATED), False),
        (returning(DATED), True),
        (OwnClass(), False),
        (OwnClass(), True),
        (with_artifact, True),
        (commanding, False),
        (commanding_by_dict, False),
        (commanding_by_state, False),
        (returning([row | {"type": "file"} for row in hits()]), False),
        (returning([{"type": "text", "text": json.dumps(row)} for row in hits()]), False),
    ],
)
def test_results_that_langchain_does_not_send_as_json(policy, own_tool, is_async):
    assert_shaped(received(policy, own_tool, is_async)[0].content)


def test_an_image_stays():
    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    [message] = received(policy_of(SCREEN), returning([{"type": "text", "text": MARKER}, image]))
    assert "0 of 1" in message.content[0]["text"]
    assert message.content[1:] == [image]


def test_an_image_alone_gets_no_empty_text():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
    assert received(policy_of(SCREEN), returning([image]))[0].content == [image]


@pytest.mark.parametrize("name", ["search", "unmatched"])
@pytest.mark.parametrize(
    "block",
    [
        {"type": "file", "base64": ENCODED, "mime_type": "text/plain"},
        {"type": "file", "file": {"file_data": f"data:text/plain;base64,{ENCODED}"}},
        {"type": "file", "source": {"type": "text", "data": MARKER}},
        {"type": "file", "data": MARKER},
        {"type": "file", "base64": "aGk=", "mime_type": "application/pdf", "filename": MARKER},
        {"type": "text", "text": "Words", "extras": {"title": MARKER}},
    ],
)
def test_text_in_a_file_or_a_label_is_screened(block, name):
    [message] = received(policy_of(SCREEN, match="search"), returning([block], name))
    assert message.status == "success"
    assert MARKER not in str(message.content)
    assert ENCODED not in str(message.content)


def test_an_error_stays_an_error(policy):
    def fail():
        raise ToolException("No access for ada@example.com")

    failing = StructuredTool.from_function(fail, None, "failing", "A tool.", handle_tool_error=True)
    [message] = received(policy, failing)
    assert message.status == "error"
    assert message.content == "No access for [redacted:email]\nRedacted: 1 value."


def test_a_result_of_another_shape_is_screened_and_no_failure(policy):
    [message] = received(policy, returning(hits(), "failing"))
    assert message.status == "success"
    assert MARKER not in message.content


DOCUMENTS = [
    Document("Cats sleep.", metadata={"source": "a"}),
    Document(MARKER, metadata={"source": "b"}),
    Document("Dogs bark.", id="c"),
]


def test_a_tool_that_returns_documents():
    [message] = received(policy_of(SCREEN), returning(DOCUMENTS))
    records = json.loads(message.content.splitlines()[0])
    assert [record["page_content"] for record in records] == ["Cats sleep.", "Dogs bark."]


def test_shape_documents():
    score = {"use": "rescore", "query": {"arg": "q"}, "fields": "page_content"}
    policy = policy_of(SCREEN, score, {"use": "rank", "by": "score"})
    dogs, cats, notice = shape_documents(DOCUMENTS, policy, q="dogs")
    assert (dogs.id, dogs.page_content) == ("c", "Dogs bark.")
    assert cats.metadata == {"source": "a", "score": 0.0}
    assert notice.page_content.startswith("Showing 2 of 3")
    assert shape_documents(DOCUMENTS, policy_of(SCREEN, top={"mode": "observe"})) == DOCUMENTS
