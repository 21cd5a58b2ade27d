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


def chosen_policy(file: Path | None, budget: int | None) -> Policy:
    if file is None:
        return Policy.default(DEFAULT_BUDGET if budget is None else budget)
    if budget is not None:
        raise InputError("--budget is for the default policy; a policy file sets its own budgets")
    return Policy.load(file)


def is_policy_file(path: Path) -> bool:
    """For a lone path, which may be the result to shape: a policy's name or first lines tell."""
    if path.suffix == ".toml":
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    with suppress(OSError), path.open("rb") as file:
        return b"[[tools]]" in map(bytes.strip, file.read(4096).splitlines())
    return False
