"""`sieveline audit rotate`."""

from pathlib import Path

import click

from sieveline.audit.log import rotate as rotation
from sieveline.audit.log.acts import Author
from sieveline.audit.log.keys import short
from sieveline.cli.audit import options
from sieveline.cli.common import audit_option, say, write_json
from sieveline.engine.secret import KEY_VARIABLE
from sieveline.tokens.json_text import to_json


@click.command
@audit_option
@click.option(
    "--new-secret",
    type=Path,
    metavar="FILE",
    help=f"For use with {KEY_VARIABLE}: a file with the new secret. It is made if need be.",
)
@options.author(needs_reason=False)
@options.json_flag
def rotate(audit: str | None, new_secret: Path | None, author: Author, as_json: bool) -> None:
    """Hand the log over to a new key.

    Either public key then verifies the whole log, and the old key can sign no more of it.
    Running writers change over by themselves, unless their key is in SIEVELINE_AUDIT_KEY: their
    calls then fail until they start again with the new secret.

    \b
    Examples:
      sieveline audit rotate --reason "yearly rotation"
      sieveline audit rotate --new-secret next.key
    """
    with options.opened_file(audit, "rotate") as store:
        rotated = rotation.rotate(store, author, new_secret)
    if as_json:
        write_json(to_json(rotated._asdict()))
    else:
        say(f"The key {short(rotated.old)} has handed over to {short(rotated.new)}.")
        say(f"That is recorded at {rotated.checkpoint}")
    if new_secret:
        say(f"Set {KEY_VARIABLE} to what {new_secret} holds, and restart writers.", error=True)
