"""The parts of an entry that a store repeats beside it, to search by."""

from typing import NamedTuple

from sieveline.audit.log.entry import RUN, Document
from sieveline.engine.run import ALLOWED


class Labels(NamedTuple):
    time_ns: int
    run_id: str | None = None
    tool: str | None = None
    tenant: str | None = None
    policy: str | None = None
    # An entry of format 1 has none of the rest.
    agent: str | None = None
    trace_id: str | None = None
    shadow_of: str | None = None
    hits: int | None = None
    tool_error: bool | None = None
    user: str | None = None
    session: str | None = None


def labels_of(document: Document) -> Labels:
    if document["kind"] != RUN:
        return Labels(document["time_ns"])
    in_each_format = (
        document["time_ns"],
        document["run_id"],
        document["tool"],
        document["tenant"],
        document["policy"]["sha256"],
    )
    if document["format"] == 1:
        return Labels(*in_each_format)
    return Labels(
        *in_each_format,
        document["agent"],
        document["trace_id"],
        document["shadow_of"],
        count_hits(document),
        document["tool_error"],
        document["user"],
        document["session"],
    )


def hits_in(document: Document) -> list[Document]:
    """A run's hits, with those that its policy excepts."""
    return [hit for step in document["steps"] for hit in step.get("hits", ())]


def count_hits(document: Document) -> int:
    return sum(hit["action"] != ALLOWED for hit in hits_in(document))
