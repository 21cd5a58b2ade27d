"""Reads the logs in an OpenSearch index."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from sieveline.audit.fleet import documents
from sieveline.audit.fleet.address import Address
from sieveline.audit.fleet.documents import DocumentId, Part, entry_key, term
from sieveline.audit.fleet.index import Index
from sieveline.audit.log import format_1
from sieveline.audit.log.acts import PRUNE
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.entry import RUN, Document, Entry
from sieveline.audit.log.keys import is_signed
from sieveline.audit.log.query import Search
from sieveline.audit.log.store import Store
from sieveline.audit.log.verdict import MOST_FAULTS

_LOGS_AT_A_TIME = 1000
_PLACE = ("log", "seq", "rival", "part")
_HAS_PLACE = [{"exists": {"field": field}} for field in _PLACE]
_IN_CHAIN = {"term": {"rival": ""}}
_IN_EACH_FORMAT = ("tool", "tenant")
_IS_SIGNED = {"exists": {"field": "key"}}
_FIRST_PART = {"term": {"part": 0}}


class FleetStore(Store):
    """The index that a fleet's logs are shipped to."""

    def __init__(self, url: str) -> None:
        self.index = Index(Address.parse(url))
        self.location = str(self.index.address)
        try:
            self.index.check()
            self.index.search({"size": 0})  # fails at once if a shard is down; a refresh waits
        except BaseException:
            self.close()
            raise

    def logs(self) -> list[str]:
        self.index.refresh()
        return [log for log, _, _ in self._logs_with(_HAS_PLACE)]

    def head(self, log: str) -> Entry | None:
        return next(self._chain(log, descending=True), None)

    def entries(self, log: str, after: int = 0) -> Iterator[Entry]:
        if after == 0:  # every document, even one that was given a number below 1
            return self._chain(log)
        return self._chain(log, [{"range": {"seq": {"gt": after}}}])

    def policy(self, sha256: str) -> bytes | None:
        first = self._part(documents.policy_key(sha256))
        return documents.body_of(self.index.whole(first)) if first else None

    def fault_in(self, entry: Entry, document: Document) -> str | None:
        for stored, right in zip(entry.labels, documents.entry_parts(entry, document), strict=True):
            if stored.key != right.key:
                return "it is stored under another id or routing"
            if stored.source != right.source:
                return _change_between(stored.source, right.source)
        if document["kind"] == PRUNE:
            return self._fault_in_prune(entry, document)
        return None

    def faults(self) -> Iterator[str]:
        self.index.check()
        rivals = [*_HAS_PLACE, _FIRST_PART, _none_of(_IN_CHAIN)]
        for log, count, seq in self._logs_with(rivals):
            yield (
                f"log {log} was shipped in more than one version from entry {seq} on, with "
                f"{count} rival entries: it was tampered with, or its file is in use twice"
            )
        others = {"terms": {"kind": [documents.POLICY, documents.ORIGIN]}}
        strays = self.index.scan([_none_of(others, {"bool": {"filter": _HAS_PLACE}})], ["_doc"])
        for part, _ in islice(strays, MOST_FAULTS):
            yield f"the document {part.key.id[:120]!r} belongs to no log"

    def close(self) -> None:
        self.index.client.close()

    def _find(self, search: Search, newest_first: bool) -> Iterator[Entry]:
        self.index.refresh()
        hits = self.index.scan(_filters(search), ("time_ns", *_PLACE), descending=newest_first)
        for (log, seq, rival), same_entry in groupby(hits, lambda hit: hit[1][1:4]):
            # A record's id can be in any of the entry's parts.
            key, (hit, _) = entry_key(log, seq, rival), next(same_entry)
            first = hit if hit.key == key else self._part(key)
            # Only a document in its rightful place is sure to be seen by `verify`.
            if first and [*map(first.source.get, _PLACE)] == [log, seq, rival, 0]:
                entry = self._entry(log, seq, first)
                if search.confirms(entry):
                    yield entry

    def _acts(self, kind: str) -> Iterator[Entry]:
        self.index.refresh()
        filters = [{"term": {"kind": kind}}, _IN_CHAIN, _FIRST_PART, *_HAS_PLACE]
        for first, (log, seq) in self.index.scan(filters, ["log", "seq"]):
            yield self._entry(log, seq, first)

    def _chain(
        self, log: str, filters: Sequence[Any] = (), *, descending: bool = False
    ) -> Iterator[Entry]:
        filters = [{"term": {"log": log}}, _IN_CHAIN, _FIRST_PART, *_HAS_PLACE, *filters]
        for first, (seq,) in self.index.scan(filters, ["seq"], descending=descending):
            yield self._entry(log, seq, first)

    def _entry(self, log: str, seq: int, first: Part) -> Entry:
        return documents.entry_in(log, seq, self.index.whole(first))

    def _part(self, key: DocumentId) -> Part | None:
        return next(map(Part._make, self.index.get([key]).items()), None)

    def _fault_in_prune(self, entry: Entry, document: Document) -> str | None:
        """A prune removes entries from a host, and excuses only those that never shipped."""
        last = Checkpoint(entry.log, document["last_seq"], document["last_hash"])
        if next(self.entries(entry.log), entry).seq != last.seq + 1:
            return None
        if self._has_origin(last) or (entry.key is None and self._has_origin_of_format_1(last)):
            return None
        return f"the entries that it pruned, up to {last.seq}, were shipped and are missing here"

    def _has_origin(self, last_pruned: Checkpoint) -> bool:
        """Whether a key of the log itself says that it began to ship after this entry."""
        of_log = {"term": {"log": last_pruned.log}}
        statement = documents.origin_statement(last_pruned)
        for part, _ in self.index.scan([{"term": {"kind": documents.ORIGIN}}, of_log], ["_doc"]):
            key = part.source.get("key")
            is_right = is_signed(key, part.source.get("signature"), statement)
            if is_right and next(self._chain(last_pruned.log, [{"term": {"key": key}}]), None):
                return True
        return False

    def _has_origin_of_format_1(self, last_pruned: Checkpoint) -> bool:
        origin = documents.origin_part_of_format_1(last_pruned, self.keyring)
        stored = self._part(origin.key)
        is_checkable = format_1.is_checkable(last_pruned.log, self.keyring)
        if not is_checkable:
            return stored is not None
        return stored == origin

    def _logs_with(self, filters: Sequence[Any]) -> Iterator[tuple[str, int, int]]:
        """Each log that has such documents, with their number and the lowest `seq`."""
        paging = {"size": _LOGS_AT_A_TIME, "sources": [{"log": {"terms": {"field": "log"}}}]}
        logs = {"composite": paging, "aggs": {"first": {"min": {"field": "seq"}}}}
        body = {"size": 0, "query": {"bool": {"filter": filters}}, "aggs": {"logs": logs}}
        while True:
            answer = self.index.search(body)
            with self.index.expecting():
                buckets = answer["aggregations"]["logs"]["buckets"]
                page = [
                    (b["key"]["log"], b["doc_count"], int(b["first"]["value"])) for b in buckets
                ]
            yield from page
            if len(page) < _LOGS_AT_A_TIME:
                return
            paging["after"] = {"log": page[-1][0]}


def _change_between(stored: documents.Source, right: documents.Source) -> str:
    for name, value in right.items():
        if stored.get(name) != value:
            return f"its {name} field was changed"
    return "its fields were changed"


def _none_of(*filters: Any) -> dict[str, Any]:
    return {"bool": {"must_not": filters}}


def _filters(search: Search) -> list[Any]:
    """They rule out what they can. `Search.confirms` decides the rest."""
    query = search.query
    filters: list[Any] = [{"term": {"kind": RUN}}, *_HAS_PLACE]
    filters += [_is_one_of(label, search) for label in search.names if label in _IN_EACH_FORMAT]
    for side, time_ns in ("gte", query.since_ns), ("lt", query.until_ns):
        if time_ns is not None:
            filters.append({"range": {"time_ns": {side: time_ns}}})
    if query.run_prefix:
        filters.append({"prefix": {"run_id": term(query.run_prefix)}})
    if query.other_keys_than is not None:
        filters += _IS_SIGNED, _none_of({"terms": {"key": sorted(query.other_keys_than)}})
    if query.record_id is not None:
        filters.append({"terms": {"ids": [term(query.record_id), *search.endings]}})
    elif not query.digests:
        filters.append(_FIRST_PART)
    newer = {"bool": {"filter": _filters_of_format_2(search)}}
    return [*filters, {"bool": {"should": [newer, _none_of(_IS_SIGNED)]}}]


def _filters_of_format_2(search: Search) -> list[Any]:
    query = search.query
    filters = [_IS_SIGNED]
    filters += [_is_one_of(label, search) for label in search.names if label not in _IN_EACH_FORMAT]
    is_shadow = {"exists": {"field": "shadow_of"}}
    wanted: list[tuple[object, Any]] = [
        (query.hits, {"range": {"hits": {"gt": 0}}}),
        (query.tool_error, {"term": {"tool_error": True}}),
        (query.shadow is True, is_shadow),
        (query.shadow is False, _none_of(is_shadow)),
        # The id and the digest need not be in the same part.
        (query.digests and query.record_id is None, {"terms": {"digests": query.digests}}),
    ]
    return filters + [condition for is_wanted, condition in wanted if is_wanted]


def _is_one_of(label: str, search: Search) -> dict[str, Any]:
    return {"terms": {label: list(map(term, search.names[label]))}}
