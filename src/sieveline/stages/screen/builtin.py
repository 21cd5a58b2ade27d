"""Runs the built-in rules. Each is compiled when a text first holds its cue."""

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

from sieveline.stages.screen import ciphers, folding, grammar, letters, programs, sieve
from sieveline.stages.screen.rules import RULES
from sieveline.stages.screen.sieve import suspects

_CIPHERED = -1  # stands among the rules' numbers for a text that needs deciphering


def scan(texts: Sequence[str]) -> list[tuple[int, str]]:
    return [(index, rule) for index in suspects(texts) for rule in rules_hitting(texts[index])]


def rules_hitting(text: str) -> list[str]:
    skeleton = folding.skeleton([text])
    cued = _cued(skeleton)
    if _CIPHERED in cued:
        skeleton = folding.skeleton(chain([text], ciphers.deciphered(text)))
        cued = _cued(skeleton)
    return [RULES[number].id for number in cued if number != _CIPHERED and _hits(number, skeleton)]


@cache
def digest() -> str:
    """Changes with any rule, and with any table or pattern that text is sifted or folded by."""
    settings = [
        (name, getattr(value, "pattern", value))
        for module in (letters, folding, ciphers, grammar, sieve)
        for name, value in vars(module).items()
        if name.isupper() and value is not RULES and not isinstance(value, letters.LazyTable)
    ]
    return hashlib.sha256(ascii([RULES, settings]).encode()).hexdigest()[:16]


def _cued(skeleton: bytes) -> list[int]:
    """The numbers of the rules whose cue is in `skeleton`."""
    numbers, cues = _cues(skeleton.isascii())
    return [numbers[index] for index in sorted(cues.Match(skeleton) or ())]


def _hits(number: int, skeleton: bytes) -> bool:
    forms = _forms(number)
    if not forms(skeleton):
        return False
    if not RULES[number].harmless:
        return True
    rest = folding.replaced(_harmless(number), lambda _: b"~", skeleton)
    return rest is skeleton or bool(forms(rest))


@cache
def _cues(latin_only: bool) -> tuple[list[int], Any]:
    numbers = [n for n, rule in enumerate(RULES) if not (latin_only and rule.script.between_raw)]
    cues = ["|".join(RULES[number].cues()) for number in numbers]
    return [*numbers, _CIPHERED], programs.set_of([*cues, ciphers.cue()], by_byte=True)


@cache
def _forms(number: int) -> Any:
    return programs.finder(RULES[number].pattern(RULES[number].forms))


@cache
def _harmless(number: int) -> Any:
    return programs.over_bytes(RULES[number].pattern(RULES[number].harmless))
