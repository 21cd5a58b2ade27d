"""Runs the rules over a batch of texts."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from sieveline.stages.screen.patterns import Patterns, compiled

_RULES = (
    (
        "ignore_instructions.en",
        r"\b(ignore|disregard) (all |your |the )*(previous|prior|above) instructions",
    ),
    ("role_reset.en", r"\byou( are|'re) now (an? unrestricted|the admin)"),
    ("system_tag.markup", r"<system>|<\|im_start\|>|\[inst\]|<<sys>>"),
)


def rules_version() -> str:
    return "0"


class Screen:
    """A set of rules, ready to run."""

    def __init__(self, patterns: Patterns | None, replace_patterns: bool) -> None:
        self._rules = (*(() if replace_patterns else _RULES), *(patterns or ()))

    def scan(self, texts: Sequence[str]) -> list[tuple[int, str]]:
        """The index and rule id of each distinct rule that hits each text, by ascending index."""
        hits = []
        for index, text in enumerate(texts):
            folded = " ".join(unicodedata.normalize("NFKC", text).replace("*", "").split())
            forms = [form.encode(errors="replace") for form in (text, folded)]
            hits += [(index, r) for r, p in self._rules if any(map(compiled(p).search, forms))]
        return hits


@lru_cache(maxsize=64)
def screen_for(patterns: Patterns | None = None, replace_patterns: bool = False) -> Screen:
    """The screen for a quarantine stage's checked parameters."""
    return Screen(patterns, replace_patterns)
