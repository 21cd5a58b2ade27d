"""`Webhook`: posts alerts from a thread of its own, grouping repeats and retrying failures."""

import os
import threading
import time
import weakref
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

from sieveline.errors import PolicyError
from sieveline.telemetry.alerts import Alert
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger
from sieveline.telemetry.messages import Message, as_json, as_slack
from sieveline.telemetry.problems import Problem
from sieveline.tokens.json_text import dump

MAX_GROUPS = 50  # past this, new kinds of alert share one group
FIRST_DELAY = 0.25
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
        from sieveline.telemetry.endpoint import Endpoint

        logger()
        self._endpoint = Endpoint(url, headers or {}, timeout)
        self._format = format or ("slack" if self._endpoint.host in _SLACK_HOSTS else "json")
        if self._format not in _FORMATS:
            raise PolicyError(f"Webhook: format must be 'json' or 'slack', not {format!r}")
        if not (0 <= group_seconds <= 86_400 and attempts >= 1 and timeout > 0):
            raise PolicyError(
                "Webhook: group_seconds must be from 0 to 86400, and attempts and timeout above 0"
            )
        self._group_seconds, self._attempts = group_seconds, attempts
        self._reset()
        _webhooks.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._groups: dict[Hashable, _Group] = {}
        self._working = self._flushing = False
        self._idle = threading.Event()
        self._idle.set()

    def __repr__(self) -> str:
        return f"Webhook(<hidden>, format={self._format!r})"

    def __call__(self, alert: Alert) -> None:
        actions = frozenset(finding.action for finding in alert.findings)
        key = alert.tool, alert.tenant, alert.rules, actions, alert.enforced
        self._add(key, Message(alert, 1, alert.hits))

    def post_problem(self, problem: Problem) -> None:
        self._add((problem.kind, problem.facts.get("tool")), Message(problem, 1, 0))

    def _add(self, key: Hashable, message: Message) -> None:
        with self._changed:
            if key not in self._groups and len(self._groups) >= MAX_GROUPS:
                key = getattr(message.alert, "kind", None)
            group = self._groups.setdefault(key, _Group())
            group.waiting = group.waiting.plus(message) if group.waiting else message
            self._idle.clear()
            if not self._working:
                threading.Thread(target=self._work, name="sieveline-webhook", daemon=True).start()
                self._working = True
            if group.due <= time.monotonic():
                self._changed.notify()

    def flush(self, timeout: float = 10.0) -> bool:
        """Posts grouped repeats now. False if something is still unsent after `timeout` seconds."""
        return self.start_flush().wait(timeout)

    def start_flush(self) -> threading.Event:
        with self._changed:
            self._flushing = not self._idle.is_set()
            for group in self._groups.values():
                if group.waiting and group.failures:
                    group.due = 0.0  # it may be the last chance
            self._changed.notify()
        return self._idle

    def _work(self) -> None:
        while turn := self._next_turn():
            group, message = turn
            failure = self._endpoint.post(dump(_FORMATS[self._format](message)))
            with self._changed:
                group.failures = group.failures + 1 if failure else 0
                if failure and failure.passing and group.failures < self._attempts:
                    delay = max(FIRST_DELAY * 2 ** min(group.failures - 1, 10), failure.retry_after)
                    group.waiting = message.plus(group.waiting)
                    group.due = time.monotonic() + min(delay, LONGEST_DELAY)
                    continue
                group.failures = 0
                group.due = time.monotonic() + self._group_seconds
            if failure:
                lost = {"run_id": getattr(message.alert, "run_id", None), "runs": message.runs}
                guarded(logger().error, "sieveline.webhook_failed", error=failure.cause, **lost)

    def _next_turn(self) -> tuple[_Group, Message] | None:
        """Waits for a message to fall due. None once every group has gone quiet."""
        with self._changed:
            while True:
                now = time.monotonic()
                self._groups = {k: g for k, g in self._groups.items() if g.waiting or g.due > now}
                groups = sorted(self._groups.values(), key=lambda group: group.due)
                for group in groups:
                    hurried = self._flushing and not group.failures
                    if group.waiting and (group.due <= now or hurried):
                        message, group.waiting = group.waiting, None
                        return group, message
                if not any(group.waiting for group in groups):
                    self._flushing = False
                    self._idle.set()
                if not groups:
                    self._working = False
                    return None
                self._changed.wait(groups[0].due - now)


_webhooks: weakref.WeakSet[Webhook] = weakref.WeakSet()


def _leave_alerts_to_the_parent() -> None:
    for webhook in _webhooks:
        webhook._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_alerts_to_the_parent)
