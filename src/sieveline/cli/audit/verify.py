"""`sieveline audit verify`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from sieveline.audit.log import verify as checking
from sieveline.audit.wording import count
from sieveline.cli.audit import options
from sieveline.cli.audit.display import cell
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import audit_option, say, write_json
from sieveline.tokens.json_text import to_json


@click.command
@audit_option
@options.checkpoints
@options.json_flag
def verify(audit: str | None, checkpoint: Sequence[str], as_json: bool) -> None:
    """Check that the log has not been edited.

    It finds entries and stored policies that were changed, removed, inserted or reordered.
    A keyed log needs SIEVELINE_AUDIT_KEY. Exits with 1 if the check fails.

    \b
    Examples:
      sieveline audit verify --audit audit.db
      sieveline audit verify --checkpoint checkpoint.txt
    """
    checkpoints = options.checkpoints_from(checkpoint)
    with options.opened(audit) as store, progress("Verifying") as advance:
        verdict = checking.verify(store, checkpoints, advance)
    if as_json:
        logs = list(map(_as_json, verdict.logs))
        write_json(to_json({"intact": verdict.intact, "faults": verdict.faults, "logs": logs}))
    else:
        for log in verdict.logs:
            _print(log)
        for fault in verdict.faults:
            say(f"FAILED: {cell(fault)}")
        if verdict.intact and not all(log.confirmed for log in verdict.logs):
            _warn_of_what_needs_a_checkpoint(verdict.logs)
        if not verdict.logs:
            say("There is no log here.")
    if not verdict.intact:
        sys.exit(1)


def _warn_of_what_needs_a_checkpoint(logs: list[checking.LogVerdict]) -> None:
    unconfirmed = [log for log in logs if not log.confirmed]
    rewriting = "" if all(log.keyed for log in unconfirmed) else ", or that it was rewritten whole"
    say(
        f"No checkpoint was given for {count(len(unconfirmed), 'log')}. Only one can show that "
        f"a log's end was removed{rewriting}.\nKeep what `sieveline audit checkpoint` prints, "
        "and pass it to --checkpoint next time."
    )


def _as_json(log: checking.LogVerdict) -> dict[str, Any]:
    return {
        **vars(log),
        "keyed": log.keyed,
        "pruned": log.pruned and log.pruned._asdict(),
        "faults": [fault._asdict() for fault in log.faults],
    }


def _print(log: checking.LogVerdict) -> None:
    if log.faults:
        say(f"FAILED: log {cell(log.log)}")
    else:
        size = f"{count(log.entries, 'entry', 'entries')}, {count(log.runs, 'run')}"
        kind = "keyed" if log.keyed else "unkeyed"
        say(f"Log {cell(log.log)}: the {kind} chain is intact; {size}")
        say(f"  head {cell(log.head)}")
    for fault in log.faults:
        say(f"  {cell(fault.text)}")
    if more := log.fault_count - len(log.faults):
        say(f"  and {more:,} more")
    if pruned := log.pruned:
        say(
            f"  entries up to {pruned.last_seq}, from before {cell(pruned.before)}, "
            f"were pruned at {cell(pruned.time)} (entry {pruned.seq})"
        )
    if log.confirmed:
        say(f"  {count(log.confirmed, 'checkpoint')} confirmed")
