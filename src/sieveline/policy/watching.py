"""Loads a policy file again when it changes."""

import os
import threading
import time
from pathlib import Path

from sieveline.errors import PolicyError
from sieveline.policy.file import Settings, read_policy

_SETTLING = 0.05  # seconds without a change, so that half of a file is not taken for all of it
_MOST_WAITS = 10

Version = tuple[int, ...] | None


class WatchedFile:
    """Each call looks at the file, so there is no thread to start, or to lose in a fork."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).absolute()
        self._version = self._current_version()
        self._settings = read_policy(path)
        self._lock = threading.Lock()

    def settings(self, is_shadow: bool = False) -> Settings:
        """A shadow protects nothing, so its troubles are only logged."""
        if self._current_version() != self._version:
            with self._lock:
                if self._current_version() != self._version:
                    self._load(is_shadow)
        return self._settings

    def _load(self, is_shadow: bool) -> None:
        from sieveline.telemetry.guard import guarded
        from sieveline.telemetry.logs import logger
        from sieveline.telemetry.problems import ProblemKind, report_problem

        def log(event: str, **facts: str) -> None:
            guarded(lambda: logger().warning(event, path=str(self._path), **facts))

        version = self._settled_version()
        was_enforced = self._settings.mode == "enforce"
        try:
            self._settings = read_policy(self._path)
        except PolicyError as error:
            if is_shadow:
                log("sieveline.shadow_broken", cause=str(error))
            else:
                report_problem(ProblemKind.POLICY_BROKEN, path=self._path, cause=error)
        else:
            log("sieveline.policy_reloaded")
            if was_enforced and self._settings.mode != "enforce" and not is_shadow:
                report_problem(ProblemKind.ENFORCEMENT_OFF, path=self._path)
        self._version = version

    def _settled_version(self) -> Version:
        version = self._current_version()
        for _ in range(_MOST_WAITS):
            time.sleep(_SETTLING)
            earlier, version = version, self._current_version()
            if version == earlier:
                break
        return version

    def _current_version(self) -> Version:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
