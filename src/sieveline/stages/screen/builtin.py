"""Runs the built-in rules. Each is compiled when a text first holds its cue."""

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import chain, compress, count
from operator import itemgetter
from typing import Any

from sieveline.stages.screen import ciphers, cues, folding, grammar, letters, programs
from sieveline.stages.screen.regions import regions
from sieveline.stages.screen.rules import RULES
from sieveline.stages.screen.sieve import suspects

_LONG = 2_048  # of a longer text, only the regions around its cues are folded
_CIPHERED = -1  # stands among the rules' numbers for a text that needs deciphering


def scan(texts: Sequence[str]) -> list[tuple[int, str]]:
    if max(map(len, texts), default=0) <= _LONG:
        return _scan_whole(texts)
    short = list(texts)
    hits = []
    for index in compress(count(), map(_LONG.__lt__, map(len, texts))):
        hits += [(index, rule) for rule in _rules_hitting_regions(texts[index])]
        short[index] = ""
    hits += _scan_whole(short)
    return sorted(hits, key=itemgetter(0))


def rules_hitting(text: str) -> list[str]:
    skeleton = folding.skeleton([text])
    cued = _cued(skeleton)
    if _CIPHERED in cued:
        skeleton = folding.skeleton(chain([text], ciphers.deciphered(text)))
        cued = _cued(skeleton)
    return [RULES[number].id for number in cued if number != _CIPHERED and _hits(number, skeleton)]


@cache
def digest() -> str:
    """Changes with any rule, and with any table or pattern that text is folded by."""
    settings = [
        (name, getattr(value, "pattern", value))
        for module in (letters, folding, ciphers, grammar)
        for name, value in vars(module).items()
        # Numbers are sizes of buffers and caches, which change no verdict.
        if name.isupper() and not isinstance(value, int | letters.LazyTable)
    ]
    return hashlib.sha256(ascii([RULES, settings]).encode()).hexdigest()[:16]


def _scan_whole(texts: Sequence[str]) -> list[tuple[int, str]]:
    return [(index, rule) for index in suspects(texts) for rule in rules_hitting(texts[index])]


def _rules_hitting_regions(text: str) -> list[str]:
    found = {rule for region in regions(text) for rule in rules_hitting(region)}
    return [rule.id for rule in RULES if rule.id in found] if found else []


def _cued(skeleton: bytes) -> list[int]:
    """The numbers of the rules whose cue is in `skeleton`."""
    numbers, program = _cues(skeleton.isascii())
    return [numbers[index] for index in sorted(program.Match(skeleton) or ())]


def _hits(number: int, skeleton: bytes) -> bool:
    forms = _forms(number)
    if not forms(skeleton):
        return False
    rest = skeleton
    if RULES[number].harmless_in_context:
        rest = folding.replaced(_harmless_in_context(number), b"~", rest)
    if RULES[number].harmless:
        rest = folding.replaced(_harmless(number), b"~", rest)
    return rest == skeleton or bool(forms(rest))


@cache
def _cues(latin_only: bool) -> tuple[list[int], Any]:
    numbers = [n for n, rule in enumerate(RULES) if not (latin_only and rule.script.between_raw)]
    patterns = [cues.in_skeleton([RULES[number]]) for number in numbers]
    return [*numbers, _CIPHERED], programs.set_of([*patterns, ciphers.cue()], by_byte=True)


@cache
def _forms(number: int) -> Any:
    return programs.finder(RULES[number].pattern(RULES[number].forms))


@cache
def _harmless(number: int) -> Any:
    return programs.over_bytes(RULES[number].pattern(RULES[number].harmless))


@cache
def _harmless_in_context(number: int) -> Any:
    import regex  # only it can look behind by a varying length

    return regex.compile(RULES[number].harmless_in_context.encode())
