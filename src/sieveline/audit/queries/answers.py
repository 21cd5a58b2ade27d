"""What `list`, `show` and `why` say about a run, as JSON values."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from sieveline.audit.log.chain import sha256
from sieveline.audit.log.entry import Document, Entry, decode_run, parse_json, reading
from sieveline.audit.log.integrity import intact_capture, is_altered
from sieveline.audit.log.keys import Keyring
from sieveline.audit.log.query import Query, Search
from sieveline.audit.log.store import Store
from sieveline.audit.queries.gaps import pruned_period
from sieveline.audit.times import iso_time
from sieveline.engine.run import ALLOWED, Hit, Run
from sieveline.errors import AuditError

Answer = dict[str, Any]

WHO = ("tenant", "user", "session", "agent", "call", "service", "host")

_AS_STORED = ("span_id", "tokenizer", "bindings", "id_field", "digests", "captured", "policy")


def intact_policy(store: Store, digest: str) -> Any:
    """The description of a run's policy; None if it was changed or removed."""
    body = store.policy(digest)
    return parse_json(body) if body and sha256(body) == digest else None


def summary(entry: Entry, keyring: Keyring) -> Answer:
    document = entry.document()
    run, _ = decode_run(entry, document)
    with reading(entry):
        return {**heading(run, entry, document, keyring), **_totals(run)}


def run_in_full(entry: Entry, keyring: Keyring) -> Answer:
    """The summary, the stages, the hits and each record's fate, to be read by itself."""
    document = entry.document()
    run, _ = decode_run(entry, document)
    with reading(entry):
        return {
            **heading(run, entry, document, keyring),
            **_totals(run),
            **{name: document[name] for name in _AS_STORED},
            "stages": document["steps"],
            "hits": hits_of(run),
            "records": record_fates(run, document=document),
        }


def details(store: Store, entry: Entry) -> Answer:
    """The run in full, with its policy's description."""
    run = run_in_full(entry, store.keyring)
    with reading(entry):
        description = intact_policy(store, run["policy"]["sha256"])
        return {
            **run,
            "altered": description is None or run["altered"],
            "policy": {**run["policy"], "description": description},
        }


def passages(store: Store, entry: Entry) -> dict[str, str] | None:
    """The text of a run's hits, by digest. None if the store has no intact capture of it."""
    with reading(entry):
        capture = intact_capture(store, entry, entry.document())
        if not capture:
            return None
        return dict(parse_json(capture).get("passages", {}))


def why(store: Store, record_id: str | None, query: Query | None = None) -> list[Answer]:
    """One answer for each time that the id was seen, oldest first. None stands for every id."""
    query = (query or Query(shadow=False))._replace(record_id=record_id)
    search = Search(query, store.keyring)
    answers: list[Answer] = []
    for entry in store.find(query):
        answers += _sightings(entry, search, store.keyring)
    return sorted(answers, key=lambda answer: (answer["time"], answer["run_id"]))


def runs_named(store: Store, name: str, query: Query | None = None) -> list[Entry]:
    """The one run whose id starts with `name`, or else the runs of the trace with that id."""
    query, digits = query or Query(), name.strip().lower()
    found = list(islice(store.find(query._replace(run_prefix=digits)), 2))
    if len(found) > 1:
        raise AuditError(f"several runs have an id that starts with {name!r}; give more of it")
    is_whole_id = re.fullmatch("[0-9a-f]{32}", digits)
    if not found and is_whole_id:
        found = list(store.find(query._replace(trace_id=digits)))
    if found:
        return found
    text = f"no run in {store.location} has an id that starts with {name!r}"
    if is_whole_id:
        text += ", or that trace id"
    pruned = pruned_period(store, query)
    if pruned:
        text += f". {pruned}"
    raise AuditError(text)


def one_run(store: Store, name: str, query: Query | None = None) -> Entry:
    found = runs_named(store, name, query)
    if len(found) > 1:
        raise AuditError(f"the trace {name!r} has several runs; `sieveline audit show` names them")
    return found[0]


def heading(run: Run, entry: Entry, document: Document, keyring: Keyring) -> Answer:
    """What every answer says about its run."""
    return {
        "run_id": run.id,
        "time": iso_time(run.start_ns),
        "tool": run.tool,
        **{name: document[name] for name in WHO},
        "erased": document["erased"],
        "fingerprint": run.policy.fingerprint,
        "policy_name": run.policy.name,
        "enforced": run.enforced,
        "shadow_of": run.shadow_of,
        "error": run.error,
        "tool_error": run.tool_error,
        "trace_id": document["trace_id"],
        "checkpoint": entry.checkpoint,
        "altered": is_altered(entry, keyring),
    }


def hits_of(run: Run) -> list[Answer]:
    """Each hit, be it in a record or outside them, and those that the policy excepts too."""
    return [_hit(run, step.stage, hit) for step in run.steps for hit in step.hits]


def record_fates(
    run: Run, positions: Iterable[int] | None = None, document: Document | None = None
) -> list[Answer]:
    """What became of each record, or of those at `positions`. `document` has their digests."""
    fates = run.fates()
    if positions is not None:
        fates = {position: fates[position] for position in positions}
    rules: dict[int | None, list[str]] = {}
    for hit in run.hits:
        rules.setdefault(hit.position, []).append(hit.rule)
    digests = text_digests(document) if document else {}
    return [
        {
            "id": run.id_at(position),
            "position": position,
            "fate": fate.fate,
            "stage": fate.stage,
            "reason": fate.reason,
            "duplicate_of": fate.duplicate_of,
            "duplicate_of_id": run.id_at(fate.duplicate_of),
            "changes": list(fate.changes),
            "rules": sorted(set(rules.get(position, ()))),
            "digest": digests.get(position),
        }
        for position, fate in fates.items()
    ]


def text_digests(document: Document) -> dict[int, str]:
    """By position."""
    return dict(zip(document["texts"]["positions"], document["texts"]["digests"], strict=True))


def _totals(run: Run) -> Answer:
    excepted = sum(hit.action == ALLOWED for step in run.steps for hit in step.hits)
    return {
        "records_in": run.records_in,
        "records_out": run.records_out,
        "tokens_before": run.tokens_before,
        "tokens_after": run.tokens_after,
        "quarantine_hits": len(run.hits),
        "allowed_hits": excepted,
    }


def _hit(run: Run, stage: str, hit: Hit) -> Answer:
    return {
        "id": run.id_at(hit.position),
        "position": hit.position,
        "stage": stage,
        "rule": hit.rule,
        "field": hit.field,
        "lines": hit.lines and list(hit.lines),
        "action": hit.action,
        "digest": hit.digest,
    }


def _sightings(entry: Entry, search: Search, keyring: Keyring) -> Iterator[Answer]:
    document = entry.document()
    run, _ = decode_run(entry, document)
    with reading(entry):
        about_run = heading(run, entry, document, keyring)
        positions = None
        if search.query.record_id is not None:
            positions = search.positions(document)
        for record in record_fates(run, positions, document):
            yield {**about_run, **record}
