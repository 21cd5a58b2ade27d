"""Reads LangChain's documents as records."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.documents import Document

from sieveline.integrations.shaper import PolicySource, as_policy


def shape_documents(
    documents: Sequence[Document],
    policy: PolicySource = None,
    tool: str | None = None,
    **arguments: Any,
) -> list[Document]:
    """Shapes a retriever's documents, as records of `id`, `page_content` and `metadata`.

    Fields that stages add go into `metadata`. Any notice comes last, as a document of its own.
    """
    shaped = as_policy(policy).shape(as_records(list(documents)), tool, arguments)
    if shaped.untouched:
        return list(documents)
    kept = []
    if not shaped.is_error:
        kept = list(map(_as_document, shaped.value))
    if shaped.notice:
        kept.append(Document(shaped.notice, metadata={"sieveline": "notice"}))
    return kept


def as_records(value: Any) -> Any:
    """`value` itself, unless it is a document or a list with some."""
    if isinstance(value, Document):
        fields = {"page_content": value.page_content, "metadata": value.metadata}
        return fields if value.id is None else {"id": value.id, **fields}
    if isinstance(value, list | tuple) and any(isinstance(item, Document) for item in value):
        return list(map(as_records, value))
    return value


def _as_document(record: Mapping[str, Any]) -> Document:
    added = {k: v for k, v in record.items() if k not in ("id", "page_content", "metadata")}
    metadata = {**record.get("metadata", {}), **added}
    return Document(record.get("page_content", ""), id=record.get("id"), metadata=metadata)
