"""`report_problem`: how any code pages someone about a thing that is not a quarantine hit."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from sieveline.telemetry.guard import guarded
from sieveline.telemetry.logs import logger
from sieveline.telemetry.text import escape_for_display


class ProblemKind(StrEnum):
    """Each has an alert rule and a runbook."""

    AUDIT_LOG_REPLACED = "audit_log_replaced"  # or deleted
    TOOL_CHANGED = "tool_changed"
    POLICY_BROKEN = "policy_broken"
    ENFORCEMENT_OFF = "enforcement_off"


@dataclass(frozen=True)
class Problem:
    kind: ProblemKind
    time: float  # in seconds since the epoch
    facts: Mapping[str, str]  # with "tool", if it concerns one

    @property
    def event(self) -> str:
        return f"sieveline.{self.kind}"


_listener: Callable[[Problem], object] | None = None
# Opening a log or a policy can find a problem just before `instrument()` is called.
unheard: deque[Problem] = deque(maxlen=32)


def report_problem(kind: ProblemKind, *, tool: str | None = None, **facts: object) -> None:
    """Logs `sieveline.<kind>`. Under `instrument()`, also counts it and posts it to webhooks.

    `facts` are paths, names, digests and error types, and never record text. It never raises.
    Call it once for each occurrence, not for each run that the problem affects.
    """
    guarded(_report, kind, {"tool": tool, **facts})


def listen(listener: Callable[[Problem], object] | None) -> None:
    global _listener
    _listener = listener
    while listener and unheard:
        guarded(listener, unheard.popleft())


def _report(kind: ProblemKind, facts: Mapping[str, object]) -> None:
    printable = {
        name: escape_for_display(value) for name, value in facts.items() if value is not None
    }
    problem = Problem(ProblemKind(kind), time.time(), printable)
    guarded(logger().error, problem.event, **printable)
    (_listener or unheard.append)(problem)
