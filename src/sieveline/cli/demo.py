"""`sieveline demo`."""

import json
import secrets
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
from sieveline.tokens.counting import count

TOOL = "search_docs"
QUERY = "database connection timeout"
TEXT_BUDGET = 320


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
    """Try sieveline on a bundled test log and search result.

    It shows what is left of the log and where each record went, and writes an audit report.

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
    session = f"demo-{secrets.token_hex(4)}"
    test_log = (example / "tests.log").read_text()
    with (
        instrument(audit=log, log_level="error", log_to_stderr=True),
        bind(tenant="demo", session=session),
    ):
        _show_text(test_log)
        with trace() as recorded:
            shaped = policy.shape(result, TOOL, {"q": QUERY})
    [run] = recorded.runs
    say(f"\n2. Records. {TOOL} returned {result['total']} for {QUERY!r}, under a policy file:\n")
    say(recorded.report())
    say("The totals also count what is sent around the records, such as the notice.")
    say("\nWhere each record went:")
    for record in record_fates(run):
        say(f"  {record['id']:<12} {record['fate']:<10} {explanation(record, True)}".rstrip())
    say("\nWhat the model gets:")
    for record in shaped.value["results"]:
        say(f"  {record['id']:<12} {record['title']}")
    say(textwrap.indent(textwrap.fill(f"_notice: {shaped.value['_notice']}", 78), "  "))
    write_report(log, Query(session=session), str(report))
    command = [*_program(), "audit", "why", str(run.id_at(run.hits[0].position))]
    if log != audit_location(None):
        command += ["--audit", log]
    say(f"\nThe report: {report}")
    say(f"Now try:    {shlex.join(command)}")


def _program() -> list[str]:
    if shutil.which("sieveline"):
        return ["sieveline"]
    return [sys.executable, "-m", "sieveline"]  # `make demo` leaves its environment off the PATH


def _show_text(test_log: str) -> None:
    shaped = Policy.default(TEXT_BUDGET).shape(test_log, "run_tests")
    before, after = count(test_log), sum(map(count, shaped.blocks))
    say(f"1. Text. run_tests returned {before:,} tokens. The default policy sends {after}:\n")
    say(textwrap.indent(shaped.value.rstrip(), "  "))
    say(textwrap.indent(textwrap.fill(str(shaped.notice), 78), "  "))
