"""`sieveline audit match`."""

import sys
from typing import BinaryIO

import click

from sieveline.audit.log.store import Query, Store
from sieveline.audit.queries import gaps, texts
from sieveline.cli.audit import display, options
from sieveline.cli.common import audit_option, say
from sieveline.errors import AuditError

_HEADINGS = ("time (UTC)", "run", "tool", "tenant", "user", "session", "call")


@click.command
@click.argument("file", type=click.File("rb"))
@audit_option
@options.filters
@options.json_flag
def match(file: BinaryIO, audit: str | None, query: Query, as_json: bool) -> None:
    """Name the runs that sent exactly this text.

    FILE, or - for stdin, holds a tool result as the model got it: its text blocks, joined by a
    newline. Exits with 1 if no run sent it, and with 2 if some could not be searched.

    \b
    Examples:
      sieveline audit match shown.txt
      sieveline audit match shown.txt --session 7f3a --json
    """
    with options.opened(audit) as store:
        found, lack = texts.match(store, file.read(), query), _missing_key(store, query)
        pruned = None if found else gaps.pruned_period(store, query)
    if lack and not found:
        raise AuditError(f"no run that can be searched sent this text, but {lack}")
    with display.distrusting(found):
        if as_json:
            display.json_array(found)
        elif found:
            rows = ((*display.time_and_run(run), *map(run.get, _HEADINGS[2:])) for run in found)
            display.table(_HEADINGS, rows)
        if lack:
            say(f"This may not be all: {lack}.", error=True)
    if not found:
        say(f"No matching run sent this text. {pruned or ''}".strip(), error=as_json)
        sys.exit(1)


def _missing_key(store: Store, query: Query) -> str | None:
    if store.is_excerpt and all(map(store.run_key, store.find(query))):
        return None
    return gaps.missing_key(store, query)
