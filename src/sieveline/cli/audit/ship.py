"""`sieveline audit ship`."""

from __future__ import annotations

import signal
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sieveline.audit.log.database import log_path
from sieveline.audit.log.store import is_url
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import audit_location, audit_option, say
from sieveline.errors import AuditError, InputError
from sieveline.wording import count

if TYPE_CHECKING:
    from sieveline.audit.fleet.shipper import Shipper

FOLLOW_SECONDS = 1.0
_TURN_SECONDS = 0.1


@click.command
@click.option("--to", required=True, metavar="URL", help="The index: http(s)://HOST:PORT/INDEX.")
@audit_option
@click.option("--follow", is_flag=True, help="Keep shipping, through outages, until stopped.")
@click.option(
    "--patience",
    default=20,
    show_default=True,
    type=click.IntRange(0),
    metavar="SECONDS",
    help="Give up after this long with no progress.",
)
def ship(to: str, audit: str | None, follow: bool, patience: int) -> None:
    """Copy the log to an OpenSearch index.

    Exits with 1 at a sign of tampering.

    \b
    Examples:
      sieveline audit ship --to https://search.example.com:9200/audit
      sieveline audit ship --to http://127.0.0.1:9200/audit --follow
    """
    from sieveline.audit.fleet.shipper import Shipper

    path = audit_location(audit)
    if is_url(path):
        raise InputError("ship reads a log file; give its path with --audit, and the URL with --to")
    faults = []

    def on_fault(text: str) -> None:
        faults.append(text)
        say(f"sieveline: {text}", error=True)

    with closing(Shipper(path, to, on_fault)) as shipper:
        if follow:
            _follow(shipper, log_path(path))
        with progress("Shipping") as shipper.advance:
            _catch_up(shipper, patience)
        say(f"Shipped {count(shipper.shipped, 'entry', 'entries')} to {shipper.address}")
    if faults:
        sys.exit(1)


def _catch_up(shipper: Shipper, patience: float) -> None:
    from sieveline.audit.fleet.client import Unavailable
    from sieveline.outbound.retry import retry_delay

    failures, reached, since, told = 0, -1, 0.0, ""
    while True:
        try:
            if shipper.ship():
                return
            cause, is_failure = "another process is shipping this log", False
        except Unavailable as error:
            cause, is_failure = str(error), True
        if (cursor := shipper.cursor) != reached:
            failures, reached, since = 0, cursor, time.monotonic()
        if (left := since + patience - time.monotonic()) <= 0:
            raise AuditError(f"{cause}; what was not shipped stays in the log")
        failures += is_failure
        if failures > 1 and is_failure and cause != told:
            say(f"sieveline: {cause}; trying again", error=True)
            told = cause
        time.sleep(min(retry_delay(failures) if is_failure else _TURN_SECONDS, left))


def _follow(shipper: Shipper, path: Path) -> None:
    """Returns at the first Ctrl-C or SIGTERM, so that the last entries can still be shipped."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if not path.exists():
            say(f"sieveline: waiting for {path} to appear", error=True)
        while True:
            # A writer makes the file a moment before it makes the tables.
            if path.exists() and path.stat().st_size:
                _catch_up(shipper, float("inf"))
            time.sleep(FOLLOW_SECONDS)
    except KeyboardInterrupt:
        say("sieveline: shipping what is left; Ctrl-C stops at once", error=True)
    finally:
        signal.signal(signal.SIGTERM, before)
