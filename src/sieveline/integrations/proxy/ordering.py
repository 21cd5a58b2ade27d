"""Lets quick messages from a server overtake slow ones, wherever the protocol allows it."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from contextvars import copy_context
from typing import Any, NamedTuple

from sieveline.engine.off_loop import shaping_threads
from sieveline.integrations.answers import WATCHED
from sieveline.integrations.definitions import LIST
from sieveline.integrations.descriptions import LIST_RESOURCES
from sieveline.integrations.members import field
from sieveline.integrations.proxy.framing import MAX_MESSAGE_BYTES
from sieveline.integrations.proxy.messages import id_at_edge, parse, starts_with_method
from sieveline.integrations.proxy.pending import Pending
from sieveline.integrations.shaper import warn

_QUICK_BYTES = 1 << 16
_MOST_WAITING_BYTES = 2 * MAX_MESSAGE_BYTES


class Pace(NamedTuple):
    """This only schedules a message. A wrong guess costs time, and lets nothing past the relay."""

    is_slow: bool  # it is large, or it may be a run, which waits for the audit log
    subject: Hashable = None  # messages about one subject keep their order


def pace_of(data: bytes, pending: Pending) -> Pace:
    is_large = len(data) > _QUICK_BYTES
    if not is_large and b'"taskId"' in data:
        return Pace(True, "tasks")
    if starts_with_method(data):
        return Pace(False) if is_large else _pace_of_notification(parse(data).value)
    answer_id = id_at_edge(data, data)
    if answer_id is None and not is_large:
        message = parse(data).value
        if field(message, "method"):
            return _pace_of_notification(message)
        answer_id = field(message, "id")
    request = pending.find(answer_id)
    if request is None:
        return Pace(is_large or data.lstrip().startswith(b"["))
    is_slow = is_large or request.method in WATCHED
    if request.method in (LIST, "initialize", LIST_RESOURCES):
        return Pace(is_slow, request.method)
    return Pace(is_slow, _resource(request.uri))


def _pace_of_notification(message: Any) -> Pace:
    """News of a change must not overtake the answer that it outdates."""
    method = str(field(message, "method"))
    if method == "notifications/tools/list_changed":
        return Pace(False, LIST)
    if method == "notifications/resources/list_changed":
        return Pace(False, LIST_RESOURCES)
    if method == "notifications/resources/updated":
        return Pace(False, _resource(field(message, "params", "uri")))
    return Pace(method.startswith("notifications/tasks"))


def _resource(uri: Any) -> Hashable:
    return ("resource", uri) if type(uri) is str else None


class Scheduler:
    """Does quick work in the caller's thread, and slow work in others."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queues: dict[Hashable, deque[tuple[Callable[[], None], int]]] = {}
        self._waiting_bytes = 0

    def run(self, work: Callable[[], None], pace: Pace, size: int = 0) -> None:
        if pace.subject == "initialize" or not (pace.is_slow or pace.subject in self._queues):
            work()  # nothing may overtake the answer to `initialize`
            return
        subject = pace.subject or object()
        with self._changed:
            self._changed.wait_for(lambda: self._waiting_bytes < _MOST_WAITING_BYTES)
            self._waiting_bytes += size
            is_first = subject not in self._queues
            self._queues.setdefault(subject, deque()).append((work, size))
        if is_first:
            shaping_threads().submit(copy_context().run, self._work_through, subject)

    @property
    def is_idle(self) -> bool:
        return not self._queues

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.is_idle)

    def _work_through(self, subject: Hashable) -> None:
        queue = self._queues[subject]
        while True:
            work, size = queue.popleft()
            try:
                work()
            except Exception as error:
                warn("sieveline.message_dropped", cause=type(error).__name__)
            with self._changed:
                self._waiting_bytes -= size
                self._changed.notify_all()
                if not queue:
                    del self._queues[subject]
                    return
