"""`sieveline audit verify`."""

from typing import Annotated, Any

import typer

from sieveline.audit import verify as checking
from sieveline.audit.chain import Checkpoint
from sieveline.cli.audit.display import cell, count
from sieveline.cli.audit.options import JsonOption, opened
from sieveline.cli.common import AuditOption, say, write_json
from sieveline.errors import InputError
from sieveline.tokens.json_text import to_json


def verify(
    audit: AuditOption = None,
    checkpoint: Annotated[
        list[str] | None,
        typer.Option(metavar="C", help="An earlier checkpoint that the log must hold. May repeat."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check that no entry or stored policy was changed, removed, inserted or reordered.

    A keyed log needs SIEVELINE_AUDIT_KEY. Exits with 1 if the check fails.
    """
    if any(not text.strip() for text in checkpoint or ()):
        raise InputError("--checkpoint is empty; give what `sieveline audit checkpoint` printed")
    # One value can be all that `checkpoint` printed for a fleet, or a file saved with a BOM.
    words = " ".join(checkpoint or ()).replace("\ufeff", "").split()
    checkpoints = list(map(Checkpoint.parse, words))
    with opened(audit) as store:
        verdict = checking.verify(store, checkpoints)
    if as_json:
        logs = list(map(_as_json, verdict.logs))
        write_json(to_json({"intact": verdict.intact, "faults": verdict.faults, "logs": logs}))
    else:
        for log in verdict.logs:
            _print(log)
        for fault in verdict.faults:
            say(f"FAILED: {cell(fault)}")
        if verdict.intact and not all(log.confirmed for log in verdict.logs):
            say("Without --checkpoint, entries removed from a log's end cannot be noticed.")
        if not verdict.logs:
            say("There is no log here.")
    if not verdict.intact:
        raise typer.Exit(1)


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
