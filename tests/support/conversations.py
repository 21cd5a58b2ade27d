"""One scripted conversation in each agent framework, which keeps what its model is sent."""

import asyncio
import json
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from sieveline.integrations import langchain as for_langchain
from sieveline.integrations import pydantic_ai as for_pydantic_ai
from sieveline.integrations.openai_agents import shape_agent

UNSHAPED = object()
AGENT_NAME = "librarian"


class Chat:
    """`policy` is the adapter's arguments. Each `call` is a turn, with the history so far."""

    def __init__(self, tools, *policy):
        self.history = []
        self.ids = (f"call-{number}" for number in count(1))
        self.build(tools, None if policy == (UNSHAPED,) else policy)

    def call(self, tool, arguments=None, *, user=None, session=None):
        """The text that the model gets for this call."""
        context = SimpleNamespace(user_id=user)
        return self.turn(tool, arguments or {}, next(self.ids), context, session)


class LangChainModel(BaseChatModel):
    """Gives its answers in turn, and keeps the messages and tools that it was last sent."""

    answers: list
    seen: list = []  # noqa: RUF012
    tools: list = []  # noqa: RUF012
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        self.tools = tools
        return self

    def _generate(self, messages, *_, **__):
        self.seen = [message for message in messages if isinstance(message, ToolMessage)]
        answer = self.answers.pop(0) if self.answers else AIMessage("Done")
        return ChatResult(generations=[ChatGeneration(message=answer)])


def calling(tool, arguments=None, call_id="1"):
    return AIMessage("", tool_calls=[{"name": tool, "args": arguments or {}, "id": call_id}])


class LangChainChat(Chat):
    def build(self, tools, policy):
        own = [
            StructuredTool.from_function(tool, name=name, description="A tool.")
            for name, tool in tools.items()
        ]
        middleware = [] if policy is None else [for_langchain.Sieveline(*policy)]
        self.model = LangChainModel(answers=[])
        self.agent = create_agent(self.model, own, middleware=middleware, name=AGENT_NAME)

    def turn(self, tool, arguments, call_id, context, session):
        self.model.answers = [calling(tool, arguments, call_id)]
        config = {"configurable": {"thread_id": session}} if session else {}
        state = self.agent.invoke({"messages": [*self.history, "Go on"]}, config, context=context)
        self.history = state["messages"]
        content = self.model.seen[-1].content
        self.is_error = self.model.seen[-1].status == "error"
        return content if isinstance(content, str) else "\n".join(content)

    def page_schema(self):
        return self.model.tools[0].args_schema


class PydanticChat(Chat):
    """Its history is stored without conversation ids, so that each turn is given a new one."""

    def build(self, tools, policy):
        own = [pydantic_ai.Tool(tool, name=name) for name, tool in tools.items()]
        capabilities = [] if policy is None else [for_pydantic_ai.Sieveline(*policy)]
        model = FunctionModel(self.answer)
        self.agent = pydantic_ai.Agent(model, name=AGENT_NAME, tools=own, capabilities=capabilities)

    def answer(self, messages, info):
        self.seen = [p for m in messages for p in m.parts if isinstance(p, ToolReturnPart)]
        self.tools = info.function_tools
        return ModelResponse([self.answers.pop(0)])

    def turn(self, tool, arguments, call_id, context, session):
        self.answers = [ToolCallPart(tool, arguments, call_id), TextPart("Done")]
        history = [replace(message, conversation_id=None) for message in self.history]
        run = self.agent.run(
            "Go on", message_history=history, user_id=context.user_id, conversation_id=session
        )
        self.history = asyncio.run(run).all_messages()
        self.is_error = self.seen[-1].outcome == "failed"
        return self.seen[-1].model_response_str(wrap_if_error=False)

    def page_schema(self):
        return self.tools[-1].parameters_json_schema


class OpenAiChat(Chat):
    is_error = None  # the SDK has no sign for an error

    def build(self, tools, policy):
        own = [agents.function_tool(tool, name_override=name) for name, tool in tools.items()]
        self.agent = agents.Agent(AGENT_NAME, tools=own)
        if policy is not None:
            shape_agent(self.agent, *policy)

    def turn(self, tool, arguments, call_id, context, session):
        call = function_call(tool, json.dumps(arguments), call_id=call_id)
        self.model = ScriptedModel([[call], [assistant_message("Done")]])
        config = {"model": self.model, "group_id": session, "tracing_disabled": True}
        items = [*self.history, {"role": "user", "content": "Go on"}]
        run = agents.Runner.run(self.agent, items, context=context, run_config=config)
        self.history = asyncio.run(run).to_input_list()
        return self.model.calls[-1].input[-1]["output"]

    def page_schema(self):
        return self.model.calls[-1].tools[-1].params_json_schema


CHATS = [LangChainChat, PydanticChat, OpenAiChat]
