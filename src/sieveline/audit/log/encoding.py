"""Writes a run as an entry's body, its personal part and its capture."""

import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sieveline.audit.log.chain import sha256
from sieveline.audit.log.digests import disclosable_digest, record_digests
from sieveline.audit.log.entry import FORMAT, RUN, Document
from sieveline.audit.log.keys import Key
from sieveline.audit.log.labels import Labels, labels_of
from sieveline.audit.log.personal import split_off_personal
from sieveline.audit.times import iso_time
from sieveline.engine.run import Drop, Hit, Payloads, PolicyInfo, Receipt, Run, Step
from sieveline.tokens.json_text import dump

Capture = bool | Literal["hits"]

_NO_PAYLOADS = Payloads(b"", b"", {})


class StoredPolicy(NamedTuple):
    sha256: str  # the fingerprint is its first 16 digits
    body: bytes


class NewEntry(NamedTuple):
    """An entry that has yet to get its place in the chain."""

    labels: Labels
    body: bytes
    body_sha256: str  # worked out beforehand, so that other writers do not wait for it
    personal: bytes | None = None
    policy: StoredPolicy | None = None
    capture: bytes | None = None


def stored_policy(policy: PolicyInfo) -> StoredPolicy:
    body = dump(policy.description)
    return StoredPolicy(sha256(body), body)


def encode_run(
    run: Run, receipt: Receipt, key: Key, policy: StoredPolicy, capture: Capture = False
) -> NewEntry:
    kind, captured = _capture(run, capture)
    document = {
        "format": FORMAT,
        "kind": RUN,
        "run_id": run.id,
        "time": iso_time(run.start_ns),
        "time_ns": run.start_ns,
        "duration_ns": run.end_ns - run.start_ns,
        "tool": run.tool,
        "tenant": run.tenant,
        "user": run.user,
        "session": run.session,
        "agent": run.agent,
        "call": run.call,
        "service": run.service,
        "host": run.host,
        "policy": {
            "fingerprint": run.policy.fingerprint,
            "sha256": policy.sha256,
            "name": run.policy.name,
            "pinned": run.policy.pinned,
            "ad_hoc": run.policy.ad_hoc,
            "nested": list(run.nested_policies),
        },
        "tokenizer": run.tokenizer,
        "enforced": run.enforced,
        "shadow_of": run.shadow_of,
        "error": run.error,
        "tool_error": run.tool_error,
        "trace_id": receipt.trace_id,
        "span_id": receipt.span_id,
        "parent_span_id": receipt.parent_span_id,
        "step_span_ids": list(receipt.step_span_ids),
        "records_in": run.records_in,
        "tokens_before": run.tokens_before,
        "tokens_after": run.tokens_after,
        "digests": _digests(run, key, captured),
        "texts": record_digests(run, key),
        "captured": kind,
        "steps": [_encode_step(step, run.start_ns) for step in run.steps],
        "delivered": _listed(run.delivered),
        "id_field": run.id_field,
        "bindings": dict(run.bindings),
        "ids": run.ids,
    }
    body, personal = split_off_personal(document)
    return NewEntry(labels_of(document), body, sha256(body), personal, policy, captured)


def _digests(run: Run, key: Key, capture: bytes | None) -> dict[str, str | None]:
    payloads = run.payloads or _NO_PAYLOADS
    received = sha256(payloads.received)

    def hashed(content: bytes) -> str:
        return received if content == payloads.received else sha256(content)

    digests: dict[str, str | None] = dict.fromkeys(("received", "delivered", "disclosable"))
    if payloads.received:
        digests["received"] = key.content_digest(received)
    if payloads.delivered:
        delivered = hashed(payloads.delivered)
        digests["delivered"] = key.content_digest(delivered)
        digests["disclosable"] = disclosable_digest(key.run_key(run.id), delivered)
    if payloads.delivered_whole:
        digests["delivered_whole"] = key.content_digest(hashed(payloads.delivered_whole))
    digests["capture"] = sha256(capture) if capture else None
    return digests


def _capture(run: Run, wanted: Capture) -> tuple[str | None, bytes | None]:
    """What is captured ("all" or "hits"), and the capture. Its salt keeps its digest secret."""
    if not wanted:
        return None, None
    passages = {hit.digest: hit.passage for s in run.steps for hit in s.hits if hit.passage}
    kept: Document = {"salt": os.urandom(16).hex(), "passages": passages}
    payloads = run.payloads or _NO_PAYLOADS
    if wanted == "hits" or not payloads.received:
        return ("hits", dump(kept)) if passages else (None, None)
    kept["arguments"] = dict(payloads.arguments)
    if payloads.source:
        kept["source"] = payloads.source
    return "all", b'%s,"received":%s}' % (dump(kept)[:-1], payloads.received)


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
        encoded["hits"] = list(map(_encode_hit, step.hits))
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


def _encode_hit(hit: Hit) -> dict[str, Any]:
    """Without its passage, which is record text."""
    encoded: dict[str, Any] = {
        "position": hit.position,
        "rule": hit.rule,
        "field": hit.field,
        "action": hit.action,
    }
    if hit.lines:
        encoded["lines"] = hit.lines
    if hit.digest:
        encoded["digest"] = hit.digest
    return encoded


def _listed(items: Sequence[Any]) -> list[Any]:
    return items if type(items) is list else list(items)
