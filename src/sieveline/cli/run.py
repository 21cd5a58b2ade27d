"""`sieveline run`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sieveline.cli.common import (
    audit_option,
    bind_option,
    capture_option,
    named_values,
    policy_argument,
    say,
    write_json,
)
from sieveline.cli.recording import recording, require_values
from sieveline.errors import InputError, PolicyError
from sieveline.observe.tracing import trace
from sieveline.policy.policy import Policy
from sieveline.policy.rule import Rule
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

    FILE, or stdin, holds JSON, JSON Lines or a saved MCP result. JSON goes to stdout, and the
    stage table and any notice to stderr.

    \b
    Examples:
      sieveline run policy.toml result.json --arg q="connection timeout"
      cat rows.jsonl | sieveline run policy.toml --tool search --capture
    """
    policy = Policy.load(policy_file)
    if tool is None and len(policy.rules) > 1:
        patterns = ", ".join(rule.match for rule in policy.rules)
        raise PolicyError(f"the policy has several rules ({patterns}), so give --tool NAME")
    if tool is None and policy.rules and not set("*?[") & set(policy.rules[0].match):
        tool = policy.rules[0].match
    arguments, bindings = named_values("--arg", arg), named_values("--bind", bound)
    rule = policy.rule_for(tool)
    if rule and policy.mode == "enforce":
        require_values([rule], arg=arguments, bound=bindings)
    result = _data(read_input(file), rule)
    with recording(audit, capture, no_audit, bindings), trace() as recorded:
        shaped = policy.shape(result, tool, arguments)
        write_json(to_json(shaped.value))
    say(recorded.report(), error=True)
    if policy.mode == "observe":
        say("Observe mode: the table shows what would have happened.", error=True)
    if shaped.notice and not isinstance(shaped.value, dict):
        say(shaped.notice, error=True)


def _data(result: Any, rule: Rule | None) -> Any:
    """A rule is written for the data inside a saved MCP result, unless it names a part of it."""
    if rule is None or type(result) is not dict or (rule.records or "").partition(".")[0] in result:
        return result
    from sieveline.integrations.reading import data_in

    data = data_in(result)
    if data is result or not isinstance(data, dict | list):
        return result
    say("The input is a saved MCP result, so only its data is shaped and shown.", error=True)
    return data


def read_input(file: Path | None) -> Any:
    if file is None or str(file) == "-":
        if sys.stdin is None:
            raise InputError("stdin is closed; name a file")
        return read_result(sys.stdin.buffer)
    try:
        with file.open("rb") as stream:
            return read_result(stream)
    except OSError as error:
        raise InputError(f"{file}: it cannot be read: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
