"""What a package needs to define a stage as the built-in ones are defined."""

from sieveline.engine import params
from sieveline.engine.account import Account, Apply
from sieveline.engine.definition import Definition
from sieveline.engine.plain_call import call_stage
from sieveline.engine.roles import Role
from sieveline.records.intake import Records

__all__ = ["Account", "Apply", "Definition", "Records", "Role", "call_stage", "params"]
