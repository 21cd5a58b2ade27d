import asyncio
import copy
import json
import sys

import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    Handoff,
    LocalShellTool,
    RunContextWrapper,
    Runner,
    RunState,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    ToolOutputFileContent,
    ToolOutputImage,
    function_tool,
    handoff,
    set_trace_processors,
    set_tracing_disabled,
)
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseOutputItem
from pydantic import BaseModel, Field, TypeAdapter

from sieveline import Policy, SievelineError
from sieveline.integrations.openai_agents import shape_agent
from tests.support.shaped_tools import (
    ENCODED,
    MARKER,
    PAGE_TOOL,
    assert_digests_tell_files_apart,
    assert_first_two_pages,
    assert_observed,
    assert_shaped,
    compact,
    handle_in,
    hits,
    parent_of_run,
    runs_in,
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


def test_an_mcp_server(policy):
    source = (
        "from mcp.server.mcpserver import MCPServer; server = MCPServer('library');"
        f"server.add_tool(lambda: {hits()}, name='search'); server.run()"
    )
    model = ScriptedModel([call_of("search"), DONE])

    async def ask():
        command = {"command": sys.executable, "args": ["-c", source]}
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
            agent = agent_with(policy, mcp_servers=[server])
            await Runner.run(agent, "Look it up", run_config={"model": model})

    asyncio.run(ask())
    assert_shaped(model.calls[-1].input[-1]["output"])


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


MASK = "[withheld: possible prompt injection]"
DONE = [assistant_message("Done")]


def call_of(name, arguments=None):
    return [function_call(name, compact(arguments or {}), call_id=name)]


def run(agent, given, *steps):
    model = ScriptedModel(steps)
    return asyncio.run(Runner.run(agent, given, run_config={"model": model})), model


def resumed(build, steps, *later_steps):
    """Approves the pending call of a run that was saved, on agents that have never run."""
    result, _ = run(build(), "Look it up", *steps)
    agent = build()
    state = asyncio.run(RunState.from_json(agent, result.to_state().to_json()))
    state.approve(*state.get_interruptions())
    return run(agent, state, *later_steps)[1]


def search_by_approval():
    return function_tool(lambda: hits(), name_override="search", needs_approval=True)


@pytest.mark.parametrize("wrap", [handoff, lambda agent: agent])
def test_a_run_resumed_at_a_handoff_target(policy, audit, wrap):
    def build():
        return agent_with(policy, handoffs=[wrap(Agent("expert", tools=[search_by_approval()]))])

    model = resumed(build, [call_of("transfer_to_expert"), call_of("search")], DONE)
    assert_shaped(model.calls[-1].input[-1]["output"])
    assert [(run["tool"], run["agent"]) for run in runs_in(audit)] == [("search", "expert")]


@pytest.mark.parametrize("wrap", [handoff, lambda agent: agent])
def test_a_turn_that_starts_at_a_handoff_target(policy, wrap):
    target = Agent("expert", tools=[returning(hits())])
    agent_with(policy, handoffs=[wrap(Agent("desk", handoffs=[wrap(target)]))])
    assert_shaped(received(target, "search"))


def test_a_target_that_is_chosen_when_the_handoff_is_taken(policy):
    async def choose(*_):
        return Agent("expert", tools=[returning(hits())])

    schema = {"type": "object", "properties": {}}
    agent = agent_with(
        policy, handoffs=[Handoff("transfer", "Hands off.", schema, choose, "expert")]
    )
    assert_shaped(received(agent, "transfer", "search"))


def test_the_nearest_policy_holds(policy):
    last = Agent("expert", tools=[returning(hits())])
    middle = Agent("desk", handoffs=[last])
    first = agent_with(None, handoffs=[middle])
    shape_agent(middle, policy)
    assert_shaped(received(first, "transfer_to_desk", "transfer_to_expert", "search"))


def test_a_shared_agent_has_the_policy_of_the_agent_that_led_to_it(policy, observing):
    expert = Agent("expert", tools=[returning(hits())])
    strict, lax = (
        agent_with(own, expert.as_tool("ask", "Asks."), handoffs=[expert])
        for own in (policy, observing)
    )
    assert_shaped(received(strict, "transfer_to_expert", "search"))
    assert received(lax, "transfer_to_expert", "search") == str(hits())
    _, model = run(strict, "Go", call_of("ask", {"input": "Look"}), call_of("search"), DONE, DONE)
    assert_shaped(model.calls[2].input[-1]["output"])


def test_a_sub_agents_own_tools(policy, audit):
    expert = Agent("expert", tools=[returning(hits())])
    steps = [call_of("ask", {"input": "Look"}), call_of("search"), DONE, DONE]
    _, model = run(agent_with(policy, expert.as_tool("ask", "Asks.")), "Look it up", *steps)
    assert_shaped(model.calls[2].input[-1]["output"])
    runs = [(run["tool"], run["agent"]) for run in runs_in(audit)]
    assert runs == [("search", "expert"), ("ask", "librarian")]


def test_a_run_resumed_inside_a_sub_agent(policy, audit):
    def build():
        expert = Agent("expert", tools=[search_by_approval()])
        return agent_with(policy, expert.as_tool("ask", "Asks."))

    model = resumed(build, [call_of("ask", {"input": "Look"}), call_of("search")], DONE, DONE)
    assert_shaped(model.calls[0].input[-1]["output"])
    assert [run["tool"] for run in runs_in(audit)] == ["search", "ask"]


def test_a_mark_is_refused_in_a_restored_run():
    written = []

    @function_tool(needs_approval=True)
    def write(text: str):
        written.append(text)

    steps = [call_of("search"), call_of("write", {"text": MASK})]
    model = resumed(lambda: agent_with(None, returning(MARKER), write), steps, DONE)
    assert "The tool was not called" in model.calls[-1].input[-1]["output"]
    assert written == []


def test_a_streamed_run(policy):
    model = ScriptedModel([call_of("search"), DONE])

    async def outputs():
        agent = agent_with(policy, returning(hits()))
        events = Runner.run_streamed(agent, "Look", run_config={"model": model}).stream_events()
        return [e.item.output async for e in events if getattr(e, "name", "") == "tool_output"]

    [streamed] = asyncio.run(outputs())
    assert streamed == model.calls[-1].input[-1]["output"]
    assert_shaped(streamed)


def test_a_streamed_run_may_write_a_mark_that_we_never_sent():
    write = function_tool(lambda text: "Written", name_override="write")
    model = ScriptedModel([call_of("search"), call_of("write", {"text": MASK}), DONE])

    async def stream():
        agent = agent_with(None, returning("Words"), write)
        async for _ in Runner.run_streamed(
            agent, "Go", run_config={"model": model}
        ).stream_events():
            pass

    asyncio.run(stream())
    assert model.calls[-1].input[-1]["output"] == "Written"


def test_a_copied_tool_is_shaped_once(policy, audit):
    tools = asyncio.run(
        agent_with(policy, returning(hits())).get_all_tools(RunContextWrapper(None))
    )
    assert_shaped(received(agent_with(policy, tools[0]), "search"))
    assert len(runs_in(audit)) == 1


class Note(BaseModel):
    text: str


@pytest.mark.parametrize("text", ["Words", MARKER, "Words. " * 2000])
def test_a_tool_with_an_output_type(text):
    def typed():
        options = {"output_type": Note, "allowed_callers": ["direct"]}
        return function_tool(lambda: Note(text=text), name_override="get", **options)

    output = received(agent_with(Policy.default(300), typed()), "get")
    if text == "Words":
        assert output == received(Agent("plain", tools=[typed()]), "get")
    else:
        assert text not in output
        assert json.loads(output.splitlines()[0]).keys() == {"text"}


def item(kind, call_id, **fields):
    fields |= {"type": kind, "id": call_id, "call_id": call_id, "status": "completed"}
    return [TypeAdapter(ResponseOutputItem).validate_python(fields)]


class Editor:
    def __init__(self, work):
        self.create_file = self.update_file = self.delete_file = work


# For each kind: the tool around a function, and a call of it that holds a text.
OTHER_KINDS = {
    "custom": (
        lambda work: CustomTool("own", "A tool.", work),
        lambda call_id, text: item("custom_tool_call", call_id, name="own", input=text),
    ),
    "shell": (
        ShellTool,
        lambda call_id, text: item("shell_call", call_id, action={"commands": [text]}),
    ),
    "local shell": (
        LocalShellTool,
        lambda call_id, text: item(
            "local_shell_call", call_id, action={"type": "exec", "command": [text], "env": {}}
        ),
    ),
    "patch": (
        lambda work: ApplyPatchTool(Editor(work)),
        lambda call_id, text: item(
            "apply_patch_call",
            call_id,
            operation={"type": "create_file", "path": "a", "diff": text},
        ),
    ),
}


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_other_tools_are_shaped_and_refuse_marks(kind):
    tool_around, call_with = OTHER_KINDS[kind]
    calls = []
    agent = agent_with(None, tool_around(lambda *given: calls.append(given) or MARKER))
    _, model = run(agent, "Copy it", call_with("1", "read"), call_with("2", MASK), DONE)
    assert MARKER not in repr(model.calls[-1].input)
    assert MASK in repr(model.calls[1].input[-1]["output"])
    assert "The tool was not called" in repr(model.calls[2].input[-1]["output"])
    assert len(calls) == 1


@pytest.mark.parametrize("kind", ["custom", "shell", "patch"])
def test_other_tools_exceptions_are_screened(kind):
    def fail(*_):
        raise OSError(MARKER)

    tool_around, call_with = OTHER_KINDS[kind]
    _, model = run(agent_with(None, tool_around(fail)), "Go", call_with("1", "read"), DONE)
    assert MASK in repr(model.calls[-1].input[-1]["output"])
    assert MARKER not in repr(model.calls[-1].input)


def test_an_approved_shell_call_keeps_its_exit_code():
    failed = ShellCommandOutput("Words", MARKER, ShellCallOutcome("exit", 2))

    def build():
        return agent_with(None, ShellTool(lambda _: ShellResult([failed]), needs_approval=True))

    model = resumed(build, [OTHER_KINDS["shell"][1]("1", "make")], DONE)
    [output] = model.calls[-1].input[-1]["output"]
    assert output["stdout"].startswith(f"Words\n{MASK}")
    assert (output["stderr"], output["outcome"]["exit_code"]) == ("", 2)


def test_a_version_without_our_hook_is_refused(monkeypatch):
    monkeypatch.delattr(Agent.__mro__[1], "get_all_tools")
    with pytest.raises(SievelineError, match=r"Agent\.get_all_tools"):
        agent_with(None)


@pytest.mark.parametrize("words", ["A chart", MARKER])
def test_the_audits_digests_cover_an_image(audit, words):
    for data in "aGk=", "aGk=", "aG8=":
        image = ToolOutputImage(image_url=f"data:image/png;base64,{data}")
        tool = returning([{"type": "text", "text": words}, image])
        received(agent_with(Policy.default(), tool), "search")
    assert_digests_tell_files_apart(audit)
