"""A capability for Pydantic AI: `Agent(model, capabilities=[Sieveline()])`."""

from sieveline.errors import missing_extra

try:
    from sieveline.integrations.pydantic_ai.capability import Sieveline
except ImportError as error:
    raise missing_extra("The Pydantic AI adapter", "pydantic-ai") from error

__all__ = ["Sieveline"]
