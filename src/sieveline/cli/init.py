"""`sieveline init`."""

from collections.abc import Sequence
from pathlib import Path

import click

from sieveline.cli.common import write_result
from sieveline.cli.samples import read_sample
from sieveline.cli.server_command import TakesServerCommand, environment_for_server
from sieveline.errors import InputError
from sieveline.policy.draft import draft, draft_for_tools
from sieveline.tokens.json_text import printable


@click.command(cls=TakesServerCommand)
@click.argument("sample", type=Path, required=False, metavar="SAMPLE | -- COMMAND...")
@click.option(
    "--tool",
    default="*",
    show_default=True,
    metavar="NAME",
    help="With SAMPLE: the tool's name, or a glob, for the rule to match.",
)
def init(sample: Path | None, tool: str, command: Sequence[str]) -> None:
    """Draft a commented policy, from one real result or a live server. It goes to stdout.

    SAMPLE is the tool's own text, JSON or JSON Lines, or a saved MCP result; - is stdin.
    COMMAND starts an MCP server, whose tools are listed and never called.

    \b
    Examples:
      sieveline init result.json --tool search > policy.toml
      sieveline init -- python server.py > policy.toml
    """
    if bool(command) == (sample is not None):
        raise InputError("give either a SAMPLE or -- COMMAND...")
    if printable(tool) != tool:
        raise InputError("--tool holds bytes that a policy file can't encode; give a name in UTF-8")
    tool.encode()  # a name that is not text could match no tool
    if command:
        from sieveline.integrations.proxy.listing import list_tools

        write_result(draft_for_tools(list_tools(command, environment_for_server())))
    else:
        saved = read_sample(sample)
        write_result(draft(saved.form(saved.received).result, tool))
