"""Shapes an agent's tool results with deterministic stages, and accounts for every record."""

from importlib import import_module
from typing import TYPE_CHECKING

from sieveline import tokens
from sieveline.engine.pipeline import Pipeline, pipeline
from sieveline.engine.placeholders import arg, bind, bound
from sieveline.engine.stage import stage
from sieveline.errors import AuditError, InputError, PolicyError, SievelineError
from sieveline.observe.tracing import Trace, trace
from sieveline.stages.allowlist import allowlist
from sieveline.stages.budget import trim_to_budget
from sieveline.stages.dedupe import dedupe
from sieveline.stages.gate import gate
from sieveline.stages.merge import merge
from sieveline.stages.rank import rank
from sieveline.stages.select import select
from sieveline.stages.truncate import truncate_field

# These load on first use, which halves the time of `import sieveline`.
_LAZY = {
    "Alert": "telemetry.alerts",
    "AuditLog": "audit.audit_log",
    "Instrumentation": "observe.instrumentation",
    "Policy": "policy.policy",
    "Shaped": "policy.policy",
    "Webhook": "telemetry.webhook",
    "focus": "stages.focus",
    "instrument": "observe.instrumentation",
    "pin": "stages.pin",
    "quarantine": "stages.quarantine",
    "redact": "stages.redact",
    "rerank": "stages.rerank",
    "rescore": "stages.rescore",
    "screen": "stages.screen.decorator",
    "shaped": "policy.decorator",
    "trim_lines": "stages.trim_lines",
    "where": "stages.where",
}

if TYPE_CHECKING:
    from sieveline.audit.audit_log import AuditLog
    from sieveline.observe.instrumentation import Instrumentation, instrument
    from sieveline.policy.decorator import shaped
    from sieveline.policy.policy import Policy, Shaped
    from sieveline.stages.focus import focus
    from sieveline.stages.pin import pin
    from sieveline.stages.quarantine import quarantine
    from sieveline.stages.redact import redact
    from sieveline.stages.rerank import rerank
    from sieveline.stages.rescore import rescore
    from sieveline.stages.screen.decorator import screen
    from sieveline.stages.trim_lines import trim_lines
    from sieveline.stages.where import where
    from sieveline.telemetry.alerts import Alert
    from sieveline.telemetry.webhook import Webhook
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'sieveline' has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(f"sieveline.{_LAZY[name]}"), name)
        return found

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Alert",
    "AuditError",
    "AuditLog",
    "InputError",
    "Instrumentation",
    "Pipeline",
    "Policy",
    "PolicyError",
    "Shaped",
    "SievelineError",
    "Trace",
    "Webhook",
    "allowlist",
    "arg",
    "bind",
    "bound",
    "dedupe",
    "focus",
    "gate",
    "instrument",
    "merge",
    "pin",
    "pipeline",
    "quarantine",
    "rank",
    "redact",
    "rerank",
    "rescore",
    "screen",
    "select",
    "shaped",
    "stage",
    "tokens",
    "trace",
    "trim_lines",
    "trim_to_budget",
    "truncate_field",
    "where",
]
