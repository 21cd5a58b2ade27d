"""Runs a captured input again, under its own policy or another. Nothing is recorded."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from sieveline.audit.differences import Difference, differences_between
from sieveline.audit.log import format_1
from sieveline.audit.log.chain import sha256
from sieveline.audit.log.entry import Document, Entry, decode_run, parse_json, reading
from sieveline.audit.log.integrity import Removals, intact_capture, is_altered
from sieveline.audit.log.local import LocalStore
from sieveline.audit.queries.answers import intact_policy
from sieveline.audit.rerun import digests_data_only, rerun
from sieveline.engine import listeners
from sieveline.engine.placeholders import bind
from sieveline.engine.run import Receipt, Run
from sieveline.engine.secret import KEY_VARIABLE
from sieveline.errors import AuditError, InputError, PolicyError
from sieveline.policy.policy import Policy


class Replay(NamedTuple):
    run: Run
    outcome: Literal["same", "different", "refused", "not_captured"]
    notes: list[str]  # why it was refused, or what may explain a difference
    differences: list[Difference]
    again: Run | None = None
    digest: str | None = None  # of what the replay delivered


def replay(
    store: LocalStore,
    entry: Entry,
    policy: Policy | None = None,
    arguments: Mapping[str, Any] | None = None,
    bindings: Mapping[str, Any] | None = None,
) -> Replay:
    """`arguments` and `bindings` add to the run's own, for a `policy` that needs others.

    Without a `policy`, `arguments` only stand in for those that were not captured.
    """
    if listeners.publisher is not None:
        raise AuditError("a replay would be recorded as a live run; close instrument() first")
    document = entry.document()
    run, _ = decode_run(entry, document)
    with reading(entry):
        if document["captured"] != "all":
            return Replay(run, "not_captured", ["its input was not captured"], [])
        if store.capture(entry) is None and Removals(store).took_capture(entry, document):
            return Replay(run, "not_captured", ["its captured input was pruned or erased"], [])
    description, capture = _evidence(store, entry, document)
    run = run._replace(policy=run.policy._replace(description=description))
    own, added = capture["arguments"], arguments or {}
    given = {**own, **added} if policy else {**added, **own}
    try:
        if any(step.stage == "page" for step in run.steps):
            raise PolicyError("it is a later page of another run; replay that one")
        call, notes = rerun(run, capture, given, policy)
        with bind(**{**run.bindings, **(bindings or {})}):
            again, failure = _recorded(call)
        if again.error == PolicyError.__name__ != run.error:
            raise PolicyError("the policy needs an arg or bound value that the run did not record")
        differences = differences_between(run, again)
    except PolicyError as error:
        return Replay(run, "refused", [str(error)], [])
    delivered = again.payloads and again.payloads.delivered
    digest = _content_digest(store, entry, delivered) if delivered else None
    if again.error != run.error:
        notes.append(f"it raised {again.error or 'nothing'} now, and {run.error or 'nothing'} then")
        notes += [failure] if failure else []
    has_same_digest = digest == document["digests"]["delivered"]
    if not has_same_digest and digests_data_only(run, capture):
        notes.append("release 0.1 wrote its notice otherwise, so only fates were compared")
        has_same_digest = again.error == run.error
    is_same = not differences and has_same_digest
    return Replay(run, "same" if is_same else "different", notes, differences, again, digest)


def _evidence(store: LocalStore, entry: Entry, document: Document) -> tuple[Any, Any]:
    """The run's policy and captured input, each checked against the chain."""
    if _content_digest(store, entry, b"") is None:
        raise AuditError(f"nothing can be replayed: {KEY_VARIABLE} is not set to the log's key")
    with reading(entry):
        policy = intact_policy(store, document["policy"]["sha256"])
        capture = intact_capture(store, entry, document)
    if not policy or not capture or is_altered(entry, store.keyring):
        raise AuditError(
            f"entry {entry.seq}, its policy or its captured input was altered; "
            "run `sieveline audit verify`"
        )
    return policy, parse_json(capture)


def _content_digest(store: LocalStore, entry: Entry, content: bytes) -> str | None:
    """As the entry's writer would have made it. None without that writer's key."""
    if entry.key is None and format_1.is_checkable(entry.log, store.keyring):
        return format_1.content_digest(entry.log, content, store.keyring)
    key = store.keyring.key_of(entry.key)
    return key.content_digest(sha256(content)) if key else None


class _RunCollector:
    """Stands in for both the publisher and a trace, so that the run goes nowhere else."""

    id_field = None
    audits = True

    def __init__(self) -> None:
        self.runs: list[Run] = []

    @property
    def publisher(self) -> "_RunCollector":
        return self

    def publish(self, run: Run) -> Receipt:
        self.runs.append(run)
        return Receipt("", "", ())

    def collect(self, run: Run, receipt: Receipt | None) -> None:
        pass


def _recorded(call: Callable[[], object]) -> tuple[Run, str | None]:
    """The run, and what was wrong with its input if it failed."""
    listener = _RunCollector()
    outer = listeners.scope.set(listeners.Scope((listener,)))
    try:
        call()
    except InputError as error:
        return listener.runs[-1], str(error)
    finally:
        listeners.scope.reset(outer)
    return listener.runs[-1], None
