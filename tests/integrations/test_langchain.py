import asyncio
import datetime
import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from sieveline import Policy, SievelineError
from sieveline.integrations.langchain import Sieveline, shape_documents
from tests.support.conversations import LangChainModel, calling
from tests.support.shaped_tools import (
    ENCODED,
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


def test_unchanged_documents_are_sent_as_langchain_would():
    clean = DOCUMENTS[::2]
    assert received(None, returning(clean))[0].content == str(clean)


def test_shape_documents():
    score = {"use": "rescore", "query": {"arg": "q"}, "fields": "page_content"}
    policy = policy_of(SCREEN, score, {"use": "rank", "by": "score"})
    dogs, cats, notice = shape_documents(DOCUMENTS, policy, q="dogs")
    assert (dogs.id, dogs.page_content) == ("c", "Dogs bark.")
    assert cats.metadata == {"source": "a", "score": 0.0}
    assert notice.page_content.startswith("Showing 2 of 3")
    assert shape_documents(DOCUMENTS, policy_of(SCREEN, top={"mode": "observe"})) == DOCUMENTS


THREAD = {"configurable": {"thread_id": "t1"}}
QUESTION = {"messages": ["Look it up"]}


def agent_calling(own_tool, *middleware):
    model = LangChainModel(answers=[calling(own_tool.name)])
    return model, create_agent(
        model, [own_tool], middleware=middleware, checkpointer=InMemorySaver()
    )


@wrap_tool_call
def cached(request, _handler):
    return ToolMessage(json.dumps(hits()), tool_call_id=request.tool_call["id"])


@pytest.mark.parametrize("order", [1, -1], ids=["listed first", "listed last"])
def test_another_middlewares_result_is_shaped_once(policy, audit, order):
    model, agent = agent_calling(returning("Unused"), *[Sieveline(policy), cached][::order])
    for _ in range(2):
        agent.invoke(QUESTION, THREAD)
        assert_shaped(model.seen[0].content)
    assert [(run["session"], run["call"]) for run in runs_in(audit)] == [("t1", "1")]


@pytest.mark.parametrize("order", [1, -1], ids=["listed first", "listed last"])
@pytest.mark.parametrize(
    "handling",
    [ToolRetryMiddleware(initial_delay=0), ToolErrorMiddleware(lambda error, _: str(error))],
    ids=["retries", "errors"],
)
def test_an_exception_that_middleware_reports_is_shaped(handling, order):
    @tool
    def failing():
        """A tool."""
        raise OSError(MARKER)

    model, agent = agent_calling(failing, *[Sieveline(), handling][::order])
    asyncio.run(agent.ainvoke(QUESTION, THREAD))
    assert model.seen[0].status == "error"
    assert "Masked" in model.seen[0].content
    assert MARKER not in model.seen[0].content


@pytest.mark.parametrize(
    "decision", [{"type": "approve"}, {"type": "respond", "message": json.dumps(hits())}]
)
def test_a_run_resumed_by_a_person(policy, audit, decision):
    asking = HumanInTheLoopMiddleware({"search": True})
    model, agent = agent_calling(returning(hits()), Sieveline(policy), asking)
    assert agent.invoke(QUESTION, THREAD)["__interrupt__"]
    agent.invoke(Command(resume={"decisions": [decision]}), THREAD)
    assert_shaped(model.seen[0].content)
    assert len(runs_in(audit)) == 1


def test_an_mcp_tool(policy):
    from fastmcp import FastMCP
    from langchain.mcp import MCPAdapter

    server = FastMCP("library")
    server.tool(hits, name="search")

    async def ask():
        async with MCPAdapter(server) as adapter:
            model, agent = agent_calling(*await adapter.list_tools(), Sieveline(policy))
            await agent.ainvoke(QUESTION, THREAD)
        return model.seen[0].content

    assert_shaped(asyncio.run(ask()))


def test_a_result_that_the_application_supplies(policy):
    model = LangChainModel(answers=[])
    agent = create_agent(model, [returning("Unused")], middleware=[Sieveline(policy)])
    result = ToolMessage(json.dumps(hits()), tool_call_id="1")
    agent.invoke({"messages": ["Look it up", calling("search"), result]})
    assert_shaped(model.seen[0].content)


@pytest.mark.parametrize("mode", ["messages", "updates"])
def test_a_stream_holds_what_the_model_gets(policy, mode):
    model, agent = agent_calling(returning(hits()), Sieveline(policy))
    streamed = repr(list(agent.stream(QUESTION, THREAD, stream_mode=mode)))
    assert_shaped(model.seen[0].content)
    assert "Showing" in streamed
    assert MARKER not in streamed


def test_on_tool_end_comes_before_any_middleware(policy):
    model, agent = agent_calling(returning(hits()), Sieveline(policy))

    async def ends():
        events = agent.astream_events(QUESTION, THREAD)
        return [event async for event in events if event["event"] == "on_tool_end"]

    [end] = asyncio.run(ends())
    assert MARKER in end["data"]["output"].content  # as the docs warn
    assert_shaped(model.seen[0].content)


def search_result(source, text):
    content = [{"type": "text", "text": text}]
    return {"type": "search_result", "source": source, "title": "A page", "content": content}


def test_a_pdf_stays_a_block():
    source = {"type": "base64", "media_type": "application/pdf", "data": "JVBE" * 20_000}
    pdf = {"type": "document", "source": source, "citations": {"enabled": True}}
    assert received(None, returning([pdf]))[0].content == [pdf]
    notice, titled = received(None, returning([pdf | {"title": MARKER}]))[0].content
    assert "Masked" in notice["text"]
    assert titled == pdf | {"title": "[withheld: possible prompt injection]"}


def test_text_in_citable_blocks_is_screened_in_place():
    source = {"type": "text", "media_type": "text/plain", "data": f"Cats sleep.\n\n{MARKER}"}
    blocks = [search_result("a", "Dogs bark."), search_result("b", MARKER)]
    blocks.append({"type": "document", "source": source})
    assert received(None, returning(blocks[:1]))[0].content == blocks[:1]
    clean, masked, document, notice = received(None, returning(blocks))[0].content
    assert clean == blocks[0]
    assert masked == search_result("b", "[withheld: possible prompt injection]")
    assert document["source"]["data"] == "Cats sleep.\n\n[withheld: possible prompt injection]"
    assert "Masked" in notice["text"]


def test_search_results_pass_gates_and_budgets():
    blocks = [search_result(source, "Dogs bark. " * 20) for source in "abbbbbbbbb"]
    gate = policy_of({"use": "allowlist", "field": "source", "allowed": ["a"]})
    kept, notice = received(gate, returning(blocks))[0].content
    assert (kept, notice["text"][:15]) == (blocks[0], "Showing 1 of 10")
    *first, notice = received(Policy.default(300), returning(blocks))[0].content
    assert first == blocks[: len(first)]
    assert f"Showing {len(first)} of 10" in notice["text"]


def test_a_version_without_our_hook_is_refused(monkeypatch):
    monkeypatch.delattr(AgentMiddleware, "wrap_tool_call")
    with pytest.raises(SievelineError, match=r"AgentMiddleware\.wrap_tool_call"):
        Sieveline()


@pytest.mark.parametrize("words", ["A chart", MARKER])
def test_the_audits_digests_cover_an_image(audit, words):
    for data in "aGk=", "aGk=", "aG8=":
        image = {"type": "image", "base64": data, "mime_type": "image/png"}
        received(Policy.default(), returning([{"type": "text", "text": words}, image]))
    assert_digests_tell_files_apart(audit)
