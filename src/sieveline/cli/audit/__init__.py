"""`sieveline audit`."""

from sieveline.cli.groups import LazyGroup

audit = LazyGroup(
    __name__,
    ("list", "show", "why", "checkpoint", "verify", "prune", "export", "report", "replay", "ship"),
    "Question, check and export the audit log.",
)
