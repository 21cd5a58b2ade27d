"""`sieveline demo`."""

import json
import shlex
import shutil
import sys
import textwrap
from importlib.resources import as_file, files
from pathlib import Path

import click

from sieveline.audit.log.store import Query
from sieveline.audit.queries.answers import record_fates
from sieveline.cli.audit.display import explanation
from sieveline.cli.audit.report import write_report
from sieveline.cli.common import audit_location, audit_option, say
from sieveline.engine.placeholders import bind
from sieveline.errors import InputError
from sieveline.observe.instrumentation import instrument
from sieveline.observe.tracing import trace
from sieveline.policy.policy import Policy

TOOL = "search_docs"
QUERY = "database connection timeout"


@click.command
@audit_option
@click.option(
    "--report",
    default=Path("sieveline-report.html"),
    show_default=True,
    type=Path,
    metavar="FILE",
    help="Where to write the demo's report.",
)
def demo(audit: str | None, report: Path) -> None:
    """Try sieveline on a bundled search result.

    It shows where each record went, and writes an audit report.

    \b
    Example:
      sieveline demo --audit demo.db --report demo.html
    """
    if str(report) == "-":
        raise InputError("--report takes a file, since the demo itself goes to stdout")
    report = report.expanduser().absolute()
    example = files("sieveline.cli") / "example"
    with as_file(example / "policy.toml") as path:
        policy = Policy.load(path)
    result = json.loads((example / "result.json").read_bytes())
    log = audit_location(audit)
    say(f"The tool {TOOL} returned {result['total']} records for {QUERY!r}.\n")
    with (
        instrument(audit=log, log_level="error", log_to_stderr=True),
        bind(tenant="demo"),
        trace() as recorded,
    ):
        shaped = policy.shape(result, TOOL, {"q": QUERY})
    [run] = recorded.runs
    say(recorded.report())
    say("The totals also count what is sent around the records, such as the notice.")
    say("\nWhere each record went:")
    for record in record_fates(run):
        say(f"  {record['id']:<12} {record['fate']:<10} {explanation(record, True)}".rstrip())
    say("\nWhat the model gets:")
    for record in shaped.value["results"]:
        say(f"  {record['id']:<12} {record['title']}")
    say(textwrap.indent(textwrap.fill(f"_notice: {shaped.value['_notice']}", 78), "  "))
    write_report(log, Query(run_prefix=run.id), str(report))
    option = "" if log == audit_location(None) else f" --audit {shlex.quote(log)}"
    # `make demo` leaves its environment off the PATH.
    program = (
        "sieveline" if shutil.which("sieveline") else f"{shlex.quote(sys.executable)} -m sieveline"
    )
    say(f"\nThe report: {report}")
    say(f"Now try:    {program} audit why {run.id_at(run.hits[0].position)}{option}")
