import asyncio
import copy

import pytest
from agents import (
    Agent,
    RunContextWrapper,
    Runner,
    ToolOutputFileContent,
    ToolOutputImage,
    function_tool,
    handoff,
    set_trace_processors,
    set_tracing_disabled,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic import BaseModel, Field

from sieveline.integrations.openai_agents import shape_agent
from tests.support.shaped_tools import (
    ENCODED,
    MARKER,
    PAGE_TOOL,
    assert_first_two_pages,
    assert_observed,
    assert_shaped,
    compact,
    handle_in,
    hits,
    parent_of_run,
)

set_tracing_disabled(True)
set_trace_processors([])


def returning(value, name="search"):
    return function_tool(lambda: value, name_override=name)


def received(agent, *names, arguments="{}"):
    """The last tool output that the model gets when it calls these tools in turn."""
    steps = [[function_call(name, arguments, call_id=name)] for name in names]
    model = ScriptedModel([*steps, [assistant_message("Done")]])
    asyncio.run(Runner.run(agent, "Look it up", run_config={"model": model}))
    return model.calls[-1].input[-1]["output"]


def agent_with(policy, *tools, **options):
    return shape_agent(Agent("librarian", tools=list(tools), **options), policy)


def test_what_the_model_receives(policy, audit, provider):
    agent = agent_with(policy, returning(hits()))
    with provider.get_tracer("test").start_as_current_span("turn"):
        first = received(agent, "search")
    second = received(agent, PAGE_TOOL, arguments=compact({"handle": handle_in(first)}))
    assert_first_two_pages(first, second, audit)
    assert parent_of_run(provider) == "turn"


def test_observe_mode(observing, audit):
    assert received(agent_with(observing, returning(hits())), "search") == str(hits())
    assert_observed(audit)


def test_clones_and_copied_tools_stay_shaped(policy):
    agent = agent_with(policy).clone(tools=[returning(hits())])
    assert_shaped(received(agent, "search"))
    tools = asyncio.run(agent.get_all_tools(RunContextWrapper(None)))
    assert_shaped(received(Agent("other", tools=[copy.copy(tools[0])]), "search"))


@pytest.mark.parametrize("wrap", [handoff, lambda agent: agent])
def test_a_handoff_target_is_shaped(policy, wrap):
    target = Agent("expert", tools=[returning(hits())])
    agent = agent_with(policy, handoffs=[wrap(target)])
    target.handoffs.append(agent)
    assert_shaped(received(agent, "transfer_to_expert", "search"))


def test_content_parts_as_mcp_tools_give_them(policy):
    parts = [{"type": "text", "text": compact(row)} for row in hits()]
    image = ToolOutputImage(image_url="data:image/png;base64,aGk=")
    text, picture = received(agent_with(policy, returning([*parts, image])), "search")
    assert_shaped(text["text"])
    assert picture["image_url"] == image.image_url


def test_records_with_a_type_are_records(policy):
    rows = [row | {"type": "text", "text": "words"} for row in hits()]
    assert_shaped(received(agent_with(policy, returning(rows)), "search"))


def test_a_repr_does_not_get_past_the_screen(policy):
    class Opaque:
        def __repr__(self):
            return MARKER

    class Partial(BaseModel):
        note: str = Field(MARKER, exclude=True)

    for value in Opaque(), [Opaque()], Partial():
        assert MARKER not in received(agent_with(policy, returning(value, "other")), "other")


def test_a_text_file_and_a_files_name_are_screened(policy):
    files = [
        ToolOutputFileContent(file_data=f"data:text/plain;base64,{ENCODED}"),
        ToolOutputFileContent(file_data="data:application/pdf;base64,aGk=", filename=MARKER),
    ]
    text, file = received(agent_with(policy, returning(files, "other")), "other")
    assert (
        text["text"].splitlines()[0] == file["filename"] == "[withheld: possible prompt injection]"
    )
    assert file["file_data"] == files[1].file_data


def test_an_error_is_shaped_as_an_error(policy):
    @function_tool(failure_error_function=lambda _, error: str(error))
    def failing():
        raise OSError("No access for ada@example.com")

    output = received(agent_with(policy, failing), "failing")
    assert output == "No access for [redacted:email]\nRedacted: 1 value."


def test_a_result_of_another_shape_is_screened(policy):
    output = received(agent_with(policy, returning(hits(), "failing")), "failing")
    assert "Page 39" in output
    assert MARKER not in output


def test_approval_is_asked_as_without_shaping(policy):
    async def is_large(_context, arguments, _id):
        return arguments["amount"] == 1000

    @function_tool(needs_approval=is_large)
    def pay(amount: int):
        return "Paid"

    def interruptions(agent, amount):
        call = function_call("pay", compact({"amount": amount}), call_id="1")
        model = ScriptedModel([[call], [assistant_message("Done")]])
        return len(asyncio.run(Runner.run(agent, "Pay", run_config={"model": model})).interruptions)

    for agent in Agent("plain", tools=[pay]), agent_with(policy, pay):
        assert [interruptions(agent, amount) for amount in (1, 1000, "1000")] == [0, 1, 1]
