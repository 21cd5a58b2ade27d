"""Asks a stdio server for its tools, and calls none of them."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from typing import Any

from sieveline.errors import InputError
from sieveline.integrations.members import field
from sieveline.integrations.proxy.framing import MAX_MESSAGE_BYTES
from sieveline.integrations.proxy.messages import Message, parse
from sieveline.integrations.proxy.processes import ServerProcess
from sieveline.tokens.json_text import dump

PATIENCE = 60.0  # seconds; a server may have to be installed first
_MOST_PAGES = 1000


def list_tools(command: Sequence[str], environment: Mapping[str, str]) -> list[Message]:
    server = ServerProcess(command, environment)
    deadline = threading.Timer(PATIENCE, server.end)
    deadline.daemon = True
    deadline.start()
    try:
        return _Conversation(server, command[0]).tools()
    finally:
        deadline.cancel()
        server.end()


class _Conversation:
    def __init__(self, server: ServerProcess, name: str) -> None:
        assert server.child.stdin and server.child.stdout
        self._requests, self._answers = server.child.stdin, server.child.stdout
        self._name = name
        self._ids = count(1)

    def tools(self) -> list[Message]:
        client = {"name": "sieveline", "version": version("sieveline")}
        greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self._ask("initialize", greeting)
        self._send({"method": "notifications/initialized"})
        tools: list[Message] = []
        params: Message = {}
        for _ in range(_MOST_PAGES):
            page = self._ask("tools/list", params)
            listed = field(page, "tools")
            if type(listed) is list:
                tools += [tool for tool in listed if type(field(tool, "name")) is str]
            params = {"cursor": field(page, "nextCursor")}
            if params["cursor"] is None:
                return tools
        raise InputError(f"{self._name}: its list of tools has over {_MOST_PAGES:,} pages")

    def _ask(self, method: str, params: Message) -> Any:
        request_id = next(self._ids)
        self._send({"id": request_id, "method": method, "params": params})
        while line := self._answers.readline(MAX_MESSAGE_BYTES):
            message = parse(line).value
            if field(message, "id") != request_id or field(message, "method") is not None:
                continue
            if "result" not in message:
                code = field(message, "error", "code")
                raise InputError(f"{self._name}: it answered {method} with the error {code!r:.20}")
            return message["result"]
        raise InputError(
            f"{self._name}: it ended, or took over {PATIENCE:.0f} seconds, without answering "
            f"{method}; is it an MCP server on stdio?"
        )

    def _send(self, message: Message) -> None:
        with suppress(OSError):  # that it has ended shows when its answer is read
            self._requests.write(dump({"jsonrpc": "2.0", **message}) + b"\n")
            self._requests.flush()
