"""Finds policies that are valid but do not do what they seem to."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from sieveline.engine.roles import Role
from sieveline.engine.stage import Stage
from sieveline.shaping.rule import Rule

_GUARDS = Role.GATE | Role.SCREEN
# (earlier roles, later roles, what goes wrong in that order)
_BAD_ORDERS = (
    (Role.CLIP, Role.SCREEN, "a marker can be cut in half, or cut away unreported"),
    (Role.CLIP, Role.REDACTION, "half of a secret is no longer recognised, and gets through"),
    (Role.REDACTION, Role.GATE, "the gate sees changed values"),
    (Role.DEDUPE, _GUARDS, "a copy that the gate drops can push out a good one"),
    (Role.BUDGET, _GUARDS | Role.DEDUPE, "dropped records use up the budget"),
    (
        Role.BUDGET,
        Role.SCORE | Role.ORDER | Role.PIN,
        "the budget cuts before the best records are known",
    ),
    (Role.PIN, Role.ORDER, "the new order undoes the pin"),
)
_READS = ("field", "fields", "key", "by")


def warnings_for(rules: Sequence[Rule]) -> list[str]:
    warnings = []
    for number, rule in enumerate(rules, 1):
        found = [*_order_problems(rule.pipeline.stages), *_lost_fields(rule.pipeline.stages)]
        if earlier := next((r for r in rules[: number - 1] if _covers(r, rule)), None):
            found.append(f"it never applies, because {earlier.match!r} comes first")
        warnings += [f"rule {number} ({rule.match}): {problem}" for problem in dict.fromkeys(found)]
    return warnings


def _covers(earlier: Rule, later: Rule) -> bool:
    only_stars = not set("?[") & set(earlier.match + later.match)
    return earlier.match in ("*", later.match) or (only_stars and earlier.matches(later.match))


def _order_problems(stages: Sequence[Stage]) -> Iterator[str]:
    # Only the first of each kind counts: a later one has had its turn already.
    roles = {stage.name: stage.role for stage in stages}
    for first, second in combinations(roles, 2):
        for earlier, later, harm in _BAD_ORDERS:
            is_bad = roles[first] & earlier and roles[second] & later
            chooses_the_best = Role.ORDER in roles[first] and Role.SCORE in later
            if is_bad and not chooses_the_best:
                yield f"{first} runs before {second}, so {harm}; swap them"
                break


def _lost_fields(stages: Sequence[Stage]) -> Iterator[str]:
    kept: tuple[str, ...] | None = None  # None until a projection has run
    projection = ""
    flags: list[str] = []
    for stage in stages:
        for field in (field for name in _READS for field in _names(stage.params.get(name))):
            if kept is not None and field != "*" and not _overlaps(field, kept):
                yield f"{stage.name} reads {field!r}, which an earlier {projection} removed"
        selected = _names(stage.params.get("fields"))
        if Role.PROJECTION in stage.role and selected:
            kept, projection = selected, stage.name
            yield from (f"{projection} removes the flag {f!r}" for f in flags if f not in kept)
        written = _names(stage.params.get("into"))
        is_flag = stage.params.get("action") == "flag"
        if is_flag:
            flags += written
        if kept and (is_flag or Role.SCORE in stage.role):
            kept += written


def _names(value: Any) -> tuple[str, ...]:
    values = value if isinstance(value, tuple) else (value,)
    return tuple(name for name in values if isinstance(name, str))


def _overlaps(field: str, kept: Sequence[str]) -> bool:
    return any(f"{field}.".startswith(f"{name}.") or name.startswith(f"{field}.") for name in kept)
