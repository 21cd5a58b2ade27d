"""Shapes an agent's tool results with deterministic stages, and accounts for every record."""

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

_PENDING = {
    "quarantine": "stages.quarantine",
    "rescore": "stages.rescore",
    "focus": "stages.focus",
    "redact": "stages.redact",
    "where": "stages.where",
    "pin": "stages.pin",
    "instrument": "observe.instrumentation",
    "Instrumentation": "observe.instrumentation",
    "Webhook": "telemetry.webhook",
    "Alert": "telemetry.alerts",
    "AuditLog": "audit.log",
    "Policy": "policy.policy",
    "Shaped": "policy.result",
    "shaped": "policy.decorator",
}


def __getattr__(name: str) -> object:
    import importlib

    if name not in _PENDING:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"sieveline.{_PENDING[name]}"), name)
