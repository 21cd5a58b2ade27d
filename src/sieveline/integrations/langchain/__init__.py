"""Middleware for LangChain agents: `create_agent(model, tools, middleware=[Sieveline()])`."""

from sieveline.errors import missing_extra

try:
    from sieveline.integrations.langchain.documents import shape_documents
    from sieveline.integrations.langchain.middleware import Sieveline
except ImportError as error:
    raise missing_extra("The LangChain adapter", "langchain") from error

__all__ = ["Sieveline", "shape_documents"]
