"""Turns stages' accounts into steps in which each record has exactly one fate."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from sieveline.engine.account import Account
from sieveline.engine.ids import Scrubber
from sieveline.engine.run import FILTERED, OVER_BUDGET, Change, Drop, Hit, Step

PINNED = "pinned"


def in_positions(
    account: Account, positions: Sequence[int]
) -> tuple[list[Drop], list[Change], list[Hit]]:
    """An account's drops, changes and hits, by position in the run's input."""
    at = positions.__getitem__
    drops = []
    for reason, indexes, originals in account.drops:
        if originals:
            pairs = sorted(zip(map(at, indexes), map(at, originals), strict=True))
            drops.append(Drop(reason, *map(list, zip(*pairs, strict=True))))
        else:
            drops.append(Drop(reason, sorted(map(at, indexes))))
    changes = [Change(kind, sorted(map(at, indexes))) for kind, indexes in account.changes]
    hits = [
        hit if hit.position is None else Hit(at(hit.position), *hit[1:]) for hit in account.hits
    ]
    return drops, changes, hits


def settle_custom(
    step: Step, nested: Sequence[Step], before: Sequence[int], after: Sequence[int | None]
) -> list[Step]:
    """The steps of the stages that a custom stage called, and then its own.

    A nested drop stands only if the record did not come out after all, and only once.
    """
    settled = set(after)
    steps = []
    for inner in nested:
        drops = [kept for drop in inner.drops if (kept := _unsettled(drop, settled)).positions]
        rebuilt = [position for position in inner.rebuilt if position not in settled]
        settled.update(rebuilt, *(drop.positions for drop in drops))
        steps.append(inner._replace(drops=drops, rebuilt=rebuilt))
    inputs = set(before)
    gone = sorted(inputs - settled)
    # Once new records have appeared, any that is gone may live on in one of them.
    if gone and not inputs.issuperset(after):
        return [*steps, step._replace(rebuilt=gone)]
    return [*steps, step._replace(drops=[Drop(FILTERED, gone)] if gone else [])]


def _unsettled(drop: Drop, settled: set[int | None]) -> Drop:
    mask = [position not in settled for position in drop.positions]
    return Drop(drop.reason, *(list(compress(part, mask)) for part in drop[1:]))


def with_pins_lost(steps: Sequence[Step]) -> list[Step]:
    """Notes on each step how many pinned records its budget dropped."""
    pinned: set[int] = set()
    noted = []
    for step in steps:
        for change in step.changes:
            if change.kind == PINNED:
                pinned.update(change.positions)
        if pinned:
            cut = (drop.positions for drop in step.drops if drop.reason == OVER_BUDGET)
            if lost := sum(len(pinned.intersection(positions)) for positions in cut):
                step = step._replace(details={**step.details, "pinned_lost": lost})
        noted.append(step)
    return noted


def without_secrets(steps: list[Step], scrubbers: Sequence[Scrubber]) -> list[Step]:
    """Field names in findings come from tool output, so the policy's redaction covers them."""
    if not scrubbers:
        return steps

    def scrubbed(value: Any) -> Any:
        if isinstance(value, str):
            for scrub in scrubbers:
                [value] = scrub([value])
        elif isinstance(value, dict):
            return {key: scrubbed(item) for key, item in value.items()}
        elif isinstance(value, list):
            return list(map(scrubbed, value))
        return value

    return [
        step._replace(
            hits=[hit._replace(field=scrubbed(hit.field)) for hit in step.hits],
            details=scrubbed(step.details),
        )
        if step.hits or step.details
        else step
        for step in steps
    ]
