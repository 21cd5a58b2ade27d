"""Starts a stdio server, and ends it together with the processes that it started."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from sieveline.errors import InputError

PIPE_BUFFER = 1 << 16
GRACE_SECONDS = 3.0  # between the signal that asks a process to end, and the one that ends it

_HAS_SESSIONS = os.name == "posix"
# Its input closes when the proxy dies, even by SIGKILL. A proxy that ends in order kills it first.
_WATCHER = 'read line; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"'


class ServerProcess:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        try:
            self.child = subprocess.Popen(
                command,
                PIPE_BUFFER,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"{command[0]}: it cannot be started: {error.strerror}") from None
        self._tree = {psutil.Process(self.child.pid)}
        self._watcher = _watch(self.child.pid)

    def living(self) -> set[psutil.Process]:
        """The tree as it is now. Whoever is seen here is still known once its parent has gone."""
        found = set(filter(_is_alive, self._tree)) | self._in_its_session()
        for process in list(found):
            with suppress(psutil.Error):
                found.update(process.children(recursive=True))
        self._tree = set(filter(_is_alive, found))
        return self._tree

    def end(self, number: int = signal.SIGTERM) -> None:
        """Sends the whole tree a signal, and kills whatever outlasts the grace."""
        for process in self.living():
            with suppress(psutil.Error, ValueError):  # Windows has few signals
                process.send_signal(number)
        self._wait(GRACE_SECONDS)
        for _ in range(3):  # a process may start another as it is killed
            for process in self.living():
                with suppress(psutil.Error):
                    process.kill()
            self._wait(0.2)
        if self._watcher:
            self._watcher.kill()
            self._watcher.wait()

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while any(map(_is_alive, self._tree)) and time.monotonic() < deadline:
            time.sleep(0.01)

    def _in_its_session(self) -> set[psutil.Process]:
        members = set()
        for pid in psutil.pids() if _HAS_SESSIONS else ():
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self.child.pid:
                    members.add(psutil.Process(pid))
        return members


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _watch(group: int) -> "subprocess.Popen[bytes] | None":
    try:
        return subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "sieveline-watcher", str(group)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
    except OSError:  # Windows, or an image with no shell
        return None
