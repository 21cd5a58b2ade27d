"""`sieveline run`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from sieveline.audit.log import AuditLog
from sieveline.cli.common import (
    audit_location,
    audit_option,
    bind_option,
    capture_option,
    named_values,
    policy_argument,
    say,
    write_json,
)
from sieveline.engine.placeholders import bind
from sieveline.errors import InputError, PolicyError
from sieveline.observe.instrumentation import instrument
from sieveline.observe.tracing import trace
from sieveline.policy.policy import Policy
from sieveline.records.parsing import read_result
from sieveline.tokens.json_text import to_json


@click.command
@policy_argument
@click.argument("file", required=False, type=Path, metavar="[FILE]")
@click.option("--tool", metavar="NAME", help="The tool's name; needed if there are several rules.")
@click.option("--arg", multiple=True, metavar="K=V", help="A value for an `arg` placeholder.")
@bind_option
@audit_option
@capture_option
@click.option("--no-audit", is_flag=True, help="Write no audit entry.")
def run(
    policy_file: Path,
    file: Path | None,
    tool: str | None,
    arg: Sequence[str],
    bound: Sequence[str],
    audit: str | None,
    capture: bool,
    no_audit: bool,
) -> None:
    """Shape one tool result.

    FILE, or stdin, holds JSON or JSON Lines. JSON goes to stdout, and the stage table and any
    notice to stderr.

    \b
    Examples:
      sieveline run policy.toml result.json --arg q="connection timeout"
      cat rows.jsonl | sieveline run policy.toml --tool search --capture
    """
    if capture and no_audit:
        raise InputError(
            "--capture keeps the input in the audit log, so it cannot go with --no-audit"
        )
    policy = Policy.load(policy_file)
    if tool is None and len(policy.rules) > 1:
        patterns = ", ".join(rule.match for rule in policy.rules)
        raise PolicyError(f"the policy has several rules ({patterns}), so give --tool NAME")
    if tool is None and policy.rules and not set("*?[") & set(policy.rules[0].match):
        tool = policy.rules[0].match
    arguments, bindings = named_values("--arg", arg), named_values("--bind", bound)
    result = read_input(file)
    with (
        nullcontext() if no_audit else AuditLog(audit_location(audit), capture=capture) as log,
        instrument(audit=log, log_level="warning", log_to_stderr=True),
        bind(**bindings),
        trace() as recorded,
    ):
        shaped = policy.shape(result, tool, arguments)
        write_json(to_json(shaped.value))
    say(recorded.report(), error=True)
    if policy.mode == "observe":
        say("Observe mode: the table shows what would have happened.", error=True)
    if shaped.notice and not isinstance(shaped.value, dict):
        say(shaped.notice, error=True)


def read_input(file: Path | None) -> Any:
    if file is None or str(file) == "-":
        return read_result(sys.stdin.buffer)
    try:
        with file.open("rb") as stream:
            return read_result(stream)
    except OSError as error:
        raise InputError(f"{file}: it cannot be read: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
