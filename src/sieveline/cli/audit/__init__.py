"""`sieveline audit`."""

from sieveline.cli.groups import LazyGroup

audit = LazyGroup(
    __name__,
    (
        *("list", "show", "why", "match", "spread", "allow"),
        *("key", "checkpoint", "verify", "rotate", "prune", "erase"),
        *("export", "report", "replay", "compare", "ship"),
    ),
    "Question, check and export the audit log.",
)
