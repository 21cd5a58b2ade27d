"""What a package needs to define a stage as the built-in ones are defined."""

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.errors import PolicyError, missing_extra
from sieveline.records.intake import Records
from sieveline.stages.rescore import record_texts
from sieveline.stages.text.query import check_query
from sieveline.stages.text.stems import STEM_SCORES_VERSION, stem_scores

__all__ = [
    "STEM_SCORES_VERSION",
    "Account",
    "Apply",
    "Definition",
    "PolicyError",
    "Records",
    "Role",
    "call_stage",
    "check_query",
    "missing_extra",
    "params",
    "record_texts",
    "stem_scores",
]
