"""Reads the logs in an OpenSearch index."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from sieveline.audit.fleet import documents
from sieveline.audit.fleet.address import Address
from sieveline.audit.fleet.documents import Key, Part, entry_key, term
from sieveline.audit.fleet.index import Index
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.entry import PRUNE, RUN, Document, Entry, reading
from sieveline.audit.log.store import Query, positions_of
from sieveline.audit.log.verify import MOST_FAULTS
from sieveline.engine.ids import audit_key

_LOGS_AT_A_TIME = 1000
_PLACE = ("log", "seq", "rival", "part")
_HAS_PLACE = [{"exists": {"field": field}} for field in _PLACE]
_IN_CHAIN = {"term": {"rival": ""}}
_FIRST_PART = {"term": {"part": 0}}


class FleetStore:
    """A `Store` over the index that a fleet's logs are shipped to."""

    def __init__(self, url: str) -> None:
        self._index = Index(Address.parse(url))
        self.location = str(self._index.address)
        try:
            self._index.check()
            self._index.search({"size": 0})  # fails at once if a shard is down; a refresh waits
        except BaseException:
            self.close()
            raise

    def logs(self) -> list[str]:
        self._index.refresh()
        return [log for log, _, _ in self._logs_with(_HAS_PLACE)]

    def head(self, log: str) -> Entry | None:
        return next(self._chain(log, descending=True), None)

    def entries(self, log: str, after: int = 0) -> Iterator[Entry]:
        # From the start means every document, even one that was given a number below 1.
        return self._chain(log, [{"range": {"seq": {"gt": after}}}] if after else [])

    def find(self, query: Query, *, newest_first: bool = False) -> Iterator[Entry]:
        self._index.refresh()
        hits = self._index.scan(_filters(query), ("time_ns", *_PLACE), descending=newest_first)
        for (log, seq, rival), same_entry in groupby(hits, lambda hit: hit[1][1:4]):
            # A record's id can be in any of the entry's parts.
            key, (hit, _) = entry_key(log, seq, rival), next(same_entry)
            first = hit if hit.key == key else self._part(key)
            # Only a document in its rightful place is sure to be seen by `verify`.
            if first and [*map(first.source.get, _PLACE)] == [log, seq, rival, 0]:
                entry = self._entry(log, seq, first)
                with reading(entry):
                    wanted = query.record_id
                    is_match = wanted is None or positions_of(wanted, entry.document())
                if is_match:
                    yield entry

    def policy(self, sha256: str) -> bytes | None:
        first = self._part(documents.policy_key(sha256))
        return documents.body_of(self._index.whole(first)) if first else None

    def fault_in(self, entry: Entry, document: Document) -> str | None:
        for stored, right in zip(entry.labels, documents.entry_parts(entry, document), strict=True):
            if stored.key != right.key:
                return "it is stored under another id or routing"
            if stored.source != right.source:
                names = [n for n, value in right.source.items() if stored.source.get(n) != value]
                return f"its {names[0]} field was changed" if names else "its fields were changed"
        return self._fault_in_prune(entry, document) if document["kind"] == PRUNE else None

    def faults(self) -> Iterator[str]:
        self._index.check()
        rivals = [*_HAS_PLACE, _FIRST_PART, _none_of(_IN_CHAIN)]
        for log, count, seq in self._logs_with(rivals):
            yield (
                f"log {log} was shipped in more than one version from entry {seq} on, with "
                f"{count} rival entries: it was tampered with, or its file is in use twice"
            )
        others = {"terms": {"kind": [documents.POLICY, documents.ORIGIN]}}
        strays = self._index.scan([_none_of(others, {"bool": {"filter": _HAS_PLACE}})], ["_doc"])
        for part, _ in islice(strays, MOST_FAULTS):
            yield f"the document {part.key.id[:120]!r} belongs to no log"

    def close(self) -> None:
        self._index.client.close()

    def _chain(
        self, log: str, filters: Sequence[Any] = (), *, descending: bool = False
    ) -> Iterator[Entry]:
        filters = [{"term": {"log": log}}, _IN_CHAIN, _FIRST_PART, *_HAS_PLACE, *filters]
        for first, (seq,) in self._index.scan(filters, ["seq"], descending=descending):
            yield self._entry(log, seq, first)

    def _entry(self, log: str, seq: int, first: Part) -> Entry:
        parts = self._index.whole(first)
        prev, own = (str(first.source.get(name)) for name in ("prev", "hash"))
        return Entry(log, seq, prev, own, documents.body_of(parts), parts)

    def _part(self, key: Key) -> Part | None:
        return next(map(Part._make, self._index.get([key]).items()), None)

    def _fault_in_prune(self, entry: Entry, document: Document) -> str | None:
        """A prune removes entries from a host, and excuses only those that never shipped."""
        last = Checkpoint(entry.log, document["last_seq"], document["last_hash"])
        origin = documents.origin_part(last, audit_key())
        if next(self.entries(entry.log), entry).seq != last.seq + 1:
            return None
        if self._part(origin.key) == origin:
            return None
        return f"the entries that it pruned, up to {last.seq}, were shipped and are missing here"

    def _logs_with(self, filters: Sequence[Any]) -> Iterator[tuple[str, int, int]]:
        """Each log that has such documents, with their number and the lowest `seq`."""
        paging = {"size": _LOGS_AT_A_TIME, "sources": [{"log": {"terms": {"field": "log"}}}]}
        logs = {"composite": paging, "aggs": {"first": {"min": {"field": "seq"}}}}
        body = {"size": 0, "query": {"bool": {"filter": filters}}, "aggs": {"logs": logs}}
        while True:
            answer = self._index.search(body)
            with self._index.expecting():
                buckets = answer["aggregations"]["logs"]["buckets"]
                page = [
                    (b["key"]["log"], b["doc_count"], int(b["first"]["value"])) for b in buckets
                ]
            yield from page
            if len(page) < _LOGS_AT_A_TIME:
                return
            paging["after"] = {"log": page[-1][0]}


def _none_of(*filters: Any) -> dict[str, Any]:
    return {"bool": {"must_not": filters}}


def _filters(query: Query) -> list[Any]:
    filters: list[Any] = [{"term": {"kind": RUN}}, *_HAS_PLACE]
    for name, text in ("tool", query.tool), ("tenant", query.tenant):
        if text is not None:
            filters.append({"term": {name: term(text)}})
    for side, time_ns in ("gte", query.since_ns), ("lt", query.until_ns):
        if time_ns is not None:
            filters.append({"range": {"time_ns": {side: time_ns}}})
    if query.run_prefix:
        filters.append({"prefix": {"run_id": term(query.run_prefix)}})
    if query.record_id is None:
        return [*filters, _FIRST_PART]
    return [*filters, {"terms": {"ids": documents.terms_for(query.record_id)}}]
