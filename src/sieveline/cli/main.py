"""Gathers the commands, and turns errors into a message and an exit status."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from sieveline.cli.common import say
from sieveline.errors import SievelineError

# Each is a module with a function, or a group of commands, of the same name.
_COMMANDS = ("demo", "run", "check", "init", "proxy", "audit")


def build_app(wanted: str | None = None) -> typer.Typer:
    """The application. Only the `wanted` command is loaded if it exists, for a quick start."""
    app = typer.Typer(
        help="Shape an agent's tool results, and account for every record.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, and so record text
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        command = getattr(import_module(f"sieveline.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="sieveline")
    except (SievelineError, ImportError, OSError) as error:
        say(f"sieveline: {error}", error=True)
        sys.exit(2)
    except MemoryError:
        say("sieveline: the input needs more memory than this process may use", error=True)
        sys.exit(2)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"sieveline {version('sieveline')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass
