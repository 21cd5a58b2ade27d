"""`sieveline audit checkpoint`."""

import click

from sieveline.audit.log.chain import START, Checkpoint
from sieveline.audit.log.store import Store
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
        found = [_head_of(store, log) for log in store.logs()]
    if as_json:
        display.json_array(found)
    else:
        for text in found:
            say(display.cell(text))


def _head_of(store: Store, log: str) -> str:
    head = store.head(log)
    if head is None:
        return str(Checkpoint(log, 0, START))
    return head.checkpoint
