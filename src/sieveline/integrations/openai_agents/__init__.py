"""An adapter for the OpenAI Agents SDK: `shape_agent(agent)`."""

from sieveline.errors import missing_extra

try:
    from sieveline.integrations.openai_agents.graph import shape_agent
except ImportError as error:
    raise missing_extra("The OpenAI Agents adapter", "openai-agents") from error

__all__ = ["shape_agent"]
