"""Applies a rule's `quarantine` and `redact` to text that is not in its records."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from sieveline.engine.account import Account
from sieveline.engine.run import Hit
from sieveline.engine.stage import Stage
from sieveline.records.fields import EVERY_STRING
from sieveline.records.strings import Place, replace_strings, strings_in
from sieveline.stages.places import place_name
from sieveline.stages.quarantine import QUARANTINE
from sieveline.stages.redact import REDACT
from sieveline.stages.screen.scanner import screen_for

QUARANTINED_TEXT = "[withheld: possible prompt injection]"


def guard(value: Any, stages: Iterable[Stage], account: Account, position: int | None) -> Any:
    """`value` after each of those stages has covered all of its keys and strings."""
    for stage in stages:
        if stage.definition is QUARANTINE:
            value = _screen(value, stage.values({}), account, position)
        elif stage.definition is REDACT:
            value = _redact(value, stage.values({}), account, position)
    return value


def guarded_name(stages: Sequence[Stage], place: Place) -> str:
    """`place_name`, with a key that those stages would change given by its position."""
    keys = [step[1] for step in place if isinstance(step, tuple) and isinstance(step[1], str)]
    changed = {key for key in keys if guard(key, stages, Account(), None) != key}
    return place_name(tuple(_unnamed(step, changed) for step in place))


def _screen(value: Any, values: Mapping[str, Any], account: Account, position: int | None) -> Any:
    texts = list(dict.fromkeys(strings_in(value, keys=True)))
    rules: dict[str, list[str]] = {}
    for index, rule in screen_for(values["patterns"], values["replace_patterns"]).scan(texts):
        rules.setdefault(texts[index], []).append(rule)
    if not rules:
        return value
    # Only an object has a place for a flag, and a hit must not go out looking like clean text.
    action = "flag" if values["action"] == "flag" and type(value) is dict else "replace"

    def withhold(text: str, place: Place) -> str:
        if text not in rules:
            return text
        field = place_name(tuple(_unnamed(step, rules) for step in place))
        account.hits += [Hit(position, rule, field, action) for rule in rules[text]]
        return text if action == "flag" else QUARANTINED_TEXT

    value = replace_strings(value, withhold, keys=True)
    if position is not None:
        account.changed("flagged" if action == "flag" else "screened", [position])
    return {**value, values["into"]: True} if action == "flag" else value


def _unnamed(step: int | tuple[int, Any], offending: Container[str]) -> int | tuple[int, Any]:
    """A key that the rule's own patterns caught is given by position too."""
    return (step[0], None) if isinstance(step, tuple) and step[1] in offending else step


def _redact(value: Any, values: Mapping[str, Any], account: Account, position: int | None) -> Any:
    own = Account()
    apply = REDACT.build(*{**values, "fields": (EVERY_STRING,)}.values())
    [redacted] = apply([value if type(value) is dict else {"": value}], own)
    if own.changes:
        earlier = account.details.get("redactions", [])
        account.details["redactions"] = earlier + own.details["redactions"]
        account.changed("redacted", [] if position is None else [position])
    return redacted if type(value) is dict else redacted[""]
