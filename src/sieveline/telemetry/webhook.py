"""`Webhook`: posts alerts from a thread of its own, grouping repeats and retrying failures."""

import math
import threading
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

from sieveline.errors import PolicyError
from sieveline.outbound.retry import is_passing, retry_delay
from sieveline.outbound.worker import Progress, Worker
from sieveline.telemetry.alerts import Alert
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger
from sieveline.telemetry.messages import Message, as_json, as_slack
from sieveline.telemetry.problems import Problem
from sieveline.tokens.json_text import dump

MAX_GROUPS = 50  # past this, new kinds of alert share one group
LONGEST_DELAY = 60.0

_FORMATS = {"json": as_json, "slack": as_slack}
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")


@dataclass
class _Group:
    waiting: Message | None = None
    due: float = 0.0
    failures: int = 0


class Webhook:
    """Give it to `instrument(on_quarantine=...)`. The URL is treated as a secret.

    The first alert is posted at once. Repeats, with the same tool, tenant and rules, are posted
    as one message every `group_seconds`. `format` is "slack" for Slack's own hosts, else "json".
    """

    def __init__(
        self,
        url: str,
        *,
        format: Literal["json", "slack"] | None = None,
        headers: Mapping[str, str] | None = None,
        group_seconds: float = 60.0,
        attempts: int = 12,
        timeout: float = 5.0,
    ) -> None:
        # Imported now: a fork in the middle of an import by the thread would hang the child.
        from sieveline.outbound.http import HttpClient, parse_url

        logger()
        parsed = parse_url(url)
        if parsed is None:
            raise PolicyError("Webhook: the URL must be http(s)://, in ASCII and with no spaces")
        self._format = format or ("slack" if parsed.hostname in _SLACK_HOSTS else "json")
        if self._format not in _FORMATS:
            raise PolicyError(f"Webhook: format must be 'json' or 'slack', not {format!r}")
        if not (0 <= group_seconds <= 86_400 and attempts >= 1 and timeout > 0):
            raise PolicyError(
                "Webhook: group_seconds must be from 0 to 86400, and attempts and timeout above 0"
            )
        self._client = HttpClient(parsed, headers or {}, timeout)
        self._group_seconds, self._attempts = group_seconds, attempts
        self._reset()
        self._worker = Worker(self._work, after_fork=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._groups: dict[Hashable, _Group] = {}

    def __repr__(self) -> str:
        return f"Webhook(<hidden>, format={self._format!r})"

    def __call__(self, alert: Alert) -> None:
        actions = frozenset(finding.action for finding in alert.findings)
        key = alert.tool, alert.tenant, alert.rules, actions, alert.enforced
        self._add(key, "hits", Message(alert, 1, alert.hits))

    def post_problem(self, problem: Problem) -> None:
        self._add((problem.kind, problem.facts.get("tool")), problem.kind, Message(problem, 1, 0))

    def flush(self, timeout: float = 10.0) -> bool:
        """Posts grouped repeats now. False if something is still unsent after `timeout` seconds."""
        done = self.start_flush(timeout)
        return done is None or done.wait(timeout)

    def start_flush(self, timeout: float) -> threading.Event | None:
        with self._lock:
            for group in self._groups.values():
                if group.waiting:
                    group.due = 0.0  # even in a back-off: it may be the last chance
            return self._worker.start_flush(timeout) if self._groups else None

    def _add(self, key: Hashable, shared_key: str, message: Message) -> None:
        with self._lock:
            if key not in self._groups and len(self._groups) >= MAX_GROUPS:
                key = shared_key
            group = self._groups.setdefault(key, _Group())
            group.waiting = group.waiting.plus(message) if group.waiting else message
            self._worker.wake(group.due - time.monotonic())

    def _work(self, is_flushing: bool) -> Progress:
        with self._lock:
            groups = list(self._groups.values())
        for group in groups:
            if group.due <= time.monotonic() or (is_flushing and not group.failures):
                guarded(self._send, group)
        with self._lock:
            now = time.monotonic()
            self._groups = {k: g for k, g in self._groups.items() if g.waiting or g.due > now}
            due = min((group.due for group in self._groups.values()), default=math.inf)
        return Progress(not any(group.failures for group in groups), due - now)

    def _send(self, group: _Group) -> None:
        from sieveline.outbound.http import Unanswered

        with self._lock:
            message, group.waiting = group.waiting, None
        if message is None:
            return
        body = dump(_FORMATS[self._format](message))
        try:
            status, _, _, asked = self._client.request("POST", body, "application/json")
            failure = None if status < 300 else f"HTTP {status}"
            may_pass = is_passing(status)
        except Unanswered as error:
            failure, may_pass, asked = str(error), error.is_passing, 0.0
        with self._lock:
            if may_pass and group.failures + 1 < self._attempts:
                group.failures += 1
                group.waiting = message.plus(group.waiting)
                group.due = time.monotonic() + retry_delay(group.failures, asked, LONGEST_DELAY)
                return
            group.failures, group.due = 0, time.monotonic() + self._group_seconds
        if failure:
            run_id = getattr(message.alert, "run_id", None)
            logger().error(
                "sieveline.webhook_failed", error=failure, run_id=run_id, runs=message.runs
            )
