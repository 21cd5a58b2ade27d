"""Runs the built-in rules. Each is compiled when a text first holds its cue."""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

from sieveline.stages.screen import folding, grammar, letters, programs
from sieveline.stages.screen.rules import RULES
from sieveline.stages.screen.sieve import suspects

__all__ = ["digest", "rules_hitting", "scan", "suspects"]


def scan(texts: Sequence[str]) -> list[tuple[int, str]]:
    return [(index, rule) for index in suspects(texts) for rule in rules_hitting(texts[index])]


def rules_hitting(text: str) -> list[str]:
    skeleton = folding.skeleton(text)
    numbers, cues = _cues(skeleton.isascii())
    cued = [numbers[index] for index in sorted(cues.Match(skeleton) or ())]
    return [RULES[number].id for number in cued if _hits(number, skeleton)]


@cache
def digest() -> str:
    """Changes with any rule, and with any table or pattern that text is folded by."""
    settings = [
        (name, getattr(value, "pattern", value))
        for module in (letters, folding, grammar)
        for name, value in vars(module).items()
        if name.isupper() and not name.startswith("_")
    ]
    return hashlib.sha256(ascii([RULES, settings]).encode()).hexdigest()[:16]


def _hits(number: int, skeleton: bytes) -> bool:
    forms = _forms(number)
    if not forms(skeleton):
        return False
    if not RULES[number].harmless:
        return True
    rest, struck_out = _harmless(number).subn(b"~", skeleton)
    return not struck_out or bool(forms(rest))


@cache
def _cues(latin_only: bool) -> tuple[list[int], Any]:
    numbers = [n for n, rule in enumerate(RULES) if not (latin_only and rule.script.between_raw)]
    return numbers, programs.set_of(["|".join(RULES[n].cues()) for n in numbers], by_byte=True)


@cache
def _forms(number: int) -> Any:
    return programs.finder(RULES[number].pattern(RULES[number].forms))


@cache
def _harmless(number: int) -> Any:
    return programs.over_bytes(RULES[number].pattern(RULES[number].harmless))
