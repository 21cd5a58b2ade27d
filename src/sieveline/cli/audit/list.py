"""`sieveline audit list`."""

from collections.abc import Iterator
from itertools import islice

import click

from sieveline.audit.log.store import Query
from sieveline.audit.queries.answers import Answer, summary
from sieveline.audit.queries.gaps import pruned_period
from sieveline.cli.audit import display, options
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import audit_option, say
from sieveline.wording import count

_TABLE_ROWS = 50
_HEADINGS = ("time (UTC)", "run", "tool", "tenant", "user", "policy", "records", "tokens", "notes")


@click.command("list")
@audit_option
@options.filters
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="The latest N. Default: 50, or all with --json.",
)
@options.json_flag
def list_(audit: str | None, query: Query, limit: int | None, as_json: bool) -> None:
    """List runs, oldest first.

    \b
    Examples:
      sieveline audit list --since 24h --tool search
      sieveline audit list --hits --user ann
      sieveline audit list --since 2026-03-31 --until 2026-03-31 --json
    """
    altered: list[Answer] = []

    def summaries() -> Iterator[Answer]:
        for entry in entries:
            run = summary(entry, store.keyring)
            advance()
            if run["altered"]:
                altered.append(run)
            yield run

    if not limit and not as_json:
        limit = _TABLE_ROWS
    with (
        options.opened(audit) as store,
        display.distrusting(altered),
        progress("Listing", streams=True) as advance,
    ):
        entries = store.find(query, newest_first=limit is not None)
        runs = [*islice(summaries(), limit)][::-1] if limit else summaries()
        if as_json:
            display.json_array(runs)
        elif not runs:
            say(f"No run matches. {pruned_period(store, query) or ''}".strip())
        else:
            display.table(_HEADINGS, map(_row, runs))
            if next(entries, None):
                say(f"These are the latest {limit:,}. For earlier runs, use --limit or --until.")


def _row(run: Answer) -> tuple[object, ...]:
    return (
        *display.time_and_run(run),
        run["tool"],
        run["tenant"],
        run["user"],
        run["fingerprint"],
        f"{run['records_in']:,} > {run['records_out']:,}",
        f"{run['tokens_before']:,} > {run['tokens_after']:,}",
        ", ".join(_notes(run)),
    )


def _notes(run: Answer) -> Iterator[str]:
    if run["quarantine_hits"]:
        yield count(run["quarantine_hits"], "quarantine hit")
    if run["allowed_hits"]:
        yield count(run["allowed_hits"], "excepted hit")
    if run["tool_error"]:
        yield "tool error"
    if run["shadow_of"]:
        yield f"shadow of {run['shadow_of'][: display.SHORT_ID]}"
    if run["erased"]:
        yield "person erased"
    if run["error"]:
        yield f"raised {run['error']}"
    if not run["enforced"]:
        yield "only observed"
