"""What `proxy` and `init` share: a server's command after `--`."""

import os

import click

from sieveline.engine.secret import KEY_VARIABLE

HEADERS_VARIABLE = "SIEVELINE_PROXY_HEADERS"


class TakesServerCommand(click.Command):
    """Passes the words after `--` as `command`. Click would take the first for an argument."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["command"] = (*ctx.params.get("command", ()), *args[end + 1 :])
        return rest


def environment_for_server() -> dict[str, str]:
    """The server is not trusted, and with the audit key it could forge the log."""
    from sieveline.audit.fleet.address import PASSWORD  # it loads ssl, which --help can do without

    secrets = KEY_VARIABLE, HEADERS_VARIABLE, PASSWORD
    return {name: value for name, value in os.environ.items() if name not in secrets}
