"""`sieveline run`."""

from collections.abc import Sequence
from pathlib import Path

import click

from sieveline.cli.common import (
    audit_option,
    bind_option,
    capture_option,
    named_values,
    say,
    write_json,
    write_text,
)
from sieveline.cli.policies import budget_option, chosen_policy, is_policy_file, shadow_option
from sieveline.cli.recording import recording, require_values
from sieveline.cli.samples import Sample, read_sample
from sieveline.errors import InputError, PolicyError
from sieveline.integrations.shaper import mcp_result_of
from sieveline.observe.tracing import trace
from sieveline.policy.policy import Policy
from sieveline.results.mcp import McpResult
from sieveline.shaping.rule import Call
from sieveline.shaping.shape import Outcome, Request
from sieveline.tokens.json_text import to_json


@click.command
@click.argument("paths", nargs=-1, type=Path, metavar="[POLICY] [FILE]")
@budget_option
@shadow_option
@click.option("--tool", metavar="NAME", help="The tool's name; needed if there are several rules.")
@click.option("--arg", multiple=True, metavar="K=V", help="A value for an `arg` placeholder.")
@bind_option
@audit_option
@capture_option
@click.option("--no-audit", is_flag=True, help="Write no audit entry.")
def run(
    paths: Sequence[Path],
    budget: int | None,
    shadow: Path | None,
    tool: str | None,
    arg: Sequence[str],
    bound: Sequence[str],
    audit: str | None,
    capture: str | None,
    no_audit: bool,
) -> None:
    """Shape one tool result, with a policy file or the default policy.

    FILE, or stdin, holds text, JSON, JSON Lines or a saved MCP result. The result goes to stdout
    in the same form, but that a rule for records makes a JSON list of JSON Lines. The stage table
    and any notice go to stderr.

    \b
    Examples:
      sieveline run build.log --budget 2000
      sieveline run policy.toml result.json --arg q="connection timeout"
      cat rows.jsonl | sieveline run policy.toml --tool search --capture
    """
    if len(paths) > 2:
        raise InputError("give at most a policy file and one result")
    files = list(paths)
    policy_file = None
    if len(files) == 2 or (files and is_policy_file(files[0])):
        policy_file = files.pop(0)
    policy = chosen_policy(policy_file, budget, shadow)
    tool = tool or _only_tool(policy)
    arguments, bindings = named_values("--arg", arg), named_values("--bind", bound)
    rule = policy.settings.rule_or_fallback(tool)
    if policy.mode == "enforce":
        require_values([rule], arg=arguments, bound=bindings)
    sample = read_sample(files[0] if files else None, rule)
    with recording(audit, capture, no_audit, bindings), trace() as recorded:
        outcome = policy.apply(Request(sample.form, sample.received, Call(tool, arguments)))
        _write(outcome, sample)
    say(recorded.report(), error=True)
    if policy.mode == "observe":
        say("Observe mode: the table shows what would have happened.", error=True)
    if outcome.sent.notice in outcome.sent.blocks and sample.form is not McpResult:
        say(str(outcome.sent.notice), error=True)


def _only_tool(policy: Policy) -> str | None:
    if len(policy.rules) > 1:
        patterns = ", ".join(rule.match for rule in policy.rules)
        raise PolicyError(f"the policy has several rules ({patterns}), so give --tool NAME")
    names = [rule.match for rule in policy.rules if not set("*?[") & set(rule.match)]
    return names[0] if names else None


def _write(outcome: Outcome, sample: Sample) -> None:
    value = outcome.sent.value
    if not outcome.sent.is_changed:
        write_text(sample.text)
    elif sample.form is McpResult:
        write_json(to_json(mcp_result_of(outcome)))
    elif isinstance(value, str):
        write_text(value)
    else:
        write_json(to_json(value))
