"""`sieveline audit report`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.store import Query
from sieveline.cli.audit import options
from sieveline.cli.audit.progress import progress
from sieveline.cli.audit.verify import EXIT_STATUS
from sieveline.cli.common import audit_option, say

if TYPE_CHECKING:
    from sieveline.audit.report.findings import Findings

_DETAIL = 2000
_PROBLEMS = {"altered": "The log was altered", "unchecked": "The log could not be checked"}


@click.command
@audit_option
@click.option(
    "--output",
    "-o",
    default="audit-report.html",
    show_default=True,
    metavar="FILE",
    help="The page to write, or -.",
)
@options.public_keys
@options.checkpoints
@click.option(
    "--detail",
    default=_DETAIL,
    show_default=True,
    type=click.IntRange(0),
    metavar="N",
    help="How many runs have their hits and records in the page.",
)
@options.filters
def report(
    audit: str | None,
    output: str,
    public_keys: frozenset[str],
    checkpoint: Sequence[str],
    detail: int,
    query: Query,
) -> None:
    """Verify the log, and write an HTML page about it.

    If the log was altered or cannot be checked, the page says so. The exit status is then 1 or 2,
    as for `verify`.

    \b
    Examples:
      sieveline audit report --since 7d -o week.html
      sieveline audit report --checkpoint checkpoint.txt
    """
    checkpoints = options.checkpoints_from(checkpoint)
    findings = write_report(audit, query, output, checkpoints, detail, public_keys)
    if output != "-":
        detailed = f"{len(findings.details.runs):,} of {findings.table.runs:,} runs"
        say(f"Wrote {output}, with the records of {detailed}.", error=True)
    if findings.status in _PROBLEMS:
        say(f"{_PROBLEMS[findings.status]}; the page says why.", error=True)
        sys.exit(EXIT_STATUS[findings.status])


def write_report(
    audit: str | None,
    query: Query,
    output: str,
    checkpoints: Sequence[Checkpoint] = (),
    detail: int = _DETAIL,
    public_keys: frozenset[str] = frozenset(),
) -> "Findings":
    from sieveline.audit.export.output import private_file
    from sieveline.audit.report.findings import gather
    from sieveline.audit.report.page import render

    # The file comes first, so that a bad path is not found after all the work.
    destination = nullcontext(sys.stdout.buffer) if output == "-" else private_file(output)
    with destination as file:
        with options.opened(audit) as store, progress("Reporting") as advance:
            findings = gather(store, query, detail, checkpoints, advance, public_keys)
        file.write(render(findings))
        file.flush()
    return findings
