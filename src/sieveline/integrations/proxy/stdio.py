"""Runs a stdio server as a child, and relays between it and this process's own stdio."""

import contextvars
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, BinaryIO, cast

from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy.framing import TOO_LARGE, Line, lines
from sieveline.integrations.proxy.messages import refused_as_too_large
from sieveline.integrations.proxy.ordering import Pace, Scheduler, pace_of
from sieveline.integrations.proxy.processes import PIPE_BUFFER, ServerProcess
from sieveline.integrations.proxy.relay import Relay, Routed
from sieveline.integrations.proxy.stopping import on_stop_signal
from sieveline.observe.publisher import answering

DRAIN_SECONDS = 30  # how long to wait for the next answer once the input has closed
EXIT_SECONDS = 5  # how long a server has to exit by itself once either of its pipes has closed
ENDLESS = "subscriptions/listen"

_QUIET_SECONDS = 1.0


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
    return open(0, "rb", PIPE_BUFFER, closefd=False), Output(open(protocol, "wb"))


def in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()


def serve_command(answers: Answers, command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Relays until the server ends or a signal comes, and returns the server's exit status."""
    # Each is a signal's number, or None when the server has exited or must be made to.
    endings: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    on_stop_signal(endings.put)
    server = ServerProcess(command, environment)
    pipes = _Pipes(answers, server)

    def end_after(work: Callable[[], object], seconds: float) -> None:
        try:
            work()
            time.sleep(seconds)
        finally:
            endings.put(None)

    in_background(partial(end_after, pipes.relay_requests, EXIT_SECONDS))
    in_background(partial(end_after, pipes.relay_answers, EXIT_SECONDS))
    in_background(partial(end_after, server.child.wait, 0))
    number = _next_ending(endings)
    server.end(number or signal.SIGTERM)
    ended = time.monotonic()
    deadline = ended + (DRAIN_SECONDS if number is None else 1)
    while pipes.has_answers_left(ended) and time.monotonic() < deadline:
        with suppress(queue.Empty):
            if endings.get(timeout=0.01):
                break
    status = server.child.wait()
    return status if status >= 0 else 128 - status


def _next_ending(endings: "queue.SimpleQueue[int | None]") -> int | None:
    while True:
        with suppress(queue.Empty):  # a signal that lands on another thread wakes no wait
            return endings.get(timeout=0.5)


class _Pipes:
    """The two directions, each of which is read by a thread of its own."""

    def __init__(self, answers: Answers, server: ServerProcess) -> None:
        assert server.child.stdin
        self._answers = answers
        self._server = server
        self._relay = Relay(answers)
        self._scheduler = Scheduler()
        self._requests, self._to_client = own_streams()
        self._to_server = Output(server.child.stdin)
        self._quiet_since: float | None = None  # set while waiting for the server's next line
        self._has_read_all = False

    def relay_requests(self) -> None:
        try:
            for line in lines(self._requests):
                self._take_request(line)
            self._wait_for_answers()
            self._server.living()
        finally:
            self._to_server.close()

    def relay_answers(self) -> None:
        self._answers.shaper.warm_up()
        self._quiet_since = time.monotonic()
        for line in lines(cast("BinaryIO", self._server.child.stdout)):
            self._quiet_since = None
            self._take_answer(line)
            self._quiet_since = time.monotonic()
        self._has_read_all = True

    def has_answers_left(self, ended: float) -> bool:
        """Once the server has ended. A daemon that it left may hold the pipe open for ever."""
        since = self._quiet_since
        is_quiet = since is not None and time.monotonic() - max(since, ended) > _QUIET_SECONDS
        return not ((self._has_read_all or is_quiet) and self._scheduler.is_idle)

    def _take_request(self, line: Line) -> None:
        if not line.rest:
            routed = self._relay.from_client(line.data)
            self._to_server.send(routed.to_server, routed.to_server is line.data)
            if routed.own_answers:
                self._scheduler.run(partial(self._answer_here, routed), Pace(routed.may_wait))
        elif self._relay.enforces:
            self._to_client.send(refused_as_too_large(line))
        else:
            self._to_server.pass_on(line)

    def _take_answer(self, line: Line) -> None:
        if not line.rest:
            if not line.data.endswith(b"\n"):  # the last, which would run into one that it overtook
                self._scheduler.wait_until_idle()
            pace = pace_of(line.data, self._relay.pending)
            self._scheduler.run(partial(self._forward, line.data), pace, len(line.data))
        elif self._relay.enforces:
            self._to_client.send(self._relay.unreadable(line.data, line.skip(), TOO_LARGE))
        else:
            self._to_client.pass_on(line)

    def _answer_here(self, routed: Routed) -> None:
        self._to_client.send(routed.to_client())

    def _forward(self, data: bytes) -> None:
        with answering():
            answer = self._relay.from_server(data)
            self._to_client.send(answer, answer is data)

    def _wait_for_answers(self) -> None:
        """Many servers drop the work in flight when their input closes."""
        before, deadline = None, 0.0
        while count := sum(request.method != ENDLESS for request in self._relay.pending.open()):
            if count != before:
                before, deadline = count, time.monotonic() + DRAIN_SECONDS
            if time.monotonic() > deadline:
                return
            time.sleep(0.01)
