"""What `run` and `proxy` both do before they shape anything."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from sieveline.audit.audit_log import AuditLog
from sieveline.audit.log.encoding import Capture
from sieveline.cli.common import audit_location
from sieveline.engine.placeholders import NO_DEFAULT, bind, placeholders_in
from sieveline.errors import InputError
from sieveline.observe.instrumentation import instrument
from sieveline.shaping.rule import Rule

_OPTIONS = {"arg": "--arg", "bound": "--bind"}


def require_values(rules: Iterable[Rule], **given: Mapping[str, Any]) -> None:
    """`given` has the values for each kind of placeholder that nothing can supply later."""
    parameters = [dict(stage.params) for rule in rules for stage in rule.pipeline.stages]
    for found in placeholders_in(parameters):
        if (
            found.kind in given
            and found.default is NO_DEFAULT
            and found.name not in given[found.kind]
        ):
            raise InputError(
                f"the policy needs a value, so give {_OPTIONS[found.kind]} {found.name}=VALUE"
            )


@contextmanager
def recording(
    audit: str | None, capture: str | None, no_audit: bool, bindings: Mapping[str, Any]
) -> Iterator[None]:
    if capture and no_audit:
        raise InputError("--capture keeps inputs in the audit log, so it cannot go with --no-audit")
    kept: Capture = "hits" if capture == "hits" else bool(capture)
    with (
        nullcontext() if no_audit else AuditLog(audit_location(audit), capture=kept) as log,
        instrument(audit=log, log_level="warning", log_to_stderr=True),
        bind(**bindings),
    ):
        yield
