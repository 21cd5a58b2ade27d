"""Says whose call it is, from the SDK's contexts."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakValueDictionary

from agents import RunContextWrapper, Usage, get_current_trace

from sieveline.integrations.agent_calls import AgentCall, agent_call, user_in
from sieveline.integrations.shaper import Shaper


class SdkCalls:
    """The calls of the agents that share one policy."""

    def __init__(self, shaper: Shaper) -> None:
        self.shaper = shaper
        # A run's contexts share one `Usage`, so it stands for the run.
        self._seen_from_start: WeakValueDictionary[int, Usage] = WeakValueDictionary()

    def note_turn(self, context: RunContextWrapper[Any]) -> None:
        if context.usage.requests == 0:
            self._seen_from_start[id(context.usage)] = context.usage

    def begin(
        self, context: Any, tool: str, arguments: Mapping[str, Any], agent: str, call_id: str | None
    ) -> AbstractContextManager[AgentCall]:
        group = getattr(getattr(context, "run_config", None), "group_id", None)
        names = {
            "user": user_in(getattr(context, "context", None)),
            "session": group or getattr(get_current_trace(), "group_id", None),
            "agent": agent,
            "call": call_id,
        }
        return agent_call(self.shaper, tool, arguments, names)

    def earlier_results(self, context: Any) -> Sequence[Any] | None:
        """A tool is shown the run's input, but not what a restored run had added to it."""
        if context is None or id(context.usage) not in self._seen_from_start:
            return None
        return [item.get("output") for item in context.turn_input if isinstance(item, Mapping)]
