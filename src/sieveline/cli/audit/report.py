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
from sieveline.cli.common import audit_option, say

if TYPE_CHECKING:
    from sieveline.audit.report.findings import Findings

_DETAIL = 2000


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
@options.checkpoints
@click.option(
    "--detail",
    default=_DETAIL,
    show_default=True,
    type=click.IntRange(0),
    metavar="N",
    help="How many runs to embed with their records.",
)
@options.filters
def report(
    audit: str | None,
    output: str,
    checkpoint: Sequence[str],
    detail: int,
    query: Query,
) -> None:
    """Verify the log, and write an HTML page about it.

    If the chain is broken or cannot be checked, the page says so and the exit status is 1.

    \b
    Examples:
      sieveline audit report --since 7d -o week.html
      sieveline audit report --checkpoint checkpoint.txt
    """
    findings = write_report(audit, query, output, options.checkpoints_from(checkpoint), detail)
    if output != "-":
        embedded = f"{len(findings.embedded):,} of {findings.totals.all.runs:,} runs"
        say(f"Wrote {output}, with the records of {embedded}.", error=True)
    if findings.status in ("broken", "unverified"):
        say(f"The chain is {findings.status}; the page says why.", error=True)
        sys.exit(1)


def write_report(
    audit: str | None,
    query: Query,
    output: str,
    checkpoints: Sequence[Checkpoint] = (),
    detail: int = _DETAIL,
) -> "Findings":
    from sieveline.audit.export.output import private_file
    from sieveline.audit.report.findings import gather
    from sieveline.audit.report.page import render

    # The file comes first, so that a bad path is not found after all the work.
    destination = nullcontext(sys.stdout.buffer) if output == "-" else private_file(output)
    with destination as file:
        with options.opened(audit) as store, progress("Reporting") as advance:
            findings = gather(store, query, detail, checkpoints, advance)
        file.write(render(findings))
        file.flush()
    return findings
