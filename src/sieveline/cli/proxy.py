"""`sieveline proxy`."""

import gc
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from sieveline.cli.common import (
    audit_option,
    bind_option,
    capture_option,
    named_values,
)
from sieveline.cli.policies import budget_option, chosen_policy, shadow_option
from sieveline.cli.recording import recording, require_values
from sieveline.cli.server_command import (
    HEADERS_VARIABLE,
    TakesServerCommand,
    environment_for_server,
)
from sieveline.engine.ids import id_digest
from sieveline.engine.secret import audit_secret
from sieveline.errors import InputError
from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy.stopping import exit_within
from sieveline.integrations.shaper import Shaper

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([\t -~]*)", re.ASCII)
_ADDRESS = re.compile(r"(?:\[?(.+?)\]?:)?(\d{1,5})", re.ASCII)


@click.command(cls=TakesServerCommand)
@click.argument("policy_file", type=Path, required=False, metavar="[POLICY]")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@budget_option
@shadow_option
@click.option(
    "--watch",
    is_flag=True,
    help="Load a policy file again when it changes. Keep it out of the agent's reach.",
)
@click.option("--url", metavar="URL", help="A streamable HTTP server, in place of a command.")
@click.option(
    "--header",
    multiple=True,
    metavar="'NAME: VALUE'",
    help=f"A header for --url. {HEADERS_VARIABLE} takes them too, one a line.",
)
@click.option(
    "--listen",
    metavar="[HOST:]PORT",
    help="With --url, serve HTTP in place of stdio. The default host is 127.0.0.1.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Another name that Host and Origin may give to --listen.",
)
@bind_option
@audit_option
@capture_option
@click.option("--no-audit", is_flag=True, help="Write no audit entries.")
def proxy(
    policy_file: Path | None,
    command: Sequence[str],
    budget: int | None,
    shadow: Path | None,
    watch: bool,
    url: str | None,
    header: Sequence[str],
    listen: str | None,
    allow_host: Sequence[str],
    bound: Sequence[str],
    audit: str | None,
    capture: str | None,
    no_audit: bool,
) -> None:
    """Stand in front of an MCP server, and shape its tools' results. Logs go to stderr.

    An MCP host starts this command in place of the server's own. With no POLICY, it masks
    injection markers, redacts credentials, and fits each result into a budget, with paging.

    \b
    Examples:
      sieveline proxy -- python server.py
      sieveline proxy policy.toml --bind tenant=acme --capture -- python server.py
      sieveline proxy policy.toml --url http://127.0.0.1:8000/mcp
      sieveline proxy policy.toml --url http://127.0.0.1:8000/mcp --listen 8001
    """
    if bool(command) == (url is not None):
        raise InputError("give the server either as -- COMMAND... or as --url URL")
    if url is None and (listen or header):
        raise InputError("--listen and --header are for a server given as --url URL")
    if allow_host and listen is None:
        raise InputError("--allow-host is for --listen")
    address = None if listen is None else _address(listen)
    headers = {} if url is None else _headers(header)
    policy = chosen_policy(policy_file, budget, shadow, watch)
    answers = Answers(Shaper(policy), _digest_of_server(command, url))
    bindings = named_values("--bind", bound)
    require_values(answers.shaper.policy.rules, bound=bindings)
    status = 0
    with recording(audit, capture, no_audit, bindings):
        _keep_pauses_short()
        if url is None:
            from sieveline.integrations.proxy.stdio import serve_command

            status = serve_command(answers, command, environment_for_server())
        else:
            _serve_url(answers, url, headers, address, allow_host)
    exit_within(1, status)
    sys.exit(status)


def _serve_url(
    answers: Answers,
    url: str,
    headers: dict[str, str],
    address: tuple[str, int] | None,
    hosts: Sequence[str],
) -> None:
    from sieveline.integrations.proxy.upstream import Target

    if address is None:
        from sieveline.integrations.proxy.bridge import serve_bridge

        serve_bridge(answers, Target(url, headers))
    else:
        from sieveline.integrations.proxy.listener import serve_http

        serve_http(answers, Target(url, headers), *address, hosts)


def _keep_pauses_short() -> None:
    """While one thread shapes a large result, the others wait for the interpreter's lock."""
    sys.setswitchinterval(0.0005)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)  # results hold no cycles, and a full pass stops every thread


def _digest_of_server(command: Sequence[str], url: str | None) -> str:
    """Keyed, since a command or a URL may hold a password."""
    return id_digest(url or shlex.join([os.getcwd(), *command]), audit_secret())


def _address(listen: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(listen)
    if not found or int(found[2]) > 65535:
        raise InputError(f"--listen takes PORT or HOST:PORT, not {listen!r}")
    return found[1] or "127.0.0.1", int(found[2])


def _headers(given: Sequence[str]) -> dict[str, str]:
    headers = {}
    lines = [*os.environ.get(HEADERS_VARIABLE, "").splitlines(), *given]
    for number, line in enumerate(filter(None, map(str.strip, lines)), 1):
        if not (found := _HEADER.fullmatch(line)):  # it may be a secret, so it is not repeated
            raise InputError(f"header {number} is not 'NAME: VALUE' in printable ASCII")
        headers[found[1].lower()] = found[2]
    return headers
