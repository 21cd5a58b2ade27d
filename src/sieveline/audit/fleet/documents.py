"""The index's mapping, and what entries and policies look like in it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sieveline.audit.log import format_1
from sieveline.audit.log.chain import Checkpoint, sha256
from sieveline.audit.log.entry import RUN, Document, Entry, id_texts, reading
from sieveline.audit.log.keys import Key, Keyring
from sieveline.audit.log.labels import labels_of
from sieveline.audit.log.query import digests_in
from sieveline.engine.ids import DIGEST_MARK, KEYED_DIGEST_MARK
from sieveline.tokens.json_text import printable

POLICY, ORIGIN, DAMAGED = "policy", "origin", "damaged"  # kinds of document, beside the entries'

PART_CHARS = 64 << 10  # a longer body is split, so that no entry is too large for a request
_LONGEST_TERM = 200

_KEPT = {"type": "keyword", "index": False, "doc_values": False}
_SEARCHED = {"type": "keyword", "doc_values": False}
MAPPING_OF_FORMAT_1: dict[str, Any] = {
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
_LABELS = ("user", "session", "agent", "trace_id", "shadow_of")  # those that format 2 added
MAPPING = {
    **MAPPING_OF_FORMAT_1,
    "_meta": {"sieveline_audit": 2},
    "properties": {
        **MAPPING_OF_FORMAT_1["properties"],
        **dict.fromkeys((*_LABELS, "digests"), _SEARCHED),
        "hits": {"type": "long"},
        "tool_error": {"type": "boolean"},
        "key": {"type": "keyword"},
        "signature": _KEPT,
        "personal": _KEPT,
    },
}

Source = dict[str, Any]


class DocumentId(NamedTuple):
    id: str
    routing: str  # a log keeps to one shard, so readers see its entries arrive in order

    def part(self, number: int) -> "DocumentId":
        if number == 0:
            return self
        return DocumentId(f"{self.id}+{number}", self.routing)


class Part(NamedTuple):
    """One OpenSearch document."""

    key: DocumentId
    source: Source


def entry_key(log: str, seq: int, rival: str = "") -> DocumentId:
    """A rival is an entry whose place another has taken. It is kept under its own hash."""
    if rival:
        return DocumentId(f"{log}:{seq}:{rival}", log)
    return DocumentId(f"{log}:{seq}", log)


def policy_key(digest: str) -> DocumentId:
    return DocumentId(f"{POLICY}:{digest}", POLICY)


def entry_parts(entry: Entry, document: Document | None, rival: str = "") -> list[Part]:
    """With no `document`, the entry is one that cannot be read, and goes as it is."""
    fields: Source = {"kind": DAMAGED, "log": entry.log, "seq": entry.seq, "rival": rival}
    fields["prev"], fields["hash"] = str(entry.prev), str(entry.hash)
    lists: dict[str, Sequence[str]] = {"ids": []}
    if entry.key is not None:
        fields["key"], fields["signature"] = term(str(entry.key)), str(entry.signature)
    with reading(entry):
        if document:
            fields["kind"], fields["time_ns"] = term(document["kind"]), _long(document["time_ns"])
        if document and document["kind"] == RUN:
            fields |= _searched_fields(document)
            lists["ids"] = _id_terms(id_texts(document["ids"]))
            if entry.key is not None:
                lists["digests"] = sorted(map(term, digests_in(document)))
    parts = _split(entry_key(entry.log, entry.seq, rival), fields, entry.body, lists)
    if entry.personal is not None:
        parts[0].source["personal"] = entry.personal.decode(errors="replace")
    return parts


def entry_in(log: str, seq: int, parts: Sequence[Part]) -> Entry:
    """The parts are its labels."""
    first = parts[0].source
    key, personal = first.get("key"), first.get("personal")
    return Entry(
        log,
        seq,
        str(first.get("prev")),
        str(first.get("hash")),
        body_of(parts),
        None if key is None else str(key),
        first.get("signature"),
        None if personal is None else str(personal).encode(),
        parts,
    )


def policy_parts(digest: str, body: bytes) -> list[Part]:
    return _split(policy_key(digest), {"kind": POLICY}, body, {"ids": []})


def origin_part(last_pruned: Checkpoint, key: Key) -> Part:
    """Says that a log had been pruned this far when it first shipped.

    Without it, a later prune on the host would excuse removing the same entries from the index.
    """
    seal = {"key": key.public, "signature": key.sign(origin_statement(last_pruned))}
    place = DocumentId(f"{ORIGIN}:{last_pruned}:{key.public}", last_pruned.log)
    return Part(place, {"kind": ORIGIN, "log": last_pruned.log, "body": str(last_pruned), **seal})


def origin_part_of_format_1(last_pruned: Checkpoint, keyring: Keyring) -> Part:
    seal = format_1.content_digest(last_pruned.log, f"{ORIGIN} {last_pruned}".encode(), keyring)
    place = DocumentId(f"{ORIGIN}:{last_pruned}", last_pruned.log)
    return Part(place, {"kind": ORIGIN, "body": str(last_pruned), "hash": seal})


def origin_statement(last_pruned: Checkpoint) -> bytes:
    return f"sieveline-origin-2 {last_pruned}".encode()


def body_of(parts: Iterable[Part]) -> bytes:
    return "".join(str(part.source.get("body")) for part in parts).encode()


def term(text: str) -> str:
    """`text` as it is indexed. Lucene refuses long terms, and `ignore_above` would hide them."""
    text = printable(text)
    if len(text) <= _LONGEST_TERM:
        return text
    return text[:_LONGEST_TERM] + sha256(text.encode())


def _searched_fields(document: Document) -> Source:
    """An entry of format 1 keeps the very fields that it has always had."""
    labels, names = labels_of(document), ["run_id", "tool", "tenant"]
    fields: Source = {}
    if document["format"] != 1:
        names += _LABELS
        fields = {"hits": labels.hits, "tool_error": bool(labels.tool_error)}
    for name in names:
        text = getattr(labels, name)
        fields[name] = None if text is None else term(text)
    return fields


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


def _split(
    key: DocumentId, fields: Source, body: bytes, lists: Mapping[str, Sequence[str]]
) -> list[Part]:
    """Each part has all the fields, a piece of the body and a share of each list."""
    text = body.decode(errors="replace")  # only a damaged entry is not UTF-8
    pieces = [text[at : at + PART_CHARS] for at in range(0, len(text) or 1, PART_CHARS)]
    parts = []
    for number, piece in enumerate(pieces):
        shares = {name: list(items[number :: len(pieces)]) for name, items in lists.items()}
        own = {"part": number, "parts": len(pieces), "body": piece, **shares}
        parts.append(Part(key.part(number), {**fields, **own}))
    return parts
