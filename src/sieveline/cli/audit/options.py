"""The options that the audit commands share, and what is made of them."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import Any

import click

from sieveline.audit.locations import open_store
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.store import Query, Store, is_url
from sieveline.audit.times import parse_time
from sieveline.cli.common import audit_location
from sieveline.errors import InputError

TIME_HELP = "an ISO date or time (UTC unless it has an offset), or an age such as 12h or 7d"

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
checkpoints = click.option(
    "--checkpoint",
    multiple=True,
    metavar="C",
    help="An earlier checkpoint that the log must hold, or a file of them. May repeat.",
)
_FILTERS = (
    click.option("--since", metavar="TIME", help=f"Runs from then on: {TIME_HELP}."),
    click.option("--until", metavar="TIME", help="Runs before then. A date includes its day."),
    click.option("--tool", metavar="NAME", help="Runs of this tool."),
    click.option("--tenant", metavar="NAME", help="Runs bound to this tenant."),
)


def filters(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that choose runs. The command gets them as one `query`."""

    @wraps(command)
    def with_query(
        since: str | None, until: str | None, tool: str | None, tenant: str | None, **others: Any
    ) -> None:
        command(query=_query_from(since, until, tool, tenant), **others)

    for option in reversed(_FILTERS):
        option(with_query)
    return with_query


def _query_from(
    since: str | None, until: str | None, tool: str | None, tenant: str | None
) -> Query:
    start = None if since is None else parse_time(since)
    end = None if until is None else parse_time(until, end_of_day=True)
    if start is not None and end is not None and start > end:
        raise InputError(f"--since {since} is later than --until {until}")
    return Query(start, end, tool, tenant)


def checkpoints_from(given: Sequence[str]) -> list[Checkpoint]:
    found: list[Checkpoint] = []
    for value in given:
        # A fleet's checkpoints are too many for one argument.
        text = Path(value).read_text("utf-8", "replace") if os.path.exists(value) else value
        if not (words := text.replace("\ufeff", "").split()):
            raise InputError(
                "--checkpoint is empty; give what `sieveline audit checkpoint` printed"
            )
        found += map(Checkpoint.parse, words)
    return found


def opened(audit: str | None) -> closing[Store]:
    """The store that `--audit` names, for a `with` block."""
    return closing(open_store(_location(audit)))


def opened_file(audit: str | None, command: str) -> closing[LocalStore]:
    """The same, for a command that cannot work on a cluster."""
    location = _location(audit)
    if is_url(location):
        raise InputError(f"{command} works on a local log, not on a cluster; give --audit a path")
    return closing(LocalStore(location))


def _location(audit: str | None) -> str:
    location = audit_location(audit)
    if audit is None and not os.path.exists(location):
        raise InputError(f"there is no log at {location}; name one with --audit or SIEVELINE_AUDIT")
    return location
