"""`sieveline audit key`."""

import click

from sieveline.audit.log.keys import as_pem, short, writing_key
from sieveline.cli.audit import options
from sieveline.cli.common import say, write_json
from sieveline.engine.secret import KEY_VARIABLE, given_secret, kept_secret, secret_file
from sieveline.errors import AuditError
from sieveline.tokens.json_text import to_json


@click.command
@click.option(
    "--audit", metavar="LOG", help="Say so if this log's last entry is signed with another key."
)
@options.json_flag
def key(audit: str | None, as_json: bool) -> None:
    """Print the public key that checks what is signed here.

    It is no secret: whoever has it can verify, and cannot forge.

    \b
    Examples:
      sieveline audit key > sieveline.pub
      sieveline audit key --json
    """
    public = writing_key().public
    if not given_secret() and not kept_secret():
        raise AuditError(f"no key can be kept in {secret_file().parent}; set {KEY_VARIABLE}")
    source = KEY_VARIABLE if given_secret() else str(secret_file())
    if as_json:
        write_json(to_json({"key": public, "pem": as_pem(public), "secret_in": source}))
    else:
        say(as_pem(public).rstrip())
    if audit is not None:
        with options.opened(audit) as store:
            heads = filter(None, map(store.head, store.logs()))
            others = [head for head in heads if head.key not in (None, public)]
        for head in others:
            say(f"Log {head.log} ends with another key, {short(head.key)}.", error=True)
