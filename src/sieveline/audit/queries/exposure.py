"""Whether the text of a hit reached the model, for all that its run's entry can tell."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from sieveline.audit.queries.cuts import CutText, cuts_of
from sieveline.audit.stored_roles import role_of
from sieveline.engine.roles import Role
from sieveline.engine.run import OVER_BUDGET, Fate, Hit, Run, Step

Seen = Literal["yes", "maybe", "no"]

_MASKING = ("mask", "replace")
_SHORTENING = ("trimmed", "clipped", "focused")


class Exposure(NamedTuple):
    seen: Seen
    cause: str
    stage: str | None = None  # a later stage that has a part in it


def exposures(run: Run) -> list[tuple[Hit, Exposure]]:
    """Every hit, with those that the policy excepts. The run needs its policy's description."""
    hits = [(index, hit) for index, step in enumerate(run.steps) for hit in step.hits]
    if not hits:
        return []
    fates = run.fates()
    masked = {_passage(hit) for _, hit in hits if hit.action in _MASKING}
    return [
        (hit, _exposure(run, hit, fates, _passage(hit) in masked, run.steps[index + 1 :]))
        for index, hit in hits
    ]


def _passage(hit: Hit) -> tuple[object, ...]:
    return hit.position, hit.field, hit.digest or hit.action


def _exposure(
    run: Run, hit: Hit, fates: Mapping[int, Fate], is_masked: bool, later: Sequence[Step]
) -> Exposure:
    if run.shadow_of:
        return Exposure("no", "shadow")
    if run.error and not any(fate.fate == "delivered" for fate in fates.values()):
        return Exposure("no", "error")
    if not run.enforced:
        return Exposure("yes", "observed")
    if is_masked:
        return Exposure("no", "masked")
    if hit.position is not None:
        fate = fates[hit.position]
        if fate.fate == "unknown":
            return Exposure("maybe", "rebuilt", fate.stage)
        if fate.reason == OVER_BUDGET:
            return _cut(run, fate.stage)
        if fate.fate == "dropped":
            return Exposure("no", "dropped", fate.stage)
    return _after_later_steps(run, hit, later)


def _after_later_steps(run: Run, hit: Hit, later: Sequence[Step]) -> Exposure:
    """The hit was only flagged or excepted, and its record was delivered."""
    exposure = Exposure("yes", "flagged" if hit.action == "flag" else "excepted")
    for step in later:
        found = _after_step(run, hit, step)
        if found and found.seen == "no":
            return found
        exposure = found or exposure
    return exposure


def _after_step(run: Run, hit: Hit, step: Step) -> Exposure | None:
    """None if the step left the passage in place."""
    cuts = [cut for cut in cuts_of(run, step) if cut.position == hit.position]
    if hit.position is None:
        is_shortened = bool(cuts) or _has_unlisted_cuts(step)
    else:
        is_shortened = any(hit.position in at for kind, at in step.changes if kind in _SHORTENING)
    if is_shortened:
        return _after_cuts(run, hit, step, cuts)
    is_unexplained = step.tokens_after < step.tokens_before and not step.drops and not step.changes
    if is_unexplained and hit.position is not None and "budget" not in step.details:
        return _after_projection(run, hit, step)
    return None


def _after_cuts(run: Run, hit: Hit, step: Step, cuts: Sequence[CutText]) -> Exposure | None:
    # A cut names its place in the whole result, and a hit its place in the record.
    own = [cut for cut in cuts if f".{cut.field}".endswith(f".{hit.field}")]
    is_bare_text = hit.field == "text" and [cut.field for cut in cuts] in (["*"], ["result"])
    if is_bare_text:
        own = list(cuts)
    # A path can lead through a list, and then the text that was cut may not be the one that hit.
    is_same_text = len(own) == 1 and "." not in hit.field and not _has_unlisted_cuts(step)
    if hit.lines and is_same_text:
        is_kept, is_cut = _covers(own[0].kept, hit.lines), _covers(own[0].cut, hit.lines)
        if is_kept and not is_cut:
            return None
        if is_cut and not is_kept:
            return _cut(run, step.stage)
    return Exposure("maybe", "shortened", step.stage)


def _has_unlisted_cuts(step: Step) -> bool:
    facts = step.details
    return "items_cut" in facts or facts.get("texts_trimmed", 0) > len(facts.get("line_ranges", ()))


def _after_projection(run: Run, hit: Hit, step: Step) -> Exposure | None:
    """The step made records smaller, and gave no account of what went."""
    fields = _projected_fields(run, step)
    if fields is None or "#" in hit.field:  # a key that is named by its position
        return Exposure("maybe", "shortened", step.stage)
    kept = [f"{field}." for field in fields]
    if any(f"{hit.field}.".startswith(field) for field in kept):
        return None
    if any(field.startswith(f"{hit.field}.") for field in kept):
        return Exposure("maybe", "shortened", step.stage)
    return Exposure("no", "field_removed", step.stage)


def _projected_fields(run: Run, step: Step) -> list[str] | None:
    """None unless the step is the policy's one use of a projection, with fields that are fixed."""
    if Role.PROJECTION not in role_of(step):
        return None
    stages = run.policy.description.get("stages", ())
    uses = [own for own in stages if isinstance(own, dict) and own.get("use") == step.stage]
    if len(uses) != 1:
        return None
    fields = uses[0].get("fields")
    return fields if isinstance(fields, list) else None


def _cut(run: Run, stage: str | None) -> Exposure:
    description = run.policy.description
    if description and not description.get("paging"):
        return Exposure("no", "cut", stage)
    return Exposure("maybe", "cut_for_later_page", stage)


def _covers(ranges: Sequence[Sequence[int]], lines: tuple[int, int]) -> bool:
    return any(first <= lines[0] and lines[1] <= last for first, last in ranges)
