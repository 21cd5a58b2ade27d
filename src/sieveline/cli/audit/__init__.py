"""`sieveline audit`."""

from importlib import import_module

import typer

# Each is a module with a function of the same name, or of that name and an underscore.
# All are imported for every audit command, so each imports what is slow inside its function.
_COMMANDS = [
    "list",
    "show",
    "why",
    "checkpoint",
    "verify",
    "prune",
    "export",
    "report",
    "replay",
    "ship",
]

audit = typer.Typer(
    help="Question, check and export the audit log.", no_args_is_help=True, rich_markup_mode=None
)
for _name in _COMMANDS:
    _module = import_module(f"{__name__}.{_name}")
    audit.command(_name)(getattr(_module, f"{_name}_", None) or getattr(_module, _name))
