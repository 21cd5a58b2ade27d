"""Whose run it was. These reach spans, logs and alerts, and are never metric labels."""

from sieveline.engine.run import Run
from sieveline.telemetry.text import escape_for_display

_NAMES = ("tenant", "user", "session", "agent", "call")


def identity(run: Run) -> dict[str, str]:
    """Those that are known, made printable."""
    known = {name: getattr(run, name) for name in _NAMES if name in run.bindings}
    known |= {"tool": run.tool, "policy": run.policy.name}
    return {name: escape_for_display(text) for name, text in known.items() if text}
