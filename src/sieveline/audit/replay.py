"""Runs a captured input again, under its own policy or another. Nothing is recorded."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

from sieveline.audit.log.chain import content_digest, key_fault
from sieveline.audit.log.entry import Document, Entry, decode_run, parse_json, reading
from sieveline.audit.log.local import LocalStore
from sieveline.audit.queries.answers import intact_policy, is_altered
from sieveline.audit.rebuild import rebuild
from sieveline.engine import listeners, runner
from sieveline.engine.ids import audit_key
from sieveline.engine.pipeline import Pipeline
from sieveline.engine.placeholders import bind
from sieveline.engine.run import OVER_BUDGET, Fate, Receipt, Run
from sieveline.errors import AuditError, InputError, PolicyError
from sieveline.policy.file import parse_policy
from sieveline.policy.policy import Policy
from sieveline.policy.rule import Rule
from sieveline.tokens.counting import scoped
from sieveline.tokens.names import tokenizer_named


class Difference(NamedTuple):
    position: int
    id: Any
    was: Fate
    now: Fate


class Replay(NamedTuple):
    run: Run
    outcome: Literal["same", "different", "refused", "not_captured"]
    notes: list[str]  # why it was refused, or what may explain a difference
    differences: list[Difference]
    again: Run | None = None
    digest: str | None = None  # of what the replay delivered


class _Source(NamedTuple):
    shape: Callable[..., object]


def replay(
    store: LocalStore,
    entry: Entry,
    policy: Policy | None = None,
    arguments: Mapping[str, Any] | None = None,
    bindings: Mapping[str, Any] | None = None,
    shape_source: Callable[..., object] | None = None,
) -> Replay:
    """`arguments` and `bindings` add to the run's own, for a `policy` that needs others.

    Without a `policy`, `arguments` only stand in for those that were not captured.
    `shape_source` reads a result that came through the proxy or an adapter.
    """
    if listeners.publisher is not None:
        raise AuditError("a replay would be recorded as a live run; close instrument() first")
    document = entry.document()
    run, _ = decode_run(entry, document)
    with reading(entry):
        if document["digests"]["capture"] is None:
            return Replay(run, "not_captured", ["its input was not captured"], [])
    description, capture = _evidence(store, entry, document)
    run = run._replace(policy=run.policy._replace(description=description))
    own, added = capture["arguments"], arguments or {}
    given = {**own, **added} if policy else {**added, **own}
    try:
        if any(step.stage == "page" for step in run.steps):
            raise PolicyError("it is a later page of another run; replay that one")
        call, notes = _other(run, policy, given) if policy else _own(run)
        with bind(**{**run.bindings, **(bindings or {})}):
            received = capture["received"]
            if shape_source and "source" in capture:
                received = _Source(partial(shape_source, capture["source"]))
            again, failure = _recorded(partial(call, received, given))
        if again.error == PolicyError.__name__ != run.error:
            raise PolicyError("the policy needs an arg or bound value that the run did not record")
        differences = _differences(run, again)
    except PolicyError as error:
        return Replay(run, "refused", [str(error)], [])
    delivered = again.payloads and again.payloads.delivered
    digest = content_digest(delivered, audit_key()) if delivered else None
    if again.error != run.error:
        notes.append(f"it raised {again.error or 'nothing'} now, and {run.error or 'nothing'} then")
        notes += [failure] if failure else []
    is_same = not differences and digest == document["digests"]["delivered"]
    return Replay(run, "same" if is_same else "different", notes, differences, again, digest)


def _evidence(store: LocalStore, entry: Entry, document: Document) -> tuple[Any, Any]:
    """The run's policy and captured input, each checked against the chain."""
    if fault := key_fault(entry.log, audit_key()):
        raise AuditError(f"nothing can be replayed: {fault}")
    with reading(entry):
        policy = intact_policy(store, document["policy"]["sha256"])
        capture = store.capture(entry, document)
    if not policy or not capture or is_altered(entry):
        raise AuditError(
            f"entry {entry.seq}, its policy or its captured input was altered; "
            "run `sieveline audit verify`"
        )
    return policy, parse_json(capture)


Call = Callable[[Any, Mapping[str, Any]], object]


def _own(run: Run) -> tuple[Call, list[str]]:
    description = run.policy.description
    if description.get("paging") and any(f.reason == OVER_BUDGET for f in run.fates().values()):
        raise PolicyError("its notice held a random handle for the next page")
    parts, changed = rebuild(description)
    notes = [f"the built-in rules of {name} have changed since this run" for name in changed]
    if run.tokenizer.startswith("custom:"):
        raise PolicyError(f"it counted with {run.tokenizer}, which the log does not hold")
    tokenizer = tokenizer_named(run.tokenizer)
    pipeline = Pipeline(parts, run.policy.name, run.id_field)
    records, keep = _envelope(run)
    if "tokenizer" not in description and records is None:

        def call(received: Any, arguments: Mapping[str, Any]) -> object:
            with scoped(tokenizer=tokenizer):
                return runner.run(pipeline, received, arguments, run.tool)

        return call, notes
    rule = Rule(pipeline, run.policy, records=records, keep=tuple(keep))
    unmatched = description.get("unmatched")
    mode = "enforce" if run.enforced else "observe"
    settings = parse_policy({"mode": mode, "unmatched": unmatched})._replace(tokenizer=tokenizer)
    policy = Policy(
        settings._replace(fallback=rule) if unmatched else settings._replace(rules=(rule,))
    )
    return partial(_shape, policy, run), notes


def _other(run: Run, policy: Policy, arguments: Mapping[str, Any]) -> tuple[Call, list[str]]:
    if run.tool is None and len(policy.rules) > 1:
        raise PolicyError("the run names no tool, and the policy has several rules")
    rule = policy.rule_for(run.tool)
    if rule is None:
        notes = [f"no rule matches the tool, so the whole result gets {policy.unmatched!r}"]
    else:
        missing = sorted(set(rule.pipeline.argument_names) - set(arguments))
        notes = [f"the argument {name} was not captured" for name in missing]
    return partial(_shape, policy, run), notes


def _shape(policy: Policy, run: Run, received: Any, arguments: Mapping[str, Any]) -> object:
    if isinstance(received, _Source):
        return received.shape(policy, run.tool, arguments, _is_error(run))
    return policy.shape(received, run.tool, arguments, is_error=_is_error(run))


def _is_error(run: Run) -> bool:
    return any(step.stage == "error_cap" for step in run.steps)


def _envelope(run: Run) -> tuple[str | None, list[str]]:
    """Where the run's records lay, and which other lists it kept."""
    steps = (step.details for step in run.steps if step.stage == "envelope")
    facts = {**next(steps, {}), **run.policy.description}
    return facts.get("records"), facts.get("keep", [])


def _differences(run: Run, again: Run) -> list[Difference]:
    """By the policies' verdicts, whether or not they were enforced."""
    was, now = run.fates(), again.fates()
    if again.error and not now:
        now = dict.fromkeys(was, Fate("dropped", None, "error"))
    elif "unmatched" in again.policy.description:  # one verdict for the whole result
        now = dict.fromkeys(was, now[0])
    elif "unmatched" in run.policy.description:
        was, run = dict.fromkeys(now, was[0]), again
    elif not _is_error(run) and _envelope(run)[0] != _envelope(again)[0]:
        raise PolicyError("the two policies take their records from different places")
    return [
        Difference(position, _id_at(position, run, again), fate, now[position])
        for position, fate in was.items()
        if position in now and fate != now[position]
    ]


def _id_at(position: int, run: Run, again: Run) -> Any:
    has_own = run.ids or again.records_in != run.records_in
    return (run if has_own else again).id_at(position)


class _Listener:
    """Stands in for both the publisher and a trace, so that the run goes nowhere else."""

    id_field = None
    audits = True

    def __init__(self) -> None:
        self.runs: list[Run] = []

    @property
    def publisher(self) -> "_Listener":
        return self

    def publish(self, run: Run) -> Receipt:
        self.runs.append(run)
        return Receipt("", "", ())

    def collect(self, run: Run, receipt: Receipt | None) -> None:
        pass


def _recorded(call: Callable[[], object]) -> tuple[Run, str | None]:
    """The run, and what was wrong with its input if it failed."""
    listener = _Listener()
    outer = listeners.scope.set(listeners.Scope((listener,)))
    try:
        call()
    except InputError as error:
        return listener.runs[-1], str(error)
    finally:
        listeners.scope.reset(outer)
    return listener.runs[-1], None
