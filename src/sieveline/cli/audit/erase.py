"""`sieveline audit erase`."""

import sys
from contextlib import closing
from dataclasses import asdict, dataclass, field

import click

from sieveline.audit.log import erase as erasure
from sieveline.audit.log.acts import Author
from sieveline.audit.log.local import SHIP_CURSOR, LocalStore
from sieveline.audit.log.store import is_url
from sieveline.cli.audit import options
from sieveline.cli.common import audit_location, audit_option, say, write_json
from sieveline.errors import AuditError, InputError
from sieveline.tokens.json_text import to_json
from sieveline.wording import count

_ROWS = {
    "entries": ("entry", "entries"),
    "personal": ("other person's run", "other people's runs"),
    "captures": ("capture", "captures"),
    "policies": ("policy", "policies"),
}


@dataclass
class _ErasureReport:
    runs: int = 0
    captures: int = 0
    checkpoint: str | None = None
    clusters: dict[str, int] = field(default_factory=dict)  # the further runs erased in each
    other_mentions: dict[str, int] = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)


@click.command
@click.option("--user", required=True, metavar="NAME", help="The person, as `bind` named them.")
@options.author(needs_reason=True)
@audit_option
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@options.json_flag
def erase(user: str, author: Author, audit: str | None, dry_run: bool, as_json: bool) -> None:
    """Remove one person's identifiers and captures.

    Their runs stay, with no name, and the log still verifies. It reaches each cluster that the
    log ships to, and also takes a cluster's URL. Exits with 2 if some copy was not reached.

    \b
    Examples:
      sieveline audit erase --user ann@example.com --reason "request 2026-114"
      sieveline audit erase --user 4711 --reason "account closed" --dry-run
    """
    if not user.strip():
        raise InputError("--user is empty; name the person to erase")
    outcome, location = _ErasureReport(), audit_location(audit)
    if is_url(location):
        from sieveline.audit.fleet.erasure import erase_in_index

        outcome.runs = erase_in_index(location, user, author, dry_run=dry_run)
    else:
        with options.opened_file(audit, "erase") as store:
            _erase_file(store, user, author, dry_run, outcome)
    if as_json:
        write_json(to_json(asdict(outcome)))
    else:
        _print(outcome, dry_run)
    for text in outcome.unfinished:
        say(f"Not finished: {text}", error=True)
    if outcome.unfinished:
        sys.exit(2)


def _erase_file(
    store: LocalStore, user: str, author: Author, dry_run: bool, outcome: _ErasureReport
) -> None:
    erased = erasure.erase(store, user, author, dry_run=dry_run)
    outcome.runs, outcome.captures, outcome.checkpoint = erased[:3]
    if not erased.is_finished:
        outcome.unfinished.append("a reader keeps old pages in the -wal file. Erase again later.")
    for path in erasure.kept_files(store):
        outcome.unfinished.append(f"{path} is left from an earlier log. Restore it or delete it.")
    if not dry_run:
        outcome.other_mentions = erasure.other_mentions(store, user)
    cursors = [name for name in store.cursors() if name.startswith(SHIP_CURSOR)]
    for url in (name.removeprefix(SHIP_CURSOR) for name in cursors):
        try:
            outcome.clusters[url] = _erase_copy(store, url, user, author, dry_run)
        except AuditError as error:
            outcome.unfinished.append(f"{error}. Erase again when {url} can be reached.")


def _erase_copy(store: LocalStore, url: str, user: str, author: Author, dry_run: bool) -> int:
    """Shipping erases this log's runs. What is left is other hosts', or was pruned here."""
    from sieveline.audit.fleet.erasure import erase_in_index
    from sieveline.audit.fleet.shipper import Shipper

    if not dry_run:
        with closing(Shipper(store.path, url, lambda text: say(text, error=True))) as shipper:
            shipper.ship()
    return erase_in_index(url, user, author, dry_run=dry_run)


def _print(outcome: _ErasureReport, dry_run: bool) -> None:
    verb = "Would erase" if dry_run else "Erased"
    runs, captures = count(outcome.runs, "run"), count(outcome.captures, "capture")
    say(f"{verb} the user from {runs}, with {captures}.")
    if outcome.checkpoint:
        say(f"The erasure is recorded at {outcome.checkpoint}")
    for url, number in outcome.clusters.items():
        runs = count(number, "run") if dry_run else f"those and {count(number, 'more run')}"
        say(f"{verb} the user from {runs} in {url}.")
    if outcome.other_mentions:
        places = ", ".join(count(n, *_ROWS[table]) for table, n in outcome.other_mentions.items())
        say(f"The same text remains where it is not that user's identity: {places}.")
