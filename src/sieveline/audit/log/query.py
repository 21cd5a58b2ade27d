"""Which runs are wanted, and the one test of whether a run is among them."""

from typing import NamedTuple

from sieveline.audit.log.entry import RUN, Document, Entry, id_texts, reading
from sieveline.audit.log.keys import Keyring
from sieveline.audit.log.labels import count_hits, hits_in
from sieveline.engine.ids import id_digest
from sieveline.tokens.json_text import printable

_BOUND_NAMES = ("tenant", "user", "session", "agent")


class Query(NamedTuple):
    """Each part that is given must hold."""

    since_ns: int | None = None  # the run began at or after this
    until_ns: int | None = None  # and before this
    tool: str | None = None
    tenant: str | None = None
    run_prefix: str | None = None
    record_id: str | None = None  # see `Search.positions`
    user: str | None = None
    session: str | None = None
    agent: str | None = None
    trace_id: str | None = None
    hits: bool = False  # only runs with a hit that the policy does not except
    tool_error: bool = False  # only runs whose tool reported a failure
    shadow: bool | None = None  # only shadow runs, none of them, or either
    digests: tuple[str, ...] = ()  # the run has one of these; see `digests_in`
    other_keys_than: frozenset[str] | None = None  # it was signed, and by none of these


class Search:
    """A query, with its names and ids spelled as a log would hold them."""

    def __init__(self, query: Query, keyring: Keyring) -> None:
        self.query = query
        self.names: dict[str, list[str]] = {}  # for each label, the values that it may have
        self.endings: tuple[str, ...] = ()  # of the record's id, if it was cleaned
        for label in ("tool", "trace_id"):
            if (text := getattr(query, label)) is not None:
                self.names[label] = [printable(text)]
        for label in _BOUND_NAMES:
            if (text := getattr(query, label)) is not None:
                from sieveline.audit.credentials import spellings  # it loads the detectors

                self.names[label] = spellings(text, keyring.secrets)
        if query.record_id is not None:
            secrets = [None, *keyring.secrets]
            self.endings = tuple(id_digest(query.record_id, secret) for secret in secrets)

    def confirms(self, entry: Entry) -> bool:
        """Whether an entry matches, given that those of its labels that it has do."""
        query = self.query
        if query.record_id is None and not query.digests and entry.key is not None:
            return True
        if query == Query(*query[:5]):  # these are labels in format 1 too
            return True
        with reading(entry):
            return self.matches(entry, entry.document())

    def matches(self, entry: Entry, document: Document) -> bool:
        query = self.query
        if document["kind"] != RUN:
            return False
        return (
            (query.since_ns is None or document["time_ns"] >= query.since_ns)
            and (query.until_ns is None or document["time_ns"] < query.until_ns)
            and document["run_id"].startswith(query.run_prefix or "")
            and all(document[label] in values for label, values in self.names.items())
            and (not query.hits or count_hits(document) > 0)
            and (not query.tool_error or document["tool_error"])
            and query.shadow in (None, document["shadow_of"] is not None)
            and (query.other_keys_than is None or entry.key not in {None, *query.other_keys_than})
            and (not query.digests or not digests_in(document).isdisjoint(query.digests))
            and (query.record_id is None or bool(self.positions(document)))
        )

    def positions(self, document: Document) -> list[int]:
        """Where a run has the id: as the same text, or cleaned and ending in this one's digest."""
        wanted = printable(self.query.record_id or "")
        return [
            position
            for position, text in enumerate(id_texts(document["ids"]))
            if text is not None and (text == wanted or text.endswith(self.endings))
        ]


def digests_in(document: Document) -> set[str]:
    """Those of what a run delivered, of its records' texts, and of the passages that hit."""
    passages = (hit.get("digest") for hit in hits_in(document))
    found = {document["digests"]["delivered"], *document["texts"]["digests"], *passages}
    return set(filter(None, found))
