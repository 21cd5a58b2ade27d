"""`sieveline check`."""

from typing import Annotated

import typer

from sieveline.cli.common import PolicyArgument, say
from sieveline.policy.lint import warnings_for
from sieveline.policy.policy import Policy


def check(
    policy_file: PolicyArgument,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning.")] = False,
) -> None:
    """Validate a policy, warn of stage orders that defeat a gate, and print its fingerprints.

    Example: sieveline check policy.toml --strict
    """
    policy = Policy.load(policy_file)
    for rule in policy.rules:
        stages = ", ".join(stage.name for stage in rule.pipeline.stages) or "no stages"
        say(f"{rule.fingerprint}  {rule.match}: {stages}")
    say(f"{policy.fallback.fingerprint}  any other tool: {policy.unmatched}")
    warnings = warnings_for(policy.rules)
    for warning in warnings:
        say(f"warning: {warning}", error=True)
    if warnings and strict:
        raise typer.Exit(1)
