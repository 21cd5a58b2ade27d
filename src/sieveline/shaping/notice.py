"""Tells the model what was withheld, cut or replaced. No withheld text is ever quoted."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sieveline.engine.run import FILTERED, OVER_BUDGET, Hit, Step
from sieveline.shaping.envelope import TEXT, children
from sieveline.shaping.shrink import Omission
from sieveline.stages.places import place_name

TOO_LARGE = "There are results, but the first is too large for the budget."

# Some words of every notice that comes with a mark.
NOTICE_OF_MARKS = re.compile(
    r"Redacted: \d+ values?\.|Masked as possible prompt injection: |bsence (here )?proves nothing"
)

_REASONS = {
    OVER_BUDGET: "over the token budget",
    "not_allowed": "from unapproved sources",
    "quarantined": "quarantined as possible prompt injection",
    "duplicate": "duplicate",
    "no_match": "filtered out",
}
_MOST_NAMES = 5


class Losses(NamedTuple):
    shown: int
    total: int
    is_list: bool
    withheld: Mapping[str, int]  # records, by reason
    has_excerpts: bool
    clipped: int  # records
    redacted: int  # values
    hits: Sequence[Hit]  # masked, or flagged where no flag shows
    positions: Sequence[int]  # of the records that are shown
    left_out: Sequence[str]  # safe names, of the first so many
    left_out_count: int
    omissions: Sequence[Omission]


def notice(losses: Losses, offer: str | None, brief: bool) -> str | None:
    """`offer` is the sentence that says how to get what the budget cut."""
    is_over_budget = OVER_BUDGET in losses.withheld or bool(losses.omissions)
    is_partial = bool(losses.withheld or losses.left_out or losses.has_excerpts)
    replaced = _replacements(losses)
    if not (is_over_budget or is_partial or replaced or offer):
        return None
    if brief:
        words = _in_brief(losses, is_over_budget)
        return f"{words} {offer}" if offer else words
    sentences = [*_records(losses), *_cuts(losses), *replaced]
    if is_over_budget or is_partial:
        sentences.append("Absence here proves nothing.")
    if _cuts_a_list(losses):
        sentences.append("The tool's own cursor skips what was cut.")
    if is_over_budget or offer:
        sentences.append(offer or "Narrow the call for more.")
    return " ".join(sentences)


def _in_brief(losses: Losses, is_over_budget: bool) -> str:
    words = "Part shown"
    if losses.is_list:
        words = f"{losses.shown} of {losses.total} shown"
        if losses.omissions:
            words += ", cut"
    if is_over_budget or losses.has_excerpts:
        words += " (budget)"
    else:
        words += " (policy)"
    if any(hit.action == "flag" for hit in losses.hits):
        words += "; possible prompt injection"
    return f"{words}; absence proves nothing."


def withheld_by_reason(steps: Iterable[Step]) -> dict[str, int]:
    """A custom stage counts by how many fewer came out of it.

    How well its records can be followed depends on a trace's ids, and the notice must not.
    """
    withheld: dict[str, int] = defaultdict(int)
    for step in steps:
        if step.inside is not None:
            continue
        unexplained = step.records_in - step.records_out
        for drop in step.drops:
            if drop.reason != FILTERED:
                withheld[drop.reason] += len(drop.positions)
                unexplained -= len(drop.positions)
        if unexplained > 0:
            withheld["no_match"] += unexplained
    return withheld


def fields_left_out(omissions: Iterable[Omission]) -> list[str]:
    """The names of the first few fields that the budget left no room for."""
    objects = filter(_is_of_fields, omissions)
    places = (place for found in objects for place, _ in children(found.rest, found.place))
    return [place_name(place) for place, _ in zip(places, range(_MOST_NAMES), strict=False)]


def _cuts_a_list(losses: Losses) -> bool:
    if losses.is_list:
        return OVER_BUDGET in losses.withheld
    return any(type(omission.rest) is list for omission in losses.omissions)


def _records(losses: Losses) -> list[str]:
    sentences = []
    excerpts = losses.has_excerpts
    if losses.withheld or excerpts or (losses.is_list and losses.total and losses.left_out):
        # A stage may have added records.
        total = max(losses.total, losses.shown + sum(losses.withheld.values()))
        form = ", as excerpts" if excerpts else ""
        sentences.append(f"Showing {losses.shown} of {total} records{form}.")
    if losses.withheld:
        counts = [f"{count} {_reason(why)}" for why, count in losses.withheld.items()]
        sentences.append(f"Withheld: {', '.join(counts)}.")
    if not losses.shown and OVER_BUDGET in losses.withheld:
        sentences.append(TOO_LARGE)
    return sentences


def _is_of_fields(omission: Omission) -> bool:
    """Whether it is told by the names of fields. Keys that cannot be repeated are counted."""
    if type(omission.rest) is not dict or not omission.place:
        return False
    return not place_name(((0, next(iter(omission.rest))),)).startswith("#")


def _cuts(losses: Losses) -> list[str]:
    sentences: list[str] = []
    if not losses.omissions and not losses.left_out:
        return sentences
    objects = list(filter(_is_of_fields, losses.omissions))
    left_out = [*losses.left_out, *fields_left_out(objects)]
    if left_out:
        count = losses.left_out_count + sum(len(found.rest) for found in objects)
        sentences.append(f"Left out: {_listed(left_out, count)}.")
    others = [found for found in losses.omissions if not _is_of_fields(found)]
    if others:
        amounts = [_amount(found) for found in others[:_MOST_NAMES]]
        sentences.append(f"Cut for the budget: {_listed(amounts, len(others))}.")
    return sentences


def _replacements(losses: Losses) -> list[str]:
    sentences = []
    if losses.clipped:
        sentences.append(f"Long text was shortened in {_counted(losses.clipped, 'record')}.")
    if losses.redacted:
        sentences.append(f"Redacted: {_counted(losses.redacted, 'value')}.")
    masked = [hit for hit in losses.hits if hit.action == "mask"]
    flagged = [hit for hit in losses.hits if hit.action == "flag"]
    if masked:
        sentences.append(f"Masked as possible prompt injection: {_passages(masked, losses)}.")
        sentences.append("The rest is from the same source.")
    if flagged:
        lines = _passages(flagged, losses)
        sentences.append(f"Flagged by the quarantine as possible prompt injection: {lines}.")
    return sentences


def _amount(omission: Omission) -> str:
    excerpt = omission.excerpt
    if excerpt is None:
        noun = "field" if type(omission.rest) is dict else "item"
        amount = _counted(len(omission.rest), noun if omission.place else "other part")
    else:
        lines = sum(last - first + 1 for first, last in excerpt.cut_lines)
        characters = sum(stop - start for start, stop in excerpt.omitted)
        amount = f"{characters} of {len(omission.rest)} characters"
        if 1 < lines < excerpt.total_lines:
            amount = f"{lines} of {excerpt.total_lines} lines"
    return _in_field(amount, place_name(omission.place))


def _passages(hits: Iterable[Hit], losses: Losses) -> str:
    numbers = {position: number for number, position in enumerate(losses.positions, 1)}
    places: dict[str, None] = {}
    for hit in hits:
        first, last = hit.lines or (1, 1)
        lines = f"line {first}" if first == last else f"lines {first}-{last}"
        place = _in_field(lines, hit.field)
        if len(numbers) > 1 and hit.position is not None:
            place += f" of record {numbers[hit.position]}"
        places[place] = None
    return _listed(list(places), len(places))


def _in_field(words: str, field: str) -> str:
    return words if field in ("*", TEXT) else f"{words} in {field}"


def _listed(names: Sequence[Any], count: int) -> str:
    distinct = list(dict.fromkeys(names))[:_MOST_NAMES]
    more = count - sum(name in distinct for name in names)
    shown = ", ".join(distinct)
    return f"{shown} and {more} more" if more > 0 else shown


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _reason(reason: str) -> str:
    return _REASONS.get(reason, reason.replace("_", " "))
