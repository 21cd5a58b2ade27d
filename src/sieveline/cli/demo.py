"""`sieveline demo`."""

import json
from importlib.resources import as_file, files

from sieveline.cli.common import AuditOption, audit_location, say
from sieveline.engine.placeholders import bind
from sieveline.engine.run import Fate, Run
from sieveline.observe.instrumentation import instrument
from sieveline.observe.tracing import trace
from sieveline.policy.policy import Policy

TOOL = "search_docs"
QUERY = "database connection timeout"


def demo(audit: AuditOption = None) -> None:
    """Shape a bundled search result, and show where each record went."""
    example = files("sieveline.cli") / "example"
    with as_file(example / "policy.toml") as path:
        policy = Policy.load(path)
    result = json.loads((example / "result.json").read_bytes())
    log = audit_location(audit)
    say(f"The tool {TOOL} returned {result['total']} records for {QUERY!r}.\n")
    with instrument(audit=log, log_level="error"), bind(tenant="demo"), trace() as recorded:
        shaped = policy.shape(result, TOOL, {"q": QUERY})
    [run] = recorded.runs
    say(recorded.report())
    say("\nWhere each record went:")
    for position, fate in run.fates().items():
        say(f"  {run.id_at(position):<12} {_in_words(run, position, fate)}")
    say("\nWhat the model gets:")
    say(json.dumps(shaped.value, indent=2, ensure_ascii=False))


def _in_words(run: Run, position: int, fate: Fate) -> str:
    if fate.fate == "delivered":
        return ", ".join(["delivered", *fate.changes])
    details = [f"rule {hit.rule} in {hit.field}" for hit in run.hits if hit.position == position]
    if fate.duplicate_of is not None:
        details.append(f"of {run.id_at(fate.duplicate_of)}")
    return f"dropped by {fate.stage}: {fate.reason}" + "".join(f" ({text})" for text in details)
