"""A screen: the built-in rules and a user's patterns, ready to run over a batch."""

from collections.abc import Sequence
from functools import cache, lru_cache
from types import ModuleType

from sieveline.errors import PolicyError
from sieveline.stages.screen.patterns import Patterns, matcher


class Screen:
    """A set of rules. It keeps nothing of the texts that it sees."""

    def __init__(self, patterns: Patterns | None, replace_patterns: bool) -> None:
        if replace_patterns and not patterns:
            raise PolicyError("quarantine: replace_patterns needs patterns, or nothing is screened")
        self._with_built_ins = not replace_patterns
        self._own_rules = matcher(patterns) if patterns else None
        self._patterns = patterns or ()

    def rule_ids(self) -> list[str]:
        built_in = _built_in().RULES if self._with_built_ins else ()
        return [*(rule.id for rule in built_in), *(rule for rule, _ in self._patterns)]

    def scan(self, texts: Sequence[str]) -> list[tuple[int, str]]:
        """The index and rule id of each distinct rule that hits each text, by ascending index."""
        hits: list[tuple[int, str]] = _built_in().scan(texts) if self._with_built_ins else []
        if self._own_rules is None:
            return hits
        own = [(index, rule) for index, text in enumerate(texts) for rule in self._own_rules(text)]
        return sorted({*hits, *own})


@lru_cache(maxsize=64)
def screen_for(patterns: Patterns | None = None, replace_patterns: bool = False) -> Screen:
    """The screen for a quarantine stage's checked parameters."""
    return Screen(patterns, replace_patterns)


def rules_version() -> str:
    """A digest of the built-in rules and of the folding."""
    version: str = _built_in().digest()
    return version


@cache
def _built_in() -> ModuleType:
    from sieveline.stages.screen import builtin  # its tables would slow `import sieveline`

    return builtin
