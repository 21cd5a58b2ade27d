"""The roles of a stored run's steps. An entry holds only their stages' names."""

from sieveline.engine.roles import Role
from sieveline.engine.run import Run, Step


def role_of(step: Step) -> Role:
    """That of the built-in stage of this name. A log must not make us import any other."""
    from sieveline.stages.catalogue import STAGES  # it loads every stage

    if step.stage not in STAGES:
        return Role.NONE
    role: Role = vars(STAGES[step.stage])["sieveline_definition"].role
    return role


def with_roles(run: Run) -> Run:
    return run._replace(steps=[step._replace(role=role_of(step)) for step in run.steps])
