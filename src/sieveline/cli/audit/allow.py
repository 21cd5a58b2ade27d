"""`sieveline audit allow`."""

import click

from sieveline.audit.log.store import Query
from sieveline.audit.queries.answers import Answer, details, one_run
from sieveline.cli.audit import display, options
from sieveline.cli.common import audit_option, say
from sieveline.engine.run import ALLOWED
from sieveline.errors import AuditError
from sieveline.tokens.json_text import to_json


@click.command
@click.argument("run_id", metavar="RUN")
@click.option("--reason", metavar="TEXT", help="Why the passages are harmless.")
@audit_option
@options.filters
def allow(run_id: str, reason: str | None, audit: str | None, query: Query) -> None:
    """Print the line that lets a run's passages through.

    It changes nothing. Read the passages first, and then add the line to the stage in your policy.

    \b
    Examples:
      sieveline audit allow f23d9bfa --reason "our own security guide"
    """
    with options.opened(audit) as store:
        run = details(store, one_run(store, run_id, query))
    with display.distrusting([run]):
        if not run["altered"]:
            _print(run, (reason or "").strip() or f"a false hit in run {run['run_id']}")


def _print(run: Answer, reason: str) -> None:
    hits = [hit for hit in run["hits"] if hit["action"] != ALLOWED]
    if not hits:
        raise AuditError("that run has no hit to allow")
    if not all(hit["digest"] for hit in hits):
        raise AuditError("that run was logged before hits had digests; allow a newer one")
    for stage in dict.fromkeys(hit["stage"] for hit in hits):
        own = [hit for hit in hits if hit["stage"] == stage]
        say(f"Add this to the {display.cell(stage)} stage, beside any that it has:", error=True)
        for hit in own:
            first, last = hit["lines"]
            place = f"{hit['rule']} in {hit['field']}, lines {first}-{last}"
            say(f"  {display.cell(hit['digest'][:8])}  {display.cell(place)}", error=True)
        entries = [
            f"{{ passage = {to_json(digest)}, reason = {to_json(reason)} }}"
            for digest in dict.fromkeys(hit["digest"] for hit in own)
        ]
        say(f"exceptions = [{', '.join(entries)}]")
