"""An audit index: made, checked and read. An answer that may be incomplete is an error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sieveline.audit.fleet.address import Address
from sieveline.audit.fleet.client import Client, Refused, Unavailable
from sieveline.audit.fleet.documents import MAPPING, MAPPING_OF_FORMAT_1, DocumentId, Part, Source

WANTED_COPIES = 2  # or one, where the index is set to have no replica

# The number of shards is left to the cluster's default, or to an index template.
_SETTINGS = {"auto_expand_replicas": "0-1", "codec": "best_compression"}
_SAFE_SETTINGS = {
    "index.default_pipeline": "_none",
    "index.final_pipeline": "_none",
    "index.search.default_pipeline": "_none",
    "index.translog.durability": "request",
}
_FIRST_PAGE, _LARGEST_PAGE, _PAGE_CHARS = 25, 500, 2 << 20
_KEYS_AT_A_TIME = 250


class Index:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.client = Client(address)
        self._copies = WANTED_COPIES
        self._is_format_1 = False

    def check(self, *, local: bool = False) -> str:
        """The index's unique id, if it is an audit index. `local` spares the cluster manager."""
        found = self.client.request("GET", flat_settings="true", local=str(local).lower())
        with self.expecting():
            if self.address.name not in found:
                raise Refused(
                    f"{self.address} is not an index; an alias or data stream will not do"
                )
            mapping, settings = (found[self.address.name][k] for k in ("mappings", "settings"))
            if mapping not in (MAPPING, MAPPING_OF_FORMAT_1):
                raise Refused(
                    f"the index {self.address} has another mapping than sieveline's, so searches "
                    "could miss runs; use a name that is free and that no template maps fields for"
                )
            for name, safe in _SAFE_SETTINGS.items():
                if settings.get(name, safe).lower() != safe:
                    raise Refused(
                        f"{self.address} could lose or alter entries; set its {name} to {safe}"
                    )
            self._copies = min(WANTED_COPIES, 1 + int(settings["index.number_of_replicas"]))
            self._is_format_1 = mapping == MAPPING_OF_FORMAT_1
            return str(settings["index.uuid"])

    def prepare(self) -> str:
        """`check`, after creating the index if there is none, or adding format 2's fields."""
        try:
            identity = self.check(local=True)
            if self._is_format_1:
                self.client.request("PUT", "/_mapping", MAPPING)
            return identity
        except Refused as error:
            if error.kind != "index_not_found_exception":
                raise
        try:
            self.client.request("PUT", body={"settings": _SETTINGS, "mappings": MAPPING})
        except Refused as error:
            if error.kind != "resource_already_exists_exception":
                raise
        return self.check()

    def has_enough_copies(self) -> bool:
        """A copy that is in service holds every write that was acknowledged."""
        found = self.client.request("GET", "/_search_shards", local="true")
        with self.expecting():
            return all(
                sum(copy["state"] in ("STARTED", "RELOCATING") for copy in shard) >= self._copies
                for shard in found["shards"]
            )

    def refresh(self) -> None:
        """Makes the last second's writes searchable, if this user may."""
        try:
            self.client.request("POST", "/_refresh")
        except Refused as error:
            if error.status != 403:
                raise

    def get(self, keys: Sequence[DocumentId]) -> dict[DocumentId, Source]:
        """Those of the documents that exist, however lately they were written."""
        found = {}
        for at in range(0, len(keys), _KEYS_AT_A_TIME):
            some = keys[at : at + _KEYS_AT_A_TIME]
            wanted = [{"_id": key.id, "routing": key.routing} for key in some]
            answer = self.client.request("POST", "/_mget", {"docs": wanted})
            with self.expecting():
                for key, document in zip(some, answer["docs"], strict=True):
                    if "error" in document:
                        raise self.client.refusal(503, document["error"])
                    if document["found"]:
                        found[key] = document["_source"]
        return found

    def whole(self, first: Part) -> list[Part]:
        """`first` and the parts that follow it, as far as they are there."""
        parts, count = [first], first.source.get("parts")
        while isinstance(count, int) and len(parts) < count:
            numbers = range(len(parts), min(count, len(parts) + _KEYS_AT_A_TIME))
            found = self.get([first.key.part(number) for number in numbers])
            parts += map(Part._make, found.items())
            if len(found) < len(numbers):
                break
        return parts

    def search(self, body: dict[str, Any]) -> Any:
        answer = self.client.request(
            "POST",
            "/_search",
            {"track_total_hits": False, **body},
            allow_partial_search_results="false",
        )
        with self.expecting():
            shards = answer["_shards"]
            if answer["timed_out"]:
                raise Unavailable(f"a search of {self.address} timed out")
            if shards["failed"] or not 0 < shards["total"] <= shards["successful"]:
                raise Unavailable(
                    f"only {shards['successful']} of {shards['total']} shards of {self.address} "
                    "answered a search"
                )
        return answer

    def scan(
        self, filters: Sequence[Any], fields: Sequence[str], *, descending: bool = False
    ) -> Iterator[tuple[Part, list[Any]]]:
        """Every document that passes, with its values of `fields`, in their order."""
        order = [{field: "desc" if descending else "asc"} for field in fields]
        body: dict[str, Any] = {"query": {"bool": {"filter": filters}}, "sort": order}
        size = _FIRST_PAGE
        while True:
            answer = self.search({**body, "size": size})
            with self.expecting():
                page = [
                    (
                        Part(DocumentId(hit["_id"], hit.get("_routing", "")), hit["_source"]),
                        hit["sort"],
                    )
                    for hit in answer["hits"]["hits"]
                ]
            yield from page
            if len(page) < size:
                return
            body["search_after"] = page[-1][1]
            chars = sum(len(str(part.source.get("body"))) for part, _ in page)
            size = max(_FIRST_PAGE, min(_LARGEST_PAGE, size * _PAGE_CHARS // (chars + 1)))

    @contextmanager
    def expecting(self) -> Iterator[None]:
        """Turns an answer of the wrong shape into an error that says so."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self.client.unexpected() from None
