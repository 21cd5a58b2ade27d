"""The options that the audit commands share, and what is made of them."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import Any

import click

from sieveline.audit.locations import open_store
from sieveline.audit.log.acts import Author
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.keys import read_public_keys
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
public_keys = click.option(
    "--public-key",
    "public_keys",
    multiple=True,
    type=Path,
    metavar="FILE",
    callback=lambda _context, _option, paths: read_public_keys(paths),
    help="What `sieveline audit key` printed, to trust in place of your own key. May repeat.",
)
_FILTERS: dict[str, dict[str, Any]] = {
    "since": {"metavar": "TIME", "help": f"Runs from then on: {TIME_HELP}."},
    "until": {"metavar": "TIME", "help": "Runs before then. A date includes its day."},
    "tool": {"metavar": "NAME", "help": "Runs of this tool."},
    "tenant": {"metavar": "NAME", "help": "Runs bound to this tenant."},
    "user": {"metavar": "NAME", "help": "Runs for this user."},
    "session": {"metavar": "ID", "help": "Runs in this session."},
    "agent": {"metavar": "NAME", "help": "Runs of this agent."},
    "hits": {"is_flag": True, "help": "Runs with a quarantine hit."},
    "tool_error": {"is_flag": True, "help": "Runs whose tool reported an error."},
    "shadow": {"is_flag": True, "help": "Runs of a shadow policy, which the model never saw."},
}

Command = Callable[..., None]


def filters(command: Command) -> Command:
    """Adds the options that choose runs. The command gets them as one `query`."""

    @wraps(command)
    def with_query(**given: Any) -> None:
        chosen = {name: given.pop(name) for name in _FILTERS}
        command(query=_query_from(**chosen), **given)

    for name, settings in reversed(_FILTERS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(with_query)
    return with_query


def with_shadows(query: Query) -> Query:
    """For a command that leaves no run out unless it is told to."""
    return query._replace(shadow=query.shadow or None)


def author(*, needs_reason: bool) -> Callable[[Command], Command]:
    """Adds --reason and --by. The command gets them as one `author`."""

    def decorate(command: Command) -> Command:
        @click.option(
            "--reason", required=needs_reason, metavar="TEXT", help="Why, for the record."
        )
        @click.option("--by", metavar="NAME", help="Who does this. The default is your login name.")
        @wraps(command)
        def with_author(reason: str | None, by: str | None, **others: Any) -> None:
            if needs_reason and not (reason or "").strip():
                raise InputError("--reason is empty; say why, such as the request's number")
            command(author=Author(by, reason), **others)

        return with_author

    return decorate


def _query_from(since: str | None, until: str | None, **others: Any) -> Query:
    start = None if since is None else parse_time(since)
    end = None if until is None else parse_time(until, end_of_day=True)
    if start is not None and end is not None and start > end:
        raise InputError(f"--since {since} is later than --until {until}")
    return Query(start, end, **others)


def checkpoints_from(given: Sequence[str]) -> list[Checkpoint]:
    found: list[Checkpoint] = []
    for value in given:
        text = value
        if os.path.exists(value):  # a fleet's checkpoints are too many for one argument
            text = Path(value).read_text("utf-8", "replace")
        words = text.replace("\ufeff", "").split()
        if not words:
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
