"""`sieveline init`."""

from pathlib import Path

import click

from sieveline.cli.common import write_result
from sieveline.cli.run import read_input
from sieveline.integrations.reading import data_in
from sieveline.policy.draft import draft


@click.command
@click.argument("sample", type=Path, metavar="SAMPLE")
@click.option(
    "--tool",
    default="*",
    show_default=True,
    metavar="NAME",
    help="The tool's name, or a glob, for the rule to match.",
)
def init(sample: Path, tool: str) -> None:
    """Draft a commented policy from one real tool result. It goes to stdout.

    SAMPLE is the tool's own JSON or JSON Lines, or a saved MCP result; - is stdin.

    \b
    Examples:
      sieveline init result.json --tool search > policy.toml
      cat rows.jsonl | sieveline init - --tool 'list_*'
    """
    write_result(draft(data_in(read_input(sample)), tool))
