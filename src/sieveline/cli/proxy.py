"""`sieveline proxy`."""

import os
import re
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Annotated, Any

import typer

from sieveline.audit.log import AuditLog
from sieveline.cli.common import (
    AuditOption,
    BindOption,
    CaptureOption,
    PolicyArgument,
    audit_location,
    named_values,
)
from sieveline.engine.placeholders import bind, placeholders_in
from sieveline.errors import InputError
from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy.stdio import serve_command
from sieveline.integrations.shaper import Shaper
from sieveline.observe.instrumentation import instrument
from sieveline.policy.policy import Policy

HEADERS_VARIABLE = "SIEVELINE_PROXY_HEADERS"

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([\t -~]*)", re.ASCII)
_ADDRESS = re.compile(r"(?:\[?(.+?)\]?:)?(\d{1,5})", re.ASCII)


def proxy(
    policy_file: PolicyArgument,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="The stdio server to start."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="A streamable HTTP server, in place of a command."
        ),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(
            metavar="'NAME: VALUE'",
            help=f"A header for --url. {HEADERS_VARIABLE} takes them too, one a line.",
        ),
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT",
            help="With --url, serve HTTP in place of stdio. The default host is 127.0.0.1.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Another name that Host and Origin may give to --listen."
        ),
    ] = None,
    bound: BindOption = None,
    audit: AuditOption = None,
    capture: CaptureOption = False,
    no_audit: Annotated[bool, typer.Option("--no-audit", help="Write no audit entries.")] = False,
) -> None:
    """Stand in front of an MCP server, and shape its tools' results. Logs go to stderr.

    An MCP host starts this command in place of the server's own.

    \b
    Examples:
      sieveline proxy policy.toml -- python server.py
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
    if capture and no_audit:
        raise InputError("--capture keeps inputs in the audit log, so it cannot go with --no-audit")
    address = None if listen is None else _address(listen)
    headers = {} if url is None else _headers(header or [])
    answers = Answers(Shaper(policy_file))
    bindings = named_values("--bind", bound)
    _require_bound(answers.shaper.policy, bindings)
    with (
        nullcontext() if no_audit else AuditLog(audit_location(audit), capture=capture) as log,
        instrument(audit=log, log_level="warning", log_to_stderr=True),
        bind(**bindings),
    ):
        if url is None:
            raise typer.Exit(serve_command(answers, command or []))
        from sieveline.integrations.proxy.upstream import Target

        if address is None:
            from sieveline.integrations.proxy.bridge import serve_bridge

            serve_bridge(answers, Target(url, headers))
        else:
            from sieveline.integrations.proxy.listener import serve_http

            serve_http(answers, Target(url, headers), *address, allow_host or [])


def _require_bound(policy: Policy, bindings: Mapping[str, Any]) -> None:
    """Nothing can bind a value later, so every call would fail."""
    parameters = [dict(stage.params) for rule in policy.rules for stage in rule.pipeline.stages]
    for found in placeholders_in(parameters):
        if found.kind == "bound" and found.name not in bindings:
            raise InputError(f"the policy has a bound value, so give --bind {found.name}=VALUE")


def _address(listen: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(listen)
    if not found or int(found[2]) > 65535:
        raise InputError(f"--listen takes PORT or HOST:PORT, not {listen!r}")
    return found[1] or "127.0.0.1", int(found[2])


def _headers(given: list[str]) -> dict[str, str]:
    headers = {}
    lines = [*os.environ.get(HEADERS_VARIABLE, "").splitlines(), *given]
    for number, line in enumerate(filter(None, map(str.strip, lines)), 1):
        if not (found := _HEADER.fullmatch(line)):  # it may be a secret, so it is not repeated
            raise InputError(f"header {number} is not 'NAME: VALUE' in printable ASCII")
        headers[found[1].lower()] = found[2]
    return headers
