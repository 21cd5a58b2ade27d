"""The bodies that a webhook sends."""

import html
from typing import Any, NamedTuple

from sieveline.telemetry.alerts import Alert
from sieveline.telemetry.problems import Problem
from sieveline.wording import count

_SLACK_SECTION = 3000  # characters; Slack refuses a message with a longer one


class Message(NamedTuple):
    """One alert, standing for itself and the repeats that were grouped with it."""

    alert: Alert | Problem
    runs: int
    hits: int

    def plus(self, later: "Message | None") -> "Message":
        if later is None:
            return self
        return Message(self.alert, self.runs + later.runs, self.hits + later.hits)


def as_json(message: Message) -> dict[str, Any]:
    alert = message.alert
    if isinstance(alert, Problem):
        return {"event": alert.event, "time": alert.time, **alert.facts, "count": message.runs}
    group = {"runs": message.runs, "hits": message.hits}
    return {"event": "sieveline.quarantine_hit", **alert.as_dict(), "group": group}


def as_slack(message: Message) -> dict[str, Any]:
    alert = message.alert
    if isinstance(alert, Problem):
        headline = f"sieveline: {alert.kind.replace('_', ' ')}"
        facts = [f"{name}: {text}" for name, text in alert.facts.items()]
        return _slack_body(headline, [headline, *facts])
    headline = f"sieveline: {count(message.hits, 'quarantine hit')}"
    if message.runs > 1:
        headline += f" in {message.runs} runs"
    if not alert.enforced:
        headline += " (observe mode: nothing was withheld)"
    labels = {"Run": alert.run_id, "Trace": alert.trace_id, "Tool": alert.tool}
    labels |= {"Tenant": alert.tenant, "User": alert.user, "Session": alert.session}
    labels |= {"Agent": alert.agent, "Service": f"{alert.service} on {alert.host}"}
    labels |= {"Policy": f"{alert.policy or ''} {alert.fingerprint}"}
    lines = [headline, *(f"{name}: {text.strip()}" for name, text in labels.items() if text)]
    for found in alert.findings:
        ids = ", ".join(record_id[:100] for record_id in found.record_ids[:3]) or "no record id"
        lines.append(f"{found.rule} in {found.field} ({found.action}, {found.hits}): {ids}")
    return _slack_body(f"{headline}, run {alert.run_id}", lines)


def _slack_body(notification: str, lines: list[str]) -> dict[str, Any]:
    """Untrusted names appear only in a plain-text block, where Slack links and formats nothing."""
    text = html.escape("\n".join(lines), quote=False)[:_SLACK_SECTION]
    block = {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
    return {"text": notification, "blocks": [block]}
