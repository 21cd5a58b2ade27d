"""`Webhook`: posts alerts from a thread of its own, grouping repeats and retrying failures."""

import base64
import os
import re
import threading
import time
import weakref
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sieveline.errors import PolicyError
from sieveline.telemetry.alerts import Alert
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger
from sieveline.telemetry.messages import Message, as_json, as_slack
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


class _Failure(NamedTuple):
    cause: str  # never the error's message, which may quote the URL
    passing: bool = True
    retry_after: float = 0.0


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
        self._url, host, credentials = _parse(url)
        self._format = format or ("slack" if host in _SLACK_HOSTS else "json")
        if self._format not in _FORMATS:
            raise PolicyError(f"Webhook: format must be 'json' or 'slack', not {format!r}")
        if not (0 <= group_seconds <= 86_400 and attempts >= 1 and timeout > 0):
            raise PolicyError(
                "Webhook: group_seconds must be from 0 to 86400, and attempts and timeout above 0"
            )
        self._headers = {"Content-Type": "application/json", "User-Agent": "sieveline"}
        self._headers |= {**credentials, **(headers or {})}
        self._group_seconds, self._attempts, self._timeout = group_seconds, attempts, timeout
        self._reset()
        _webhooks.add(self)

    def __repr__(self) -> str:
        return f"Webhook(<hidden>, format={self._format!r})"

    def __call__(self, alert: Alert) -> None:
        actions = frozenset(finding.action for finding in alert.findings)
        key: Hashable = alert.tool, alert.tenant, alert.rules, actions, alert.enforced
        message = Message(alert, 1, alert.hits)
        with self._changed:
            if key not in self._groups and len(self._groups) >= MAX_GROUPS:
                key = None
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

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._groups: dict[Hashable, _Group] = {}
        self._working = self._flushing = False
        self._idle = threading.Event()
        self._idle.set()

    def _work(self) -> None:
        while turn := self._next_turn():
            group, message = turn
            failure = self._post(message)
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
                lost = {"run_id": message.alert.run_id, "runs": message.runs}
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

    def _post(self, message: Message) -> _Failure | None:
        # Not urllib3, which writes the URL's path to its log.
        import urllib.request as http

        from opentelemetry import context

        # Built by hand so that it follows no redirect, which would turn the POST into a GET.
        opener = http.OpenerDirector()
        for handler in (http.ProxyHandler, http.HTTPHandler, http.HTTPSHandler):
            opener.add_handler(handler())
        # An application that traces its HTTP calls would put the URL in a span.
        token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        try:
            request = http.Request(self._url, dump(_FORMATS[self._format](message)), self._headers)
            with opener.open(request, timeout=self._timeout) as response:
                status, wait = response.status, response.headers.get("Retry-After", "")
        except Exception as error:
            return _Failure(type(error).__name__)
        finally:
            context.detach(token)
        if 200 <= status < 300:
            return None
        passing = status >= 500 or status in (408, 429)
        return _Failure(f"HTTP {status}", passing, float(wait) if wait.isdecimal() else 0.0)


def _parse(url: str) -> tuple[str, str, dict[str, str]]:
    """The URL without its credentials, its host, and the header that carries the credentials."""
    from urllib.parse import unquote, urlsplit

    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.port != 0
    except (ValueError, AttributeError):
        valid = False
    if not (valid and parts.hostname and re.fullmatch(r"[!-~]+", url.strip())):
        raise PolicyError("Webhook: the URL must be http:// or https://, in ASCII with no spaces")
    user, _, address = parts.netloc.rpartition("@")
    basic = "Basic " + base64.b64encode(unquote(user).encode()).decode()
    headers = {"Authorization": basic} if user else {}
    return parts._replace(netloc=address).geturl(), parts.hostname, headers


_webhooks: weakref.WeakSet[Webhook] = weakref.WeakSet()


def _leave_alerts_to_the_parent() -> None:
    for webhook in _webhooks:
        webhook._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_alerts_to_the_parent)
