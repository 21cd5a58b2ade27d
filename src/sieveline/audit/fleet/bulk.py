"""Writes documents in bulk, and checks what became of each."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from sieveline.audit.fleet.client import Refused, Unavailable
from sieveline.audit.fleet.documents import DocumentId, Part
from sieveline.audit.fleet.index import WANTED_COPIES, Index

LARGEST_REQUEST = 4 << 20

_ANSWER = "items.*.status,items.*.error,items.*._shards"
_SHARD_WAIT = "10s"


class BulkResult(NamedTuple):
    taken: list[DocumentId]  # ids that already had a document
    has_enough_copies: bool


class BulkWriter:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._request_bytes = LARGEST_REQUEST

    def create(self, parts: Sequence[Part]) -> BulkResult:
        """Writes those of the parts whose ids are free."""
        return self._write("create", parts)

    def overwrite(self, parts: Sequence[Part]) -> None:
        self._write("index", parts)

    def delete(self, parts: Sequence[Part]) -> None:
        self._write("delete", parts)

    def _write(self, action: str, parts: Sequence[Part]) -> BulkResult:
        """In order. If one part fails, that is an error, and others may have been written."""
        lines = [_lines(action, part) for part in parts]
        taken: list[DocumentId] = []
        has_enough_copies, start = True, 0
        while start < len(parts):
            end, size = start + 1, len(lines[start])
            while end < len(parts) and size + len(lines[end]) <= self._request_bytes:
                end, size = end + 1, size + len(lines[end])
            try:
                written = self._send(action, parts[start:end], b"".join(lines[start:end]))
            except Refused as error:
                # Perhaps it was over the node's free memory, or the limit of a proxy that hung up.
                if error.status == 413 or isinstance(error, Unavailable):
                    self._request_bytes = size // 2
                if error.status == 413 and end - start > 1:
                    continue
                raise
            self._request_bytes = min(LARGEST_REQUEST, self._request_bytes + size // 8)
            taken += written.taken
            has_enough_copies &= written.has_enough_copies
            start = end
        return BulkResult(taken, has_enough_copies)

    def _send(self, action: str, parts: Sequence[Part], body: bytes) -> BulkResult:
        client = self._index.client
        answer = client.request("POST", "/_bulk", body, filter_path=_ANSWER, timeout=_SHARD_WAIT)
        taken, has_enough_copies = [], True
        with self._index.expecting():
            for part, item in zip(parts, answer["items"], strict=True):
                result = item[action]
                if result["status"] in (200, 201):
                    copies = result["_shards"]
                    has_enough_copies &= copies["successful"] >= min(WANTED_COPIES, copies["total"])
                elif (action, result["status"]) == ("create", 409):
                    taken.append(part.key)
                else:
                    raise client.refusal(result["status"], result.get("error"))
        return BulkResult(taken, has_enough_copies)


def _lines(action: str, part: Part) -> bytes:
    heading = orjson.dumps({action: {"_id": part.key.id, "routing": part.key.routing}}) + b"\n"
    return heading if action == "delete" else heading + orjson.dumps(part.source) + b"\n"
