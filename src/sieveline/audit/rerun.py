"""Makes a captured call again, as its own policy or another would take it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sieveline.audit.rebuild import rebuild
from sieveline.engine import runner
from sieveline.engine.pipeline import Pipeline
from sieveline.engine.run import Run
from sieveline.errors import PolicyError
from sieveline.policy.file import DEFAULT_PAGE_TOOL, UNMATCHED_ACTIONS, Settings
from sieveline.policy.policy import Policy
from sieveline.results.forms import FORMS
from sieveline.results.mcp import McpResult
from sieveline.results.message import ToolMessage
from sieveline.results.python import PythonValue
from sieveline.shaping.never_emptied import NeverEmptied
from sieveline.shaping.rule import ANYWHERE, Call, Rule
from sieveline.shaping.shape import Request
from sieveline.tokens.counting import Tokenizer, scoped
from sieveline.tokens.names import tokenizer_named

Capture = Mapping[str, Any]


def rerun(
    run: Run, capture: Capture, arguments: Mapping[str, Any], other: Policy | None
) -> tuple[Callable[[], object], list[str]]:
    """The call to make, and notes on what may explain a difference."""
    request = _request(run, capture, arguments)
    handle = capture.get("source", {}).get("handle")
    if other:
        return partial(other.apply, request, handle), _notes_on(other, run, arguments)
    parts, changed = rebuild(run.policy.description)
    notes = [f"the built-in rules of {name} have changed since this run" for name in changed]
    if run.tokenizer.startswith("custom:"):
        raise PolicyError(f"it counted with {run.tokenizer}, which the log does not hold")
    tokenizer = tokenizer_named(run.tokenizer)
    pipeline = Pipeline(parts, run.policy.name, run.id_field)
    if not _is_whole_result(run, capture):
        return partial(_run_pipeline, pipeline, tokenizer, run, request), notes
    mode = "enforce" if run.enforced else "observe"
    settings = Settings(run.policy.name, tokenizer, mode, "", (), _rule(run, capture, pipeline))
    return partial(Policy(settings).apply, request, handle), notes


def digests_data_only(run: Run, capture: Capture) -> bool:
    """Whether release 0.1 shaped it as a whole result, with digests that leave out some of it."""
    return _is_whole_result(run, capture) and "form" not in capture.get("source", {})


def envelope_of(run: Run) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Where the run's records lay, and which other lists it kept."""
    if "unmatched" in run.policy.description:
        return ANYWHERE, ()
    steps = (step.details for step in run.steps if step.stage == "envelope")
    facts = {**next(steps, {}), **run.policy.description}
    paths = facts.get("records") or ()
    return (paths,) if isinstance(paths, str) else tuple(paths), tuple(facts.get("keep", ()))


def _is_whole_result(run: Run, capture: Capture) -> bool:
    return "source" in capture or "tokenizer" in run.policy.description or any(envelope_of(run))


def _request(run: Run, capture: Capture, arguments: Mapping[str, Any]) -> Request:
    source, call = capture.get("source", {}), Call(run.tool, arguments)
    if "form" in source:
        return Request(FORMS[source["form"]], capture["received"], call, source["is_error"])
    # Format 1 shows an error by its step, and holds a framework's message as an MCP result.
    is_error = any(step.stage == "error_cap" for step in run.steps)
    if not source:
        return Request(PythonValue, capture["received"], call, is_error)
    if not source["joined"]:
        return Request(McpResult, source["result"], call, is_error)
    texts = [block["text"] for block in source["result"]["content"]]
    return Request(ToolMessage, {"texts": texts, "labels": []}, call, is_error)


def _rule(run: Run, capture: Capture, pipeline: Pipeline) -> Rule:
    description = run.policy.description
    records, keep = envelope_of(run)
    page_tool = capture.get("source", {}).get("page_tool", DEFAULT_PAGE_TOOL)
    unmatched = description.get("unmatched")
    if unmatched == "screen" and digests_data_only(run, capture):
        pipeline = Pipeline(Rule(pipeline, run.policy).guards)  # it replaced, and never dropped
    return Rule(
        pipeline,
        run.policy,
        records=records,
        keep=keep,
        page_tool=page_tool if description.get("paging") else None,
        as_table=description.get("table", False),
        action=UNMATCHED_ACTIONS.get(str(unmatched), "shape"),
    )


def _run_pipeline(pipeline: Pipeline, tokenizer: Tokenizer, run: Run, request: Request) -> object:
    was_cut = any(change.kind == "trimmed" for step in run.steps for change in step.changes)
    with scoped(tokenizer=tokenizer):
        target = NeverEmptied(pipeline) if was_cut and run.tool else pipeline
        return runner.run(target, request.received, request.call.arguments, run.tool)


def _notes_on(policy: Policy, run: Run, arguments: Mapping[str, Any]) -> list[str]:
    if run.tool is None and len(policy.rules) > 1:
        raise PolicyError("the run names no tool, and the policy has several rules")
    rule = policy.rule_for(run.tool)
    if rule is None:
        return [f"no rule matches the tool, so the whole result gets {policy.unmatched!r}"]
    missing = sorted(set(rule.pipeline.argument_names) - set(arguments))
    return [f"the argument {name} was not captured" for name in missing]
