"""Gathers the commands, and turns errors into a message and an exit status."""

import sys

import click

from sieveline.cli.common import say
from sieveline.cli.groups import LazyGroup
from sieveline.cli.streams import dependable_stdout
from sieveline.errors import SievelineError

app = LazyGroup(
    "sieveline.cli",
    ("demo", "run", "check", "init", "proxy", "audit"),
    "Shape an agent's tool results, and account for every record.\n\n"
    "Start with `sieveline demo`. Each command's --help has examples.",
)
click.version_option(package_name="sieveline", message="%(prog)s %(version)s")(app)


def main() -> None:
    try:
        with dependable_stdout():
            app(prog_name="sieveline", help_option_names=["-h", "--help"])
    except (SievelineError, ImportError, OSError, UnicodeError) as error:
        say(f"sieveline: {error}", error=True)
        sys.exit(2)
    except MemoryError:
        say("sieveline: the input needs more memory than this process may use", error=True)
        sys.exit(2)
