"""`sieveline demo`."""

import json
import shlex
import textwrap
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated

import typer

from sieveline.audit.store import Query
from sieveline.cli.audit.options import opened
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import AuditOption, audit_location, say
from sieveline.engine.placeholders import bind
from sieveline.engine.run import Fate, Run
from sieveline.observe.instrumentation import instrument
from sieveline.observe.tracing import trace
from sieveline.policy.policy import Policy

TOOL = "search_docs"
QUERY = "database connection timeout"


def demo(
    audit: AuditOption = None,
    report: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to write the demo's report.")
    ] = Path("sieveline-report.html"),
) -> None:
    """Shape a bundled search result, show where each record went, and write a report."""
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
    for record in shaped.value["results"]:
        say(f"  {record['id']:<12} {record['title']}")
    say(textwrap.indent(textwrap.fill(f"_notice: {shaped.value['_notice']}", 78), "  "))
    _write_report(log, run, report)
    option = "" if log == audit_location(None) else f" --audit {shlex.quote(log)}"
    say(f"\nThe report: {report.expanduser().absolute()}")
    say(f"Now try:    sieveline audit why {run.id_at(run.hits[0].position)}{option}")


def _write_report(log: str, run: Run, path: Path) -> None:
    from sieveline.audit.export.output import private_file
    from sieveline.audit.report.findings import gather
    from sieveline.audit.report.page import render

    with opened(log) as store, progress("Verifying") as advance, private_file(path) as file:
        file.write(render(gather(store, Query(run_prefix=run.id), advance=advance)))


def _in_words(run: Run, position: int, fate: Fate) -> str:
    if fate.fate == "delivered":
        return ", ".join(["delivered", *fate.changes])
    details = [f"rule {hit.rule} in {hit.field}" for hit in run.hits if hit.position == position]
    if fate.duplicate_of is not None:
        details.append(f"of {run.id_at(fate.duplicate_of)}")
    return f"dropped by {fate.stage}: {fate.reason}" + "".join(f" ({text})" for text in details)
