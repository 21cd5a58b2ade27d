"""`sieveline audit report`."""

import sys
from typing import Annotated

import typer

from sieveline.audit.chain import Checkpoint
from sieveline.cli.audit.options import (
    SinceOption,
    TenantOption,
    ToolOption,
    UntilOption,
    opened,
    query_from,
)
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import AuditOption, say
from sieveline.errors import InputError


def report(
    audit: AuditOption = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The page to write, or -.")
    ] = "audit-report.html",
    checkpoint: Annotated[
        list[str] | None,
        typer.Option(metavar="C", help="An earlier checkpoint that the log must hold. May repeat."),
    ] = None,
    detail: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many runs to embed with their records.")
    ] = 2000,
    since: SinceOption = None,
    until: UntilOption = None,
    tool: ToolOption = None,
    tenant: TenantOption = None,
) -> None:
    """Verify the log, and write one self-contained HTML page about its runs.

    If the chain is broken or cannot be checked, the page says so and the exit status is 1.
    """
    from sieveline.audit.export.output import private_file
    from sieveline.audit.report.findings import gather
    from sieveline.audit.report.page import render

    query = query_from(since, until, tool, tenant)
    if any(not text.strip() for text in checkpoint or ()):
        raise InputError("--checkpoint is empty; give what `sieveline audit checkpoint` printed")
    words = " ".join(checkpoint or ()).replace("\ufeff", "").split()
    checkpoints = list(map(Checkpoint.parse, words))
    with opened(audit) as store, progress("Reporting") as advance:
        findings = gather(store, query, checkpoints, detail, advance)
    if output == "-":
        sys.stdout.buffer.write(render(findings))
        sys.stdout.buffer.flush()
    else:
        with private_file(output) as file:
            file.write(render(findings))
        embedded = f"{len(findings.embedded):,} of {findings.totals.all.runs:,} runs"
        say(f"Wrote {output}, with the records of {embedded}.", error=True)
    if findings.status in ("broken", "unverified"):
        say(f"The chain is {findings.status}; the page says why.", error=True)
        raise typer.Exit(1)
