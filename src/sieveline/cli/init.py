"""`sieveline init`."""

from pathlib import Path
from typing import Annotated

import typer

from sieveline.cli.common import write_result
from sieveline.cli.run import read_input
from sieveline.integrations.reading import data_in
from sieveline.policy.draft import draft


def init(
    sample: Annotated[
        Path,
        typer.Argument(metavar="SAMPLE", help="A real result, as JSON or JSON Lines; - is stdin."),
    ],
    tool: Annotated[
        str, typer.Option(metavar="NAME", help="The tool's name, or a glob, for the rule to match.")
    ] = "*",
) -> None:
    """Draft a commented policy from one real tool result. It goes to stdout.

    The sample is the tool's own JSON, or a saved MCP result.

    \b
    Examples:
      sieveline init result.json --tool search > policy.toml
      cat rows.jsonl | sieveline init - --tool 'list_*'
    """
    write_result(draft(data_in(read_input(sample)), tool))
