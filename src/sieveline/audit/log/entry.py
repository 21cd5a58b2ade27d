"""An entry as it is stored, and the run in it. docs/audit-format.md describes the format."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import orjson

from sieveline.audit.log import format_1
from sieveline.audit.log.chain import Checkpoint, link, sha256
from sieveline.audit.log.keys import is_signed
from sieveline.engine.origin import Origin
from sieveline.engine.run import Change, Drop, Hit, PolicyInfo, Receipt, Run, Step, as_text
from sieveline.errors import AuditError

FORMAT = 2
RUN = "run"  # the kind of entry that is not an act
IDENTITY = ("tenant", "user", "session", "agent", "call")

Document = dict[str, Any]  # an entry's body, parsed


class DamagedLog(AuditError):
    """What is stored is wrong. Any other failure says nothing about that."""


class Entry(NamedTuple):
    """One link of a log's chain."""

    log: str
    seq: int  # counts from 1
    prev: str
    hash: str
    body: bytes
    key: str | None = None  # the public key that signed it; None in format 1
    signature: str | None = None
    personal: bytes | None = None  # the members that can be erased
    labels: Any = None  # what the store searches by, for its own `fault_in`

    @property
    def checkpoint(self) -> str:
        return str(Checkpoint(self.log, self.seq, self.hash))

    @property
    def link(self) -> bytes:
        return link(self.log, self.seq, self.prev, str(self.key), sha256(self.body))

    @property
    def has_own_signature(self) -> bool:
        """Whether its hash is right and `key` signed it, whoever that key belongs to."""
        message = self.link
        return self.hash == sha256(message) and is_signed(self.key, self.signature, message)

    def document(self) -> Document:
        """The body with its personal members. A run has the same members in each format."""
        with reading(self):
            document: Document = parse_json(self.body)
            if document["format"] not in (1, FORMAT):
                raise AuditError(
                    f"entry {self.seq} of log {self.log} is of format {document['format']!r}, "
                    f"and this version reads formats up to {FORMAT}; upgrade sieveline"
                )
            if document["kind"] != RUN:
                return document
            if document["format"] == 1:
                erased = "original_sha256" in document
                return {**format_1.run_members(document), **document, "erased": erased}
            commitment = document["personal"]
            personal = parse_json(self.personal)["members"] if self.personal else {}
            erased = commitment is not None and self.personal is None
            return {**document, **personal, "personal": commitment, "erased": erased}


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
            tool_error=found["tool_error"],
            shadow_of=found["shadow_of"],
            origin=Origin(found["service"] or "", found["host"] or ""),
        )
        for name in IDENTITY:
            if getattr(run, name) != found[name]:  # an object whose text did not survive as JSON
                run = run._replace(bindings={**run.bindings, name: found[name]})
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
        raise DamagedLog(
            f"entry {entry.seq} of log {entry.log} is damaged; run `sieveline audit verify`"
        ) from None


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
        list(map(_decode_hit, step.get("hits", ()))),
        step.get("missing_fields", ()),
        step.get("details", {}),
        step.get("rebuilt", ()),
        step.get("inside"),
        step.get("error"),
    )


def _decode_hit(hit: Document) -> Hit:
    lines = (hit["lines"][0], hit["lines"][1]) if "lines" in hit else None
    return Hit(hit["position"], hit["rule"], hit["field"], hit["action"], lines, hit.get("digest"))
