"""Puts a policy on an agent, and on every agent that it can reach."""

import weakref
from collections.abc import Iterator
from functools import cache, wraps
from typing import Any, TypeVar

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, function_tool
from agents.agent import AgentBase

from sieveline.integrations.agent_calls import require_members
from sieveline.integrations.openai_agents.calls import SdkCalls
from sieveline.integrations.openai_agents.tools import ShapedTools
from sieveline.integrations.shaper import PolicySource, Shaper

A = TypeVar("A", bound=Agent[Any])

# For each run, by the id of an agent or a handoff: the shaping of the agent that leads to it.
_inherited_by_run: dict[int, dict[int, "_AgentShaping"]] = {}


def shape_agent(agent: A, policy: PolicySource = None) -> A:
    """Shapes the tools of `agent`, and of its clones, handoff targets and sub-agents.

    It changes those agents themselves, and returns `agent`. One with its own policy keeps that.
    """
    _check_sdk()
    shaping = _AgentShaping(Shaper(policy))
    shaping.attach(agent, is_own=True)
    shaping.spread(agent, replaces_inherited=True)
    return agent


def _check_sdk() -> None:
    invoker = function_tool(lambda: None, name_override="probe").on_invoke_tool
    members: dict[Any, tuple[str, ...]] = {
        Agent: ("get_all_tools",),
        Handoff: ("_agent_ref",),
        FunctionTool: ("_agent_instance", "_output_type_adapter"),
        invoker: ("_on_handled_error", "__agents_bind_function_tool__", "prepare_arguments"),
    }
    require_members("openai-agents", members)


def _inherited_in(context: RunContextWrapper[Any]) -> dict[int, "_AgentShaping"]:
    """Agents with different policies may share a target. A run's contexts share one `Usage`."""
    run = id(context.usage)
    if run not in _inherited_by_run:
        _inherited_by_run[run] = {}
        weakref.finalize(context.usage, _inherited_by_run.pop, run, None)
    return _inherited_by_run[run]


class _AgentShaping:
    def __init__(self, shaper: Shaper) -> None:
        self._calls = SdkCalls(shaper)
        self._tools = ShapedTools(self._calls)
        self._subclass = cache(self._new_subclass)

    def attach(self, agent: Any, is_own: bool = False) -> None:
        """The SDK has no hook for all tools. A subclass, unlike an attribute, survives `clone`."""
        base: Any = getattr(agent, "_sieveline_base", type(agent))
        agent.__class__ = self._subclass(base, is_own)

    def spread(self, start: Any, replaces_inherited: bool = False) -> None:
        """Attaches the agents that `start` can reach, since a run may begin or resume at any."""
        waiting, seen = [start], {id(start)}
        while waiting:
            for agent in self._next_agents(waiting.pop()):
                is_own = getattr(agent, "_sieveline_is_own", None)
                is_open = is_own is None or (replaces_inherited and not is_own)
                if is_open and id(agent) not in seen:
                    self.attach(agent)
                    seen.add(id(agent))
                    waiting.append(agent)

    def _next_agents(self, agent: Any) -> Iterator[Any]:
        targets = [getattr(tool, "_agent_instance", None) for tool in agent.tools]
        for target in agent.handoffs:
            if isinstance(target, Handoff):
                self._follow(target)
                targets.append(target._agent_ref and target._agent_ref())
            else:
                targets.append(target)
        return (target for target in targets if isinstance(target, AgentBase))

    def _follow(self, handoff: Handoff[Any, Any]) -> None:
        """A handoff may choose its target only when it is taken."""
        hand_off = handoff.on_invoke_handoff
        if hasattr(hand_off, "_sieveline"):
            return

        @wraps(hand_off)
        async def followed(context: RunContextWrapper[Any], arguments: str) -> Any:
            agent = await hand_off(context, arguments)
            if not hasattr(agent, "_sieveline_base"):
                self.attach(agent)
            inherited = _inherited_in(context)
            inherited[id(agent)] = inherited.get(id(handoff), self)
            return agent

        vars(followed)["_sieveline"] = True
        handoff.on_invoke_handoff = followed

    def _new_subclass(self, base: Any, is_own: bool) -> Any:
        async def get_all_tools(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> Any:
            inherited = _inherited_in(run_context)
            shaping = self if is_own else inherited.get(id(agent), self)
            shaping.spread(agent)
            for target in (*shaping._next_agents(agent), *agent.handoffs):
                inherited[id(target)] = shaping
            shaping._calls.note_turn(run_context)
            tools = await base.get_all_tools(agent, run_context)
            return shaping._tools.for_agent(tools, agent.name)

        marks = {"_sieveline_base": base, "_sieveline_is_own": is_own}
        return type(base.__name__, (base,), {"get_all_tools": get_all_tools, **marks})
