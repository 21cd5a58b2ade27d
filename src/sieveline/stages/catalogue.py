"""The stages that a policy file can name."""

from collections.abc import Callable
from typing import Any

from sieveline.stages.allowlist import allowlist
from sieveline.stages.budget import trim_to_budget
from sieveline.stages.dedupe import dedupe
from sieveline.stages.focus import focus
from sieveline.stages.pin import pin
from sieveline.stages.quarantine import quarantine
from sieveline.stages.rank import rank
from sieveline.stages.redact import redact
from sieveline.stages.rescore import rescore
from sieveline.stages.select import select
from sieveline.stages.truncate import truncate_field
from sieveline.stages.where import where

_FUNCTIONS: tuple[Callable[..., Any], ...] = (
    allowlist,
    dedupe,
    focus,
    pin,
    quarantine,
    rank,
    redact,
    rescore,
    select,
    trim_to_budget,
    truncate_field,
    where,
)
STAGES = {function.__name__: function for function in _FUNCTIONS}
