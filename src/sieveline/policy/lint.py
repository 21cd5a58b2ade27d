"""Finds policies that are valid but do not do what they seem to."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from sieveline.engine.stage import Stage
from sieveline.policy.rule import Rule

_CLIPS = ("truncate_field", "focus")
_BUDGETS = ("trim_to_budget", "focus")
# (earlier stages, later stages, what goes wrong in that order)
_BAD_ORDERS = (
    (_CLIPS, ("quarantine",), "a marker can be cut in half, or cut away unreported"),
    (_CLIPS, ("redact",), "half of a secret is no longer recognised, and gets through"),
    (("redact",), ("allowlist",), "the gate sees changed values"),
    (
        ("dedupe",),
        ("allowlist", "quarantine"),
        "a copy that the gate drops can push out a good one",
    ),
    (_BUDGETS, ("allowlist", "quarantine", "where", "dedupe"), "dropped records use up the budget"),
    (
        ("trim_to_budget",),
        ("rescore", "rank", "pin"),
        "the budget cuts before the best records are known",
    ),
    (("pin",), ("rank", "focus"), "the new order undoes the pin"),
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
    for first, second in combinations(dict.fromkeys(stage.name for stage in stages), 2):
        for firsts, seconds, harm in _BAD_ORDERS:
            if first in firsts and second in seconds:
                yield f"{first} runs before {second}, so {harm}; swap them"
                break


def _lost_fields(stages: Sequence[Stage]) -> Iterator[str]:
    kept: tuple[str, ...] | None = None  # None until a select has run
    flags: list[str] = []
    for stage in stages:
        for field in (field for name in _READS for field in _names(stage.params.get(name))):
            if kept is not None and field != "*" and not _overlaps(field, kept):
                yield f"{stage.name} reads {field!r}, which an earlier select removed"
        if stage.name == "select" and (selected := _names(stage.params["fields"])):
            kept = selected
            yield from (f"select removes the flag {f!r}" for f in flags if f not in selected)
        is_flag = stage.params.get("action") == "flag"
        written = _names(stage.params.get("into")) if is_flag or stage.name == "rescore" else ()
        flags += written if is_flag else ()
        kept = kept and kept + written


def _names(value: Any) -> tuple[str, ...]:
    values = value if isinstance(value, tuple) else (value,)
    return tuple(name for name in values if isinstance(name, str))


def _overlaps(field: str, kept: Sequence[str]) -> bool:
    return any(f"{field}.".startswith(f"{name}.") or name.startswith(f"{field}.") for name in kept)
