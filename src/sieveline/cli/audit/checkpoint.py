"""`sieveline audit checkpoint`."""

import click

from sieveline.audit.log.chain import START, Checkpoint
from sieveline.cli.audit import display, options
from sieveline.cli.common import audit_option, say


@click.command
@audit_option
@options.json_flag
def checkpoint(audit: str | None, as_json: bool) -> None:
    """Print the head of each log's chain.

    Keep it where the log's writers cannot change it, for `verify --checkpoint`.

    \b
    Examples:
      sieveline audit checkpoint > checkpoint.txt
      sieveline audit checkpoint --audit https://search.example.com:9200/audit
    """
    with options.opened(audit) as store:
        heads = {log: store.head(log) for log in store.logs()}
    found = [h.checkpoint if h else str(Checkpoint(log, 0, START)) for log, h in heads.items()]
    if as_json:
        display.json_array(found)
    else:
        for text in found:
            say(display.cell(text))
