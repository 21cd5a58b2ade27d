"""`sieveline audit prune`."""

import sys
from collections.abc import Sequence

import click

from sieveline.audit.log import prune as retention
from sieveline.audit.log.acts import Author
from sieveline.audit.times import parse_time
from sieveline.cli.audit import options
from sieveline.cli.audit.display import cell
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import audit_option, say, write_json
from sieveline.errors import InputError
from sieveline.tokens.json_text import to_json
from sieveline.wording import count


@click.command
@click.option(
    "--before", required=True, metavar="TIME", help=f"Remove what is older: {options.TIME_HELP}."
)
@click.option("--captures", is_flag=True, help="Remove only captures, and keep the entries.")
@options.author(needs_reason=False)
@audit_option
@options.public_keys
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option(
    "--forget",
    multiple=True,
    metavar="CURSOR",
    help="Stop keeping entries for a cluster that is gone.",
)
@options.json_flag
def prune(
    before: str,
    captures: bool,
    author: Author,
    public_keys: frozenset[str],
    audit: str | None,
    dry_run: bool,
    forget: Sequence[str],
    as_json: bool,
) -> None:
    """Remove old entries with their captures, or old captures alone.

    The rest still verifies, and the prune is itself recorded.

    \b
    Examples:
      sieveline audit prune --before 90d --dry-run
      sieveline audit prune --before 7d --captures --reason "retention rule 4"
    """
    before_ns = parse_time(before)
    if forget and dry_run:
        raise InputError("--forget changes the log, so it cannot go with --dry-run")
    with options.opened_file(audit, "prune") as store, progress("Verifying") as advance:
        known = store.cursors()
        if unknown := set(forget) - set(known):
            raise InputError(f"there is no cursor {min(unknown)!r}; the log has {list(known)}")
        for name in forget:
            store.drop_cursor(name)
        remove = retention.prune_captures if captures else retention.prune
        pruned = remove(
            store, before_ns, author, dry_run=dry_run, advance=advance, public_keys=public_keys
        )
    if as_json:
        write_json(to_json(pruned._asdict()))
    else:
        _print(pruned, dry_run, captures)
    if not pruned.is_erased:
        say("A reader keeps removed entries in the -wal file. Prune again later.", error=True)
        sys.exit(1)


def _print(pruned: retention.Pruned, dry_run: bool, captures: bool) -> None:
    names = ("capture", "captures") if captures else ("entry", "entries")
    verb = "Would remove" if dry_run else "Removed"
    say(f"{verb} {count(pruned.removed, *names)}.")
    if pruned.spared:
        cause = "they follow a newer entry in the chain"
        if pruned.held_by:
            cause = f"the cursor {cell(pruned.held_by)} has yet to pass them"
        say(f"Kept {count(pruned.spared, 'older entry', 'older entries')}: {cause}.")
    if pruned.checkpoint:
        say(f"The prune is recorded at {pruned.checkpoint}")
