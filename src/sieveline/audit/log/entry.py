"""Format 1 of an entry: a run as JSON bytes, and back. docs/audit-format.md describes it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import orjson

from sieveline.audit.log.chain import Checkpoint, content_digest, sha256
from sieveline.audit.times import iso_time
from sieveline.engine.run import Change, Drop, Hit, PolicyInfo, Receipt, Run, Step, as_text
from sieveline.errors import AuditError
from sieveline.tokens.json_text import dump

FORMAT = 1
RUN, PRUNE = "run", "prune"  # the kinds of entry
IDS_MEMBER = b',"ids":'  # always the last member, so that a search can skip the rest

Document = dict[str, Any]  # an entry's body, parsed


class Entry(NamedTuple):
    """One link of a log's chain, as it is stored."""

    log: str
    seq: int  # counts from 1
    prev: str
    hash: str
    body: bytes
    labels: Any = None  # what the store searches by, for its own `fault_in`

    @property
    def checkpoint(self) -> str:
        return str(Checkpoint(self.log, self.seq, self.hash))

    def document(self) -> Document:
        with reading(self):
            document: Document = parse_json(self.body)
            if document["format"] != FORMAT:
                raise AuditError(
                    f"entry {self.seq} of log {self.log} is of format {document['format']!r}, "
                    f"and this version reads format {FORMAT}; upgrade sieveline"
                )
            return document


class StoredPolicy(NamedTuple):
    sha256: str  # the fingerprint is its first 16 digits
    body: bytes


def stored_policy(policy: PolicyInfo) -> StoredPolicy:
    body = dump(policy.description)
    return StoredPolicy(sha256(body), body)


def encode_run(
    run: Run,
    receipt: Receipt,
    *,
    key: bytes | None = None,
    policy_sha256: str | None = None,
    capture: bytes | None = None,
) -> bytes:
    """The body of a run's entry. `policy_sha256` saves working it out again."""
    policy = run.policy
    head = {
        "format": FORMAT,
        "kind": RUN,
        "run_id": run.id,
        "time": iso_time(run.start_ns),
        "time_ns": run.start_ns,
        "duration_ns": run.end_ns - run.start_ns,
        "tool": run.tool,
        "tenant": run.tenant,
        "policy": {
            "fingerprint": policy.fingerprint,
            "sha256": policy_sha256 or stored_policy(policy).sha256,
            "name": policy.name,
            "pinned": policy.pinned,
            "ad_hoc": policy.ad_hoc,
            "nested": list(run.nested_policies),
        },
        "tokenizer": run.tokenizer,
        "enforced": run.enforced,
        "error": run.error,
        "trace_id": receipt.trace_id,
        "span_id": receipt.span_id,
        "parent_span_id": receipt.parent_span_id,
        "step_span_ids": list(receipt.step_span_ids),
        "records_in": run.records_in,
        "tokens_before": run.tokens_before,
        "tokens_after": run.tokens_after,
        "digests": _digests(run, key, capture),
        "steps": [_encode_step(step, run.start_ns) for step in run.steps],
        "delivered": _listed(run.delivered),
        "id_field": run.id_field,
    }
    # Apart, so that one set among the bindings does not send all of it down the slow path.
    bindings = b',"bindings":' + dump(dict(run.bindings))
    return b"".join((dump(head)[:-1], bindings, IDS_MEMBER, dump(run.ids), b"}"))


def encode_prune(time_ns: int, before_ns: int, first_seq: int, last: Checkpoint) -> bytes:
    """The body of the entry that stands for those from `first_seq` to `last`."""
    return dump(
        {
            "format": FORMAT,
            "kind": PRUNE,
            "time": iso_time(time_ns),
            "time_ns": time_ns,
            "before": iso_time(before_ns),
            "first_seq": first_seq,
            "last_seq": last.seq,
            "last_hash": last.hash,
        }
    )


def encode_capture(run: Run) -> bytes | None:
    """What `replay` needs. A call that failed before it had records has nothing to capture."""
    if run.payloads is None or not run.payloads.received:
        return None
    arguments = dump(dict(run.payloads.arguments))
    source = b',"source":' + dump(run.payloads.source) if run.payloads.source else b""
    return b'{"arguments":%s,"received":%s%s}' % (arguments, run.payloads.received, source)


def decode_run(
    entry: Entry, document: Document | None = None, description: Mapping[str, Any] | None = None
) -> tuple[Run, Receipt]:
    """The run in an entry of kind "run". `document` saves parsing it again.

    Entries do not repeat their policy, so its description is empty unless it is given.
    """
    found = document or entry.document()
    with reading(entry):
        policy, start, id_field = found["policy"], found["time_ns"], found["id_field"]
        run = Run(
            id=found["run_id"],
            start_ns=start,
            end_ns=start + found["duration_ns"],
            policy=PolicyInfo(
                policy["fingerprint"],
                description or {},
                policy["pinned"],
                policy["name"],
                policy["ad_hoc"],
            ),
            tool=found["tool"],
            tokenizer=found["tokenizer"],
            bindings=found["bindings"],
            records_in=found["records_in"],
            tokens_before=found["tokens_before"],
            tokens_after=found["tokens_after"],
            steps=[_decode_step(step, start) for step in found["steps"]],
            delivered=found["delivered"],
            id_field=tuple(id_field) if isinstance(id_field, list) else id_field,
            ids=found["ids"],
            nested_policies=policy["nested"],
            enforced=found["enforced"],
            error=found["error"],
        )
        if run.tenant != found["tenant"]:  # an object whose text did not survive as JSON
            run = run._replace(bindings={**run.bindings, "tenant": found["tenant"]})
        span_ids = found["span_id"], found["step_span_ids"], found["parent_span_id"]
        return run, Receipt(found["trace_id"], *span_ids, entry.checkpoint)


def id_texts(ids: Sequence[Any]) -> list[str | None]:
    """Each id as the text by which it is compared."""
    return [None if found is None else as_text(found) for found in ids]


def parse_json(data: bytes) -> Any:
    """Exactly what was written: orjson alone rounds huge integers and refuses half an emoji."""
    try:
        value = orjson.loads(data)
        if orjson.dumps(value) == data:
            return value
    except (ValueError, TypeError):
        pass
    return json.loads(data)


@contextmanager
def reading(entry: Entry) -> Iterator[None]:
    """Turns what goes wrong with a malformed entry into an error that names it."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        raise AuditError(
            f"entry {entry.seq} of log {entry.log} is damaged; run `sieveline audit verify`"
        ) from None


def _digests(run: Run, key: bytes | None, capture: bytes | None) -> dict[str, str | None]:
    received, delivered = run.payloads[:2] if run.payloads else (b"", b"")
    digests = {"received": content_digest(received, key) if received else None}
    if delivered is received:
        digests["delivered"] = digests["received"]
    else:
        digests["delivered"] = content_digest(delivered, key) if delivered else None
    digests["capture"] = content_digest(capture, key) if capture else None
    return digests


def _encode_step(step: Step, run_start_ns: int) -> dict[str, Any]:
    encoded: dict[str, Any] = {
        "stage": step.stage,
        "ns": (step.start_ns - run_start_ns, step.end_ns - run_start_ns),
        "records": (step.records_in, step.records_out),
        "tokens": (step.tokens_before, step.tokens_after),
    }
    if step.drops:
        encoded["drops"] = list(map(_encode_drop, step.drops))
    if step.changes:
        encoded["changes"] = [{"kind": k, "positions": _listed(at)} for k, at in step.changes]
    if step.hits:
        encoded["hits"] = [
            {"position": hit.position, "rule": hit.rule, "field": hit.field, "action": hit.action}
            for hit in step.hits
        ]
    if step.missing_fields:
        encoded["missing_fields"] = _listed(step.missing_fields)
    if step.details:
        encoded["details"] = dict(step.details)
    if step.rebuilt:
        encoded["rebuilt"] = _listed(step.rebuilt)
    if step.inside is not None:
        encoded["inside"] = step.inside
    if step.error is not None:
        encoded["error"] = step.error
    return encoded


def _encode_drop(drop: Drop) -> dict[str, Any]:
    encoded = {"reason": drop.reason, "positions": _listed(drop.positions)}
    if drop.duplicate_of:
        encoded["duplicate_of"] = _listed(drop.duplicate_of)
    return encoded


def _decode_step(step: Document, run_start_ns: int) -> Step:
    (start, end), records, tokens = step["ns"], step["records"], step["tokens"]
    return Step(
        step["stage"],
        run_start_ns + start,
        run_start_ns + end,
        records[0],
        records[1],
        tokens[0],
        tokens[1],
        [
            Drop(drop["reason"], drop["positions"], drop.get("duplicate_of", ()))
            for drop in step.get("drops", ())
        ],
        [Change(change["kind"], change["positions"]) for change in step.get("changes", ())],
        [Hit(h["position"], h["rule"], h["field"], h["action"]) for h in step.get("hits", ())],
        step.get("missing_fields", ()),
        step.get("details", {}),
        step.get("rebuilt", ()),
        step.get("inside"),
        step.get("error"),
    )


def _listed(items: Sequence[Any]) -> list[Any]:
    return items if type(items) is list else list(items)
