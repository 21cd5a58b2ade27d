"""Runs a stdio server as a child, and relays between it and this process's own stdio."""

import contextvars
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, BinaryIO, cast

from sieveline.errors import InputError
from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy.framing import TOO_LARGE, Line, lines
from sieveline.integrations.proxy.relay import Relay, refused_as_too_large

DRAIN_SECONDS = 30  # how long to wait for the next answer once the input has closed
ENDLESS = "subscriptions/listen"

_BUFFER = 1 << 16


class Output:
    """Writes whole lines from any thread. Once the reader has gone, it writes nothing."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._lock = threading.Lock()

    def send(self, data: bytes | None, as_it_came: bool = False) -> None:
        if data is not None:
            with self._lock:
                self._write(data if as_it_came or data.endswith(b"\n") else data + b"\n")

    def pass_on(self, line: Line) -> None:
        with self._lock:
            self._write(line.data)
            for piece in line.rest or ():
                self._write(piece)

    def close(self) -> None:
        with self._lock, suppress(OSError):
            self._stream.close()

    def _write(self, data: bytes) -> None:
        with suppress(OSError, ValueError):
            self._stream.write(data)
            self._stream.flush()


def own_streams() -> tuple[BinaryIO, Output]:
    """Takes stdout for the protocol. Whatever else this process prints goes to stderr."""
    protocol = os.dup(1)
    os.dup2(2, 1)
    return open(0, "rb", _BUFFER, closefd=False), Output(open(protocol, "wb"))


def in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()


def serve_command(answers: Answers, command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Relays until the server ends, and returns its exit status."""
    try:
        child = subprocess.Popen(
            command, _BUFFER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
    except OSError as error:
        raise InputError(f"{command[0]}: it cannot be started: {error.strerror}") from None
    assert child.stdin and child.stdout
    for name in "SIGINT", "SIGTERM", "SIGHUP":
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: child.send_signal(number))
    relay = Relay(answers)
    requests, client = own_streams()
    server = Output(child.stdin)

    def relay_requests() -> None:
        try:
            for line in lines(requests):
                if not line.rest:
                    routed = relay.from_client(line.data)
                    server.send(routed.to_server, routed.to_server is line.data)
                    client.send(routed.to_client)
                elif relay.enforces:
                    client.send(refused_as_too_large(line))
                else:
                    server.pass_on(line)
            _wait_for_answers(relay)
        finally:
            server.close()

    in_background(relay_requests)
    answers.shaper.warm_up()
    for line in lines(cast("BinaryIO", child.stdout)):
        if not line.rest:
            answer = relay.from_server(line.data)
            client.send(answer, answer is line.data)
        elif relay.enforces:
            client.send(relay.unreadable(line.data, line.skip(), TOO_LARGE))
        else:
            client.pass_on(line)
    client.close()
    status = child.wait()
    return status if status >= 0 else 128 - status


def _wait_for_answers(relay: Relay) -> None:
    """Many servers drop the work in flight when their input closes."""
    before, deadline = None, 0.0
    while count := sum(request.method != ENDLESS for request in relay.pending.open()):
        if count != before:
            before, deadline = count, time.monotonic() + DRAIN_SECONDS
        if time.monotonic() > deadline:
            return
        time.sleep(0.01)
