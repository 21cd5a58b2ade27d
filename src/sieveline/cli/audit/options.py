"""The options that choose runs, shared by the audit commands."""

from contextlib import closing
from typing import Annotated

import typer

from sieveline.audit.local import LocalStore
from sieveline.audit.store import Query, Store, is_url, open_store
from sieveline.audit.times import parse_time
from sieveline.cli.common import audit_location
from sieveline.errors import InputError

TIME_HELP = "an ISO date or time (UTC unless it has an offset), or an age such as 12h or 7d"

SinceOption = Annotated[
    str | None, typer.Option("--since", metavar="TIME", help=f"Runs from then on: {TIME_HELP}.")
]
UntilOption = Annotated[
    str | None,
    typer.Option("--until", metavar="TIME", help="Runs before then. A date includes its day."),
]
ToolOption = Annotated[
    str | None, typer.Option("--tool", metavar="NAME", help="Runs of this tool.")
]
TenantOption = Annotated[
    str | None, typer.Option("--tenant", metavar="NAME", help="Runs bound to this tenant.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def query_from(since: str | None, until: str | None, tool: str | None, tenant: str | None) -> Query:
    start = None if since is None else parse_time(since)
    end = None if until is None else parse_time(until, end_of_day=True)
    if start is not None and end is not None and start > end:
        raise InputError(f"--since {since} is later than --until {until}")
    return Query(start, end, tool, tenant)


def opened(audit: str | None) -> closing[Store]:
    """The store that `--audit` names, for a `with` block."""
    return closing(open_store(audit_location(audit)))


def opened_file(audit: str | None, command: str) -> closing[LocalStore]:
    """The same, for a command that cannot work on a cluster."""
    location = audit_location(audit)
    if is_url(location):
        raise InputError(f"{command} works on a local log, not on a cluster; give --audit a path")
    return closing(LocalStore(location))
