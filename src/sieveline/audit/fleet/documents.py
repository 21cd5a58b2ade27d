"""The index's mapping, and what entries and policies look like in it."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sieveline.audit.log.chain import Checkpoint, content_digest, sha256
from sieveline.audit.log.entry import RUN, Document, Entry, id_texts, reading
from sieveline.audit.log.store import endings_of
from sieveline.engine.ids import DIGEST_MARK, KEYED_DIGEST_MARK
from sieveline.tokens.json_text import printable

POLICY, ORIGIN, DAMAGED = "policy", "origin", "damaged"  # kinds of document, beside the entries'

PART_CHARS = 64 << 10  # a longer body is split, so that no entry is too large for a request
_LONGEST_TERM = 200

_KEPT = {"type": "keyword", "index": False, "doc_values": False}
_SEARCHED = {"type": "keyword", "doc_values": False}
MAPPING = {
    "dynamic": "strict",
    "_meta": {"sieveline_audit": 1},
    "_routing": {"required": True},
    "properties": {
        "kind": _SEARCHED,
        "log": {"type": "keyword"},
        "seq": {"type": "long"},
        "rival": {"type": "keyword"},
        "time_ns": {"type": "long"},
        "run_id": _SEARCHED,
        "tool": _SEARCHED,
        "tenant": _SEARCHED,
        "ids": _SEARCHED,
        "part": {"type": "integer"},
        "parts": {"type": "integer", "index": False, "doc_values": False},
        "prev": _KEPT,
        "hash": _KEPT,
        "body": _KEPT,  # as text, since the chain is over its exact bytes
    },
}

Source = dict[str, Any]


class Key(NamedTuple):
    id: str
    routing: str  # a log keeps to one shard, so readers see its entries arrive in order

    def part(self, number: int) -> "Key":
        return Key(f"{self.id}+{number}", self.routing) if number else self


class Part(NamedTuple):
    """One OpenSearch document."""

    key: Key
    source: Source


def entry_key(log: str, seq: int, rival: str = "") -> Key:
    """A rival is an entry whose place another has taken. It is kept under its own hash."""
    return Key(f"{log}:{seq}:{rival}" if rival else f"{log}:{seq}", log)


def policy_key(digest: str) -> Key:
    return Key(f"{POLICY}:{digest}", POLICY)


def entry_parts(entry: Entry, document: Document | None, rival: str = "") -> list[Part]:
    """With no `document`, the entry is one that cannot be read, and goes as it is."""
    fields: Source = {"kind": DAMAGED, "log": entry.log, "seq": entry.seq, "rival": rival}
    fields["prev"], fields["hash"] = str(entry.prev), str(entry.hash)
    ids: list[str] = []
    with reading(entry):
        if document:
            fields["kind"], fields["time_ns"] = term(document["kind"]), _long(document["time_ns"])
        if document and document["kind"] == RUN:
            for name in ("run_id", "tool", "tenant"):
                fields[name] = None if document[name] is None else term(document[name])
            ids = _id_terms(id_texts(document["ids"]))
    return _split(entry_key(entry.log, entry.seq, rival), fields, entry.body, ids)


def policy_parts(digest: str, body: bytes) -> list[Part]:
    return _split(policy_key(digest), {"kind": POLICY}, body)


def origin_part(last_pruned: Checkpoint, key: bytes | None) -> Part:
    """Says that a log had been pruned this far when it first shipped.

    Without it, a later prune on the host would excuse removing the same entries from the index.
    """
    seal = content_digest(f"{ORIGIN} {last_pruned}".encode(), key)
    place = Key(f"{ORIGIN}:{last_pruned}", last_pruned.log)
    return Part(place, {"kind": ORIGIN, "body": str(last_pruned), "hash": seal})


def body_of(parts: Iterable[Part]) -> bytes:
    return "".join(str(part.source.get("body")) for part in parts).encode()


def term(text: str) -> str:
    """`text` as it is indexed. Lucene refuses long terms, and `ignore_above` would hide them."""
    text = printable(text)
    return text if len(text) <= _LONGEST_TERM else text[:_LONGEST_TERM] + sha256(text.encode())


def terms_for(record_id: str) -> list[str]:
    """An entry in which `positions_of` finds this id has one of these."""
    return [term(record_id), *endings_of(record_id)]


def _id_terms(texts: Iterable[str | None]) -> list[str]:
    distinct = [text for text in dict.fromkeys(texts) if text is not None]
    endings = [
        term(text[text.rindex(mark) :])
        for mark in (DIGEST_MARK, KEYED_DIGEST_MARK)
        for text in distinct
        if mark in text
    ]
    return [text if len(text) <= _LONGEST_TERM else term(text) for text in distinct] + endings


def _long(number: int) -> int:
    if type(number) is not int or number.bit_length() > 63:
        raise ValueError("not a 64-bit integer")
    return number


def _split(key: Key, fields: Source, body: bytes, ids: Sequence[str] = ()) -> list[Part]:
    text = body.decode(errors="replace")  # only a damaged entry is not UTF-8
    pieces = [text[at : at + PART_CHARS] for at in range(0, len(text) or 1, PART_CHARS)]
    count = len(pieces)
    return [
        Part(
            key.part(n),
            {**fields, "part": n, "parts": count, "body": piece, "ids": [*ids[n::count]]},
        )
        for n, piece in enumerate(pieces)
    ]
