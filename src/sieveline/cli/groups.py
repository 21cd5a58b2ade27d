"""A group of commands that loads only the one that is wanted, for a quick start."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

_INTERRUPTED, _READER_GONE = 130, 141  # as a shell reports SIGINT and SIGPIPE


class LazyGroup(click.Group):
    """Each of `names` is a module of `package`, and the one command that it defines."""

    def __init__(self, package: str, names: Sequence[str], summary: str) -> None:
        super().__init__(package.rpartition(".")[2], help=summary)
        self._package = package
        self._names = names

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names:
            return None
        members = vars(import_module(f"{self._package}.{cmd_name}")).values()
        return next(found for found in members if isinstance(found, click.Command))

    def invoke(self, ctx: click.Context) -> Any:
        # Click would end both with 1, which here means that a check failed.
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo(err=True)
            ctx.exit(_INTERRUPTED)
        except BrokenPipeError:
            ctx.exit(_READER_GONE)
