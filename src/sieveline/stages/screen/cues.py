"""Turns the cues of rules into one pattern, in which those that start alike share their start.

RE2 builds its automaton as text arrives, at a cost that follows the number of open choices. With
shared starts there are few, so a process's first calls are nearly as fast as its later ones.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby, takewhile
from operator import itemgetter

from sieveline.stages.screen.grammar import ScreenRule, Script, folded, unfolded

# One way to write a cue: a letter or a sign in each step. "" stands for all that follows.
Wording = tuple[str, ...]

_LONGEST = 16  # steps; the start of a cue is rare enough
_STEP = re.compile(r"\{\w+\}|~\d+|\\.|[^ ']")
_WORD_END = "»"


def in_skeleton(rules: Iterable[ScreenRule], skipped: str = "") -> str:
    """Matches wherever a form of one of `rules` does. What matches `skipped` may be in the way."""
    patterns = []
    for script, wordings in _by_script(rules).items():
        edge = script.edge
        if skipped:
            edge = edge and f"(?:{edge}|{skipped})"
            script = script._replace(between=f"(?:{script.between[:-1]}|{skipped})*")
        patterns.append(edge + _tree(wordings, _speller(script, folded)))
    return "|".join(patterns)


def in_raw_text(rules: Iterable[ScreenRule]) -> str:
    """The same for UTF-8 that is not folded, and rules in other scripts than Latin."""
    groups = _by_script(rules).items()
    return "|".join(_tree(found, _speller(script, unfolded)) for script, found in groups)


def _by_script(rules: Iterable[ScreenRule]) -> dict[Script, list[Wording]]:
    found: dict[Script, set[Wording]] = {}
    for rule in rules:
        for form in rule.forms:
            _, cue, after = re.split("[«»]", form)
            ends_word = rule.script.edge and after.strip()[:1] in ("", "_", "~")
            spelt_out = _with_classes(cue, rule) + _WORD_END * bool(ends_word)
            found.setdefault(rule.script, set()).update(_wordings(spelt_out))
    return {script: sorted(wordings) for script, wordings in found.items()}


def _with_classes(notation: str, rule: ScreenRule) -> str:
    def spelt_out(name: re.Match[str]) -> str:
        entries = [" ".join(entry.split()) for entry in rule.words[name[1]].split(",")]
        return _with_classes(f"({'|'.join(filter(None, entries))})", rule)

    return re.sub(r"\{(\w+)\}", spelt_out, notation)


@cache
def _wordings(notation: str) -> set[Wording]:
    return _choice(iter([*_STEP.findall(notation), ")"]))


def _choice(steps: Iterator[str]) -> set[Wording]:
    """The wordings of the steps up to the next closing bracket."""
    wordings: set[Wording] = set()
    parts: list[set[Wording]] = []
    for step in steps:
        if step == "(":
            parts.append(_choice(steps))
        elif step == "?":
            parts[-1] = {(), *parts[-1]}
        elif step == "*":  # once is spelt out, and more often is left open
            parts[-1] = {(), *((*wording, "") for wording in parts[-1])}
        elif step in ("|", ")"):
            wordings |= _in_sequence(parts)
            parts = []
            if step == ")":
                break
        else:
            parts.append({("",) if step[0] in "~…^$_" else (step,)})
    return wordings


def _in_sequence(parts: list[set[Wording]]) -> set[Wording]:
    wordings: set[Wording] = {()}
    for part in parts:
        wordings = {(start + end)[:_LONGEST] for start in wordings for end in part}
    return wordings


def _speller(script: Script, spell: Callable[[str, Script], str]) -> Callable[[str], str]:
    """Gives the pattern for a step. The same few come up thousands of times."""
    return cache(lambda step: "[^a-z]" if step == _WORD_END else spell(step[-1], script))


def _tree(wordings: list[Wording], spell: Callable[[str], str], depth: int = 0) -> str:
    """A pattern for what follows the first `depth` steps, which these sorted wordings share."""
    if len(wordings) == 1:
        return "".join(map(spell, takewhile(bool, wordings[0][depth:])))
    if wordings[0][depth : depth + 1] in ((), ("",)):
        return ""
    branches = []
    for step, group in groupby(wordings, itemgetter(depth)):
        branches.append(spell(step) + _tree(list(group), spell, depth + 1))
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"
