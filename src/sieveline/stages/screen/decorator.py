"""`screen`: the way to write a stage that reads text and reports hits."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sieveline.engine import params
from sieveline.engine.account import Apply
from sieveline.engine.definition import Definition
from sieveline.engine.roles import Role
from sieveline.engine.stage import stage
from sieveline.errors import PolicyError
from sieveline.records.fields import EVERY_STRING
from sieveline.records.intake import Records
from sieveline.stages.screen.actions import check_action, screening
from sieveline.stages.screen.exceptions import CheckedExceptions, Exceptions, check_exceptions
from sieveline.stages.screen.patterns import RULE_ID

Judge = Callable[..., str | None]

_CHECKS: dict[str, params.Check] = {
    "fields": params.fields,
    "action": check_action,
    "into": params.field,
    "exceptions": check_exceptions,
}
_DEFAULTS = {"fields": EVERY_STRING, "action": "drop", "into": "quarantined", "exceptions": None}


def screen(judge: Judge) -> Callable[..., Records]:
    """Makes a stage from a function that returns the id of the rule that a text breaks, or None.

    Beside the function's own parameters, the stage takes `fields`, `action`, `into` and
    `exceptions`, as `quarantine` does.

    >>> @screen
    ... def mentions(text, word):
    ...     return "mention" if word in text else None
    >>> mentions([{"body": "pay now"}, {"body": "hello"}], word="pay")
    [{'body': 'hello'}]
    """

    @functools.wraps(judge)
    def screened(records: Iterable[Any], **parameters: Any) -> Records:
        return stage(screened, **parameters)(records)

    def build(
        fields: tuple[str, ...],
        action: str,
        into: str,
        exceptions: CheckedExceptions | None,
        **parameters: Any,
    ) -> Apply:
        scan = functools.partial(_scan, judge, parameters)
        return screening(scan, fields, action, into, Exceptions.of(exceptions))

    vars(screened)["__signature__"] = _stage_signature(judge)
    Definition(screened, build, _CHECKS, role=Role.SCREEN, refuses_arg=True, code=judge)
    return screened


def _scan(
    judge: Judge, parameters: Mapping[str, Any], texts: Sequence[str]
) -> list[tuple[int, str]]:
    rules = [judge(text, **parameters) for text in texts]
    hits = [(index, rule) for index, rule in enumerate(rules) if rule is not None]
    # A rule id becomes a metric label, so it must be a name and never record text.
    if not all(isinstance(rule, str) and RULE_ID.fullmatch(rule) for _, rule in hits):
        raise PolicyError(f"the screen {judge.__name__} must return None or a rule id like 'fraud'")
    return hits


def _stage_signature(judge: Judge) -> inspect.Signature:
    if not inspect.isfunction(judge) or inspect.iscoroutinefunction(judge):
        raise PolicyError("@screen takes a plain function from a text to a rule id or None")
    own = list(inspect.signature(judge).parameters.values())[1:]
    for parameter in own:
        if parameter.name in _CHECKS:
            raise PolicyError(
                f"the screen {judge.__name__} cannot have a parameter named {parameter.name}, "
                "which every screen has already"
            )
    kinds = inspect.Parameter
    records = inspect.Parameter("_records", kinds.POSITIONAL_ONLY)
    shared = [inspect.Parameter(n, kinds.KEYWORD_ONLY, default=_DEFAULTS[n]) for n in _DEFAULTS]
    return inspect.Signature(sorted([records, *own, *shared], key=lambda found: found.kind))
