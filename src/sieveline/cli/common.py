"""Options and output that several commands share."""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from sieveline.errors import InputError
from sieveline.telemetry.text import escape_for_display

policy_argument = click.argument("policy_file", type=Path, metavar="POLICY")
audit_option = click.option(
    "--audit",
    envvar="SIEVELINE_AUDIT",
    metavar="LOG",
    help="The audit log. The default is SIEVELINE_AUDIT, else one in your state folder.",
)
_capture_all = click.option(
    "--capture",
    flag_value="all",
    help="Keep each input in the log, before any redaction, for `audit replay`.",
)
_capture_hits = click.option(
    "--capture-hits",
    "capture",
    flag_value="hits",
    help="Keep only the passages that hit, for `audit show --text`.",
)
bind_option = click.option(
    "--bind",
    "bound",
    multiple=True,
    metavar="K=V",
    help="A value for a `bound` placeholder, or the tenant.",
)


def capture_option(command: Callable[..., None]) -> Callable[..., None]:
    """The command's `capture` is "all", "hits" or None."""
    return _capture_all(_capture_hits(command))


def audit_location(given: str | None) -> str:
    if given == "":  # such as an unset shell variable, which must not stand for another log
        raise InputError("--audit is empty; give the audit log's path")
    if given:
        return given
    import platformdirs

    return str(platformdirs.user_state_path("sieveline") / "audit.db")


def named_values(option: str, pairs: Iterable[str]) -> dict[str, Any]:
    """K=V pairs. V is JSON if it is a list, a quoted string, a boolean or an exact number."""
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not name or not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {pair!r}")
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = text
        # 1.10 and 1e3 would not survive as numbers, and may be a version or a search term.
        is_exact = isinstance(value, int | float) and json.dumps(value) == text and value == value
        values[name] = value if is_exact or isinstance(value, str | list) else text
    return values


def terminal_text(text: str) -> str:
    return escape_for_display(text, sys.maxsize)


def write_result(text: str) -> None:
    """Writes data to stdout in UTF-8, whatever the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode() + b"\n")
    sys.stdout.buffer.flush()


def write_json(text: str) -> None:
    """Writes JSON text. On a terminal, characters that could steer it are escaped."""
    if sys.stdout.isatty() and not text.isprintable():
        text = "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)
    write_result(text)


def write_text(text: str) -> None:
    """Writes a tool's text as it is. On a terminal, characters that could steer it are escaped."""
    if sys.stdout.isatty():
        say(text.removesuffix("\n"))
        return
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def say(text: str = "", *, error: bool = False) -> None:
    """Prints lines for a person to read."""
    click.echo("\n".join(map(terminal_text, text.split("\n"))), err=error)
