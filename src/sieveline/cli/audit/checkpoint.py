"""`sieveline audit checkpoint`."""

from sieveline.audit.chain import START, Checkpoint
from sieveline.cli.audit import display
from sieveline.cli.audit.options import JsonOption, opened
from sieveline.cli.common import AuditOption, say


def checkpoint(audit: AuditOption = None, as_json: JsonOption = False) -> None:
    """Print the head of each log's chain. Keep it elsewhere, for `verify --checkpoint`."""
    with opened(audit) as store:
        heads = {log: store.head(log) for log in store.logs()}
    found = [h.checkpoint if h else str(Checkpoint(log, 0, START)) for log, h in heads.items()]
    if as_json:
        display.json_array(found)
    else:
        for text in found:
            say(display.cell(text))
