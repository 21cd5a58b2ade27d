"""`sieveline check`."""

import sys
from pathlib import Path

import click

from sieveline.cli.common import policy_argument, say
from sieveline.policy.lint import warnings_for
from sieveline.policy.policy import Policy


@click.command
@policy_argument
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning.")
def check(policy_file: Path, strict: bool) -> None:
    """Validate a policy, and print its fingerprints.

    It warns of stage orders that defeat a gate.

    Example: sieveline check policy.toml --strict
    """
    policy = Policy.load(policy_file)
    for rule in policy.rules:
        stages = ", ".join(stage.name for stage in rule.pipeline.stages) or "no stages"
        say(f"{rule.fingerprint}  {rule.match}: {stages}")
    say(f"{policy.settings.fallback.fingerprint}  any other tool: {policy.unmatched}")
    warnings = warnings_for(policy.rules)
    for warning in warnings:
        say(f"warning: {warning}", error=True)
    if warnings and strict:
        sys.exit(1)
