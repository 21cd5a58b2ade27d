"""Finds texts by their digests: the runs that sent one, and everywhere that one went."""

import codecs
import hashlib
from collections.abc import Iterable, Iterator

from sieveline.audit.log.chain import sha256
from sieveline.audit.log.digests import digests_of_text, disclosable_digest
from sieveline.audit.log.entry import Entry, reading
from sieveline.audit.log.labels import hits_in
from sieveline.audit.log.query import Query, Search
from sieveline.audit.log.store import Store
from sieveline.audit.queries.answers import (
    Answer,
    heading,
    hits_of,
    record_fates,
    summary,
    text_digests,
)
from sieveline.audit.queries.exposure import exposures
from sieveline.audit.queries.stored_runs import RunReader, StoredRun
from sieveline.engine.run import Run

_NO_RECORD = {
    **dict.fromkeys(("id", "position", "fate", "stage", "reason", "digest")),
    **dict.fromkeys(("duplicate_of", "duplicate_of_id")),
    "changes": (),
    "rules": (),
}


def as_it_may_have_been(saved: bytes) -> list[bytes]:
    """A file's bytes, and the same without what an editor adds: a BOM, a last newline, CRLF."""
    texts = [saved, saved.removeprefix(codecs.BOM_UTF8)]
    texts += [text.replace(b"\r\n", b"\n") for text in texts]
    texts += [text.removesuffix(end) for text in texts for end in (b"\n", b"\r\n")]
    return list(dict.fromkeys(texts))


def match(store: Store, saved: bytes, query: Query) -> list[Answer]:
    """The runs that delivered this text, oldest first."""
    texts = as_it_may_have_been(saved)
    hashes = list(map(sha256, texts))
    keyed = [key.content_digest(own) for key in store.keyring.keys for own in hashes]
    is_empty = b"" in texts
    if not (is_empty or store.is_excerpt):
        query = query._replace(digests=(*hashes, *keyed))  # a log of format 1 need have no key
    return [
        summary(entry, store.keyring)
        for entry in store.find(query)
        if _delivered_one_of(store, entry, hashes, keyed)
        or (is_empty and _delivered_no_text(entry))
    ]


def digests_of_file(store: Store, saved: bytes) -> list[str]:
    hashes = (hashlib.sha256(text).digest() for text in as_it_may_have_been(saved))
    return [digest for own in hashes for digest in digests_of_text(own, store.keyring.keys)]


def digests_of_run(store: Store, entry: Entry, record_id: str | None = None) -> list[str]:
    """Those of a run's hits and of the records that had them, or those of one of its records."""
    document = entry.document()
    with reading(entry):
        hits = hits_in(document)
        positions = [hit["position"] for hit in hits]
        if record_id is not None:
            positions = [*Search(Query(record_id=record_id), store.keyring).positions(document)]
            hits = [hit for hit in hits if hit["position"] in positions]
        of_records = text_digests(document)
        digests = [of_records[position] for position in positions if position in of_records]
        for passage in filter(None, (hit.get("digest") for hit in hits)):
            digests += digests_of_text(bytes.fromhex(passage), store.keyring.keys)
    return list(dict.fromkeys(digests))


def spread(store: Store, digests: Iterable[str], query: Query) -> list[Answer]:
    """One answer for each record, or text outside the records, that has one of the digests."""
    wanted = frozenset(digests)
    found = store.find(query._replace(digests=tuple(sorted(wanted)))) if wanted else ()
    runs = map(RunReader(store).read, found)
    return [answer for stored in runs for answer in _places(store, stored, wanted)]


def _places(store: Store, stored: StoredRun, wanted: frozenset[str]) -> Iterator[Answer]:
    entry, document, run = stored
    with reading(entry):
        about_run = heading(run, entry, document, store.keyring)
        hits = [hit for hit in hits_of(run) if hit["digest"] in wanted]
        positions = {at for at, digest in text_digests(document).items() if digest in wanted}
        positions |= {hit["position"] for hit in hits if hit["position"] is not None}
        records = record_fates(run, sorted(positions), document)
        if any(hit["position"] is None for hit in hits):
            records.append(_NO_RECORD)
        for record in records:
            own_hits = [hit for hit in hits if hit["position"] == record["position"]]
            seen = _was_seen(run, record, wanted)
            yield {**about_run, **record, "hits": own_hits, "seen": seen}


def _was_seen(run: Run, record: Answer, wanted: frozenset[str]) -> bool:
    """Whether the text was in what went to the model, or may have been."""
    answers = [
        exposure.seen
        for hit, exposure in exposures(run)
        if hit.digest in wanted and hit.position == record["position"]
    ]
    if answers:
        return any(answer != "no" for answer in answers)
    return not run.shadow_of and record["fate"] != "dropped"


def _delivered_no_text(entry: Entry) -> bool:
    """An empty text gets no digest, and nor does the output of a run that failed."""
    document = entry.document()
    with reading(entry):
        has_digest = document["digests"]["delivered"] is not None
        return not (has_digest or document["error"] or document["format"] == 1)


def _delivered_one_of(store: Store, entry: Entry, hashes: list[str], keyed: list[str]) -> bool:
    digests, run_key = entry.document()["digests"], store.run_key(entry)
    with reading(entry):
        if run_key is not None:
            return digests["disclosable"] in [disclosable_digest(run_key, own) for own in hashes]
        return digests["delivered"] in (*hashes, *keyed)
