"""How `run` and `proxy` choose their policy."""

from contextlib import suppress
from pathlib import Path

import click

from sieveline.errors import InputError
from sieveline.policy.file import DEFAULT_BUDGET
from sieveline.policy.policy import Policy

budget_option = click.option(
    "--budget",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"The default policy's tokens for each result, in place of {DEFAULT_BUDGET:,}.",
)
shadow_option = click.option(
    "--shadow",
    type=Path,
    metavar="FILE",
    help="A policy to record beside the enforced one, for `audit compare`. It changes nothing.",
)


def chosen_policy(
    file: Path | None, budget: int | None, shadow: Path | None, watch: bool = False
) -> Policy:
    if watch and not (file or shadow):
        raise InputError("--watch needs a policy file to watch")
    other = Policy.load(shadow, watch=watch) if shadow else None
    if file is None:
        return Policy.default(DEFAULT_BUDGET if budget is None else budget, shadow=other)
    if budget is not None:
        raise InputError("--budget is for the default policy; a policy file sets its own budgets")
    return Policy.load(file, watch=watch, shadow=other)


def is_policy_file(path: Path) -> bool:
    """For a lone path, which may be the result to shape: a policy's name or first lines tell."""
    if path.suffix == ".toml":
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    with suppress(OSError), path.open("rb") as file:
        return b"[[tools]]" in map(bytes.strip, file.read(4096).splitlines())
    return False
