"""A policy's exceptions to a screen: rules that it skips and passages that it allows."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from sieveline.engine import params
from sieveline.errors import PolicyError
from sieveline.stages.screen.patterns import RULE_ID

# As checked: for each exception, its rule or passage and then its reason, as pairs.
CheckedExceptions = tuple[tuple[tuple[str, str], ...], ...]

_DIGEST = re.compile(r"[0-9a-f]{64}")
_FORM = 'tables like { rule = "...", reason = "..." } or { passage = "<sha256>", reason = "..." }'


class Exceptions(NamedTuple):
    rules: frozenset[str] = frozenset()
    digests: frozenset[str] = frozenset()

    @classmethod
    def of(cls, checked: CheckedExceptions | None) -> "Exceptions":
        targets = [target for target, _ in checked or ()]
        return cls(
            frozenset(name for kind, name in targets if kind == "rule"),
            frozenset(name for kind, name in targets if kind == "passage"),
        )

    def allows(self, rule: str, digest: str) -> bool:
        return rule in self.rules or digest in self.digests


def check_exceptions(value: Any) -> CheckedExceptions | None:
    if value is None:
        return None
    return tuple(sorted(set(map(_checked, params.ordered(value, f"a list of {_FORM}"))))) or None


def _checked(item: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(item, Mapping | list | tuple):
        raise params.refuse(item, _FORM)
    try:
        entry = dict(item)
    except (TypeError, ValueError):
        raise params.refuse(item, _FORM) from None
    reason = entry.pop("reason", None)
    if list(entry) not in (["rule"], ["passage"]):
        raise PolicyError(f"must be {_FORM}")
    if not isinstance(reason, str) or not reason.strip():
        raise PolicyError("must each have a reason, for whoever reads the audit log")
    [(kind, name)] = entry.items()
    if kind == "rule" and not RULE_ID.fullmatch(params.text(name)):
        raise PolicyError("must name a rule by its id, such as 'system_tag.markup'")
    if kind == "passage":
        name = params.text(name).lower()
        if not _DIGEST.fullmatch(name):
            raise PolicyError("must name a passage by its SHA-256, in 64 hexadecimal digits")
    return (kind, name), ("reason", reason)
