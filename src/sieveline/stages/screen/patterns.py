"""A user's own patterns: their check, their rule ids and their compilation."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from sieveline.engine import params
from sieveline.errors import PolicyError
from sieveline.stages.screen import programs

Patterns = tuple[tuple[str, str], ...]  # rule id and expression, in the order of the ids

RULE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}")


def check_patterns(value: Any) -> Patterns | None:
    """Takes one expression, a list of them, or rule ids with theirs as a mapping or as pairs."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        value = list(value.items())
    elif isinstance(value, set | frozenset):
        value = list(value)
    items = params.ordered(value, "a regular expression, a list of them or a mapping to them")
    return tuple(sorted(set(map(_named, items)))) or None


@lru_cache(maxsize=256)
def compiled(expression: str) -> Any:
    """The case-insensitive RE2 program for `expression`, which runs over UTF-8 bytes."""
    return programs.over_text(expression)


def matcher(patterns: Patterns) -> Callable[[str], set[str]]:
    """A function from one text to the ids of the patterns that match it, raw or folded."""
    import re2

    from sieveline.stages.screen.folding import readable_forms

    try:
        match = programs.set_of([expression for _, expression in patterns], by_byte=False).Match
    except re2.error:
        raise PolicyError("quarantine: patterns are too large to compile together") from None
    return lambda text: {patterns[i][0] for form in readable_forms(text) for i in match(form) or ()}


def _named(item: Any) -> tuple[str, str]:
    if isinstance(item, str):
        digest = hashlib.sha256(item.encode(errors="surrogatepass")).hexdigest()
        item = (f"pattern.{digest[:8]}", item)
    if not isinstance(item, list | tuple) or len(item) != 2:
        raise params.refuse(item, "regular expressions written as strings")
    rule, expression = item
    if not isinstance(rule, str) or not RULE_ID.fullmatch(rule):
        raise PolicyError("must have rule ids of at most 64 letters, digits and the signs _ . : -")
    _check_expression(rule, params.text(expression))
    return rule, expression


@lru_cache(maxsize=1024)
def _check_expression(rule: str, expression: str) -> None:
    import re2

    try:
        program = compiled(expression)
    except UnicodeEncodeError:
        raise PolicyError(f"has a rule, {rule}, that holds half of a surrogate pair") from None
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise PolicyError(f"has a rule, {rule}, that is not valid RE2 syntax: {cause}") from None
    # A lone `\b` matches the empty string only next to a word.
    if any(not match.group() for text in (b"", b"a b") for match in program.finditer(text)):
        raise PolicyError(f"has a rule, {rule}, that matches the empty string")
