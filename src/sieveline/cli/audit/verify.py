"""`sieveline audit verify`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from sieveline.audit.log import format_1
from sieveline.audit.log import verify as checking
from sieveline.audit.log.keys import short
from sieveline.audit.log.verdict import KeyUse, LogVerdict, Verdict
from sieveline.cli.audit import options
from sieveline.cli.audit.display import cell
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import audit_option, say, write_json
from sieveline.tokens.json_text import to_json
from sieveline.wording import count

EXIT_STATUS = {"intact": 0, "altered": 1, "unchecked": 2, "empty": 2}


@click.command
@audit_option
@options.public_keys
@options.checkpoints
@options.json_flag
def verify(
    audit: str | None, public_keys: frozenset[str], checkpoint: Sequence[str], as_json: bool
) -> None:
    """Check that a log, or an export of evidence, has not been edited.

    It finds entries that were changed, removed, inserted, reordered or signed with another key.
    Exits with 1 if it finds any, and with 2 if it could not check, or there is nothing to check.

    \b
    Examples:
      sieveline audit verify --audit audit.db --public-key sieveline.pub
      sieveline audit verify --checkpoint checkpoint.txt
    """
    checkpoints = options.checkpoints_from(checkpoint)
    with options.opened(audit) as store, progress("Verifying") as advance:
        verdict = checking.verify(store, checkpoints, advance, public_keys)
    if as_json:
        write_json(to_json(_as_json(verdict)))
    else:
        _print(verdict, store.is_excerpt)
    sys.exit(EXIT_STATUS[verdict.status])


def _as_json(verdict: Verdict) -> dict[str, Any]:
    logs = [
        {
            **asdict(log),
            "status": log.status,
            "keyed": format_1.is_keyed(log.log),
            "pruned": log.pruned and log.pruned._asdict(),
            "faults": [fault._asdict() for fault in log.faults],
        }
        for log in verdict.logs
    ]
    return {"status": verdict.status, "intact": verdict.intact, **verdict._asdict(), "logs": logs}


def _print(verdict: Verdict, is_export: bool) -> None:
    for log in verdict.logs:
        say(_headline(log, is_export))
        for line in _findings(log, is_export):
            say(f"  {cell(line)}")
    for fault in verdict.faults:
        say(f"FAILED: {cell(fault)}")
    for text in verdict.unchecked:
        say(f"Could not check: {cell(text)}")
    if verdict.status == "empty" and not verdict.logs:
        say("It is empty: there is no entry to check.")
    if verdict.intact and is_export:
        say("The export is as it was signed.")
    elif verdict.intact:
        _warn_of_what_needs_a_checkpoint([log for log in verdict.logs if not log.confirmed])


def _headline(log: LogVerdict, is_export: bool) -> str:
    name, size = (
        cell(log.log),
        f"{count(log.entries, 'entry', 'entries')}, {count(log.runs, 'run')}",
    )
    if log.status == "altered":
        return f"FAILED: log {name}"
    if log.status == "unchecked":
        return f"Could not check log {name}; {size}"
    if log.status == "empty":
        return f"Log {name} is empty: there is no entry to check"
    if is_export:
        return f"From log {name}: {size}"
    return f"Log {name}: the {_kind_of_chain(log)} chain is intact; {size}"


def _kind_of_chain(log: LogVerdict) -> str:
    if log.keys:
        return "signed"
    return "keyed" if format_1.is_keyed(log.log) else "unkeyed"


def _findings(log: LogVerdict, is_export: bool) -> list[str]:
    lines = [fault.text for fault in log.faults]
    if more := log.fault_count - len(log.faults):
        lines.append(f"and {more:,} more")
    lines += log.unchecked
    if log.status == "intact" and not is_export:
        lines.append(f"head {log.head}")
    if log.unsigned and log.keys:
        lines.append(f"{count(log.unsigned, 'entry', 'entries')} of format 1, from before signing")
    lines += [_describe_key(use, use is log.keys[0]) for use in log.keys]
    if pruned := log.pruned:
        lines.append(
            f"entries up to {pruned.last_seq}, from before {pruned.before}, "
            f"were pruned at {pruned.time} (entry {pruned.seq})"
        )
    if log.erased:
        lines.append(f"a person was erased from {count(log.erased, 'run')}")
    if log.confirmed:
        lines.append(f"{count(log.confirmed, 'checkpoint')} confirmed")
    return lines


def _describe_key(use: KeyUse, is_first: bool) -> str:
    name = short(use.key) + ("" if use.trusted else ", which is not known here")
    if is_first:
        return f"key {name}"
    if use.handed_over:
        return f"the key was handed over at entry {use.first_seq} to {name}"
    return f"the key changed at entry {use.first_seq}, with no handover, to {name}"


def _warn_of_what_needs_a_checkpoint(unconfirmed: list[LogVerdict]) -> None:
    if not unconfirmed:
        return
    can_be_rewritten = any(_kind_of_chain(log) == "unkeyed" for log in unconfirmed)
    rewriting = ", or that it was rewritten whole" if can_be_rewritten else ""
    say(
        f"No checkpoint was given for {count(len(unconfirmed), 'log')}. Only one can show that "
        f"a log's end was removed{rewriting}.\nKeep what `sieveline audit checkpoint` prints, "
        "and pass it to --checkpoint next time."
    )
