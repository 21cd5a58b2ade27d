"""What `list`, `show` and `why` say about a run, as JSON values."""

from collections.abc import Iterable, Iterator
from typing import Any

from sieveline.audit.log.chain import is_keyed, key_fault, sha256
from sieveline.audit.log.entry import Entry, decode_run, parse_json, reading
from sieveline.audit.log.store import Query, Store, positions_of
from sieveline.audit.log.verify import has_own_hash
from sieveline.audit.times import iso_time
from sieveline.engine.ids import audit_key
from sieveline.engine.run import Fate, Receipt, Run
from sieveline.errors import AuditError, InputError, PolicyError

Answer = dict[str, Any]

# In observe mode these do not end the call: the result goes on as it came.
_PASSED_OVER = (None, InputError.__name__, PolicyError.__name__)
_AS_STORED = ("span_id", "tokenizer", "bindings", "id_field", "digests", "policy")


def actual_fates(run: Run) -> dict[int, Fate]:
    """What really became of each record.

    In observe mode all were delivered, and stage and reason say what would have happened.
    """
    fates = run.fates()
    for position in range(run.records_in, len(run.ids)):  # made by a custom stage, then lost
        fates.setdefault(position, Fate("unknown", None, "error" if run.error else "rebuilt"))
    if not run.enforced and run.error in _PASSED_OVER:
        return {position: Fate("delivered", *fate[1:]) for position, fate in fates.items()}
    if run.error:
        return {position: Fate("dropped", *fate[1:]) for position, fate in fates.items()}
    return fates


def is_altered(entry: Entry) -> bool | None:
    """Whether the entry fails its own hash; None without the log's key."""
    key = audit_key()
    return None if key_fault(entry.log, key) else not has_own_hash(entry, key)


def intact_policy(store: Store, digest: str) -> Any:
    """The description of a run's policy; None if it was changed or removed."""
    body = store.policy(digest)
    return parse_json(body) if body and sha256(body) == digest else None


def summary(entry: Entry) -> Answer:
    with reading(entry):
        return _summary(*decode_run(entry), entry)


def run_in_full(entry: Entry) -> Answer:
    """The summary, each stage and each record's fate, so that it needs nothing else to be read."""
    document = entry.document()
    run, receipt = decode_run(entry, document)
    with reading(entry):
        return {
            **_summary(run, receipt, entry),
            **{name: document[name] for name in _AS_STORED},
            "stages": document["steps"],
            "records": record_fates(run),
        }


def details(store: Store, entry: Entry) -> Answer:
    """The run in full, with its policy's description."""
    run = run_in_full(entry)
    with reading(entry):
        description = intact_policy(store, run["policy"]["sha256"])
        return {
            **run,
            "altered": description is None or run["altered"],
            "policy": {**run["policy"], "description": description},
        }


def why(store: Store, record_id: str, query: Query | None = None) -> list[Answer]:
    """One answer for each time that the id was seen, oldest first."""
    found = store.find((query or Query())._replace(record_id=record_id))
    answers = [answer for entry in found for answer in _sightings(entry, record_id)]
    return sorted(answers, key=lambda answer: (answer["time"], answer["run_id"]))


def missing_key(store: Store) -> str | None:
    """Why cleaned ids cannot be found, nor entries checked, in some log of the store."""
    return next(
        filter(None, (key_fault(log, audit_key()) for log in filter(is_keyed, store.logs()))), None
    )


def one_run(store: Store, run_prefix: str, query: Query | None = None) -> Entry:
    found = store.find((query or Query())._replace(run_prefix=run_prefix.strip().lower()))
    first, second = next(found, None), next(found, None)
    if first is None:
        raise AuditError(f"no run in {store.location} has an id that starts with {run_prefix!r}")
    if second is not None:
        raise AuditError(
            f"several runs have an id that starts with {run_prefix!r}; give more of it"
        )
    return first


def _heading(run: Run, entry: Entry) -> Answer:
    return {
        "run_id": run.id,
        "time": iso_time(run.start_ns),
        "tool": run.tool,
        "tenant": run.tenant,
        "fingerprint": run.policy.fingerprint,
        "policy_name": run.policy.name,
        "enforced": run.enforced,
        "error": run.error,
        "checkpoint": entry.checkpoint,
        "altered": is_altered(entry),
    }


def _summary(run: Run, receipt: Receipt, entry: Entry) -> Answer:
    return {
        **_heading(run, entry),
        "records_in": run.records_in,
        "records_out": run.records_out,
        "tokens_before": run.tokens_before,
        "tokens_after": run.tokens_after,
        "quarantine_hits": len(run.hits),
        "trace_id": receipt.trace_id,
    }


def _sightings(entry: Entry, record_id: str) -> Iterator[Answer]:
    document = entry.document()
    run, _ = decode_run(entry, document)
    with reading(entry):
        heading, positions = _heading(run, entry), positions_of(record_id, document)
        yield from ({**heading, **record} for record in record_fates(run, positions))


def record_fates(run: Run, positions: Iterable[int] | None = None) -> list[Answer]:
    """What became of each record, or of those at `positions`."""
    fates = actual_fates(run)
    if positions is not None:
        fates = {position: fates[position] for position in positions}
    rules: dict[int | None, list[str]] = {}
    for hit in run.hits:
        rules.setdefault(hit.position, []).append(hit.rule)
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
        }
        for position, fate in fates.items()
    ]
