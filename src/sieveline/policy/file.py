"""Reads and validates a policy file. Each error names its place."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from sieveline.engine import params
from sieveline.engine.fingerprint import policy_info
from sieveline.engine.pipeline import Pipeline
from sieveline.engine.placeholders import arg, bound
from sieveline.engine.roles import Role
from sieveline.engine.stage import Stage, stage
from sieveline.errors import PolicyError
from sieveline.shaping.rule import ANYWHERE, Action, Rule
from sieveline.stages.catalogue import stage_named, stage_names
from sieveline.stages.redact import CREDENTIALS
from sieveline.tokens.containers import MAX_DEPTH
from sieveline.tokens.counting import Tokenizer
from sieveline.tokens.names import POLICY_DEFAULT, tokenizer_named

DEFAULT_BUDGET = 10_000
DEFAULT_PAGE_TOOL = "sieveline_next_page"
MAX_POLICY_BYTES = 4 * 1024 * 1024

# tomllib's time and memory grow with the square of a dotted key's steps.
_ENDLESS_KEY = (
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}"""
)
_TOP_KEYS = ("name", "tokenizer", "mode", "unmatched", "budget", "page_tool", "tools")
_RULE_KEYS = ("match", "records", "keep", "id_field", "paging", "format", "allow_marks", "stages")
UNMATCHED_ACTIONS: dict[str, Action] = {
    "screen": "shape",
    "default": "shape",
    "pass": "pass",
    "block": "block",
}


class Settings(NamedTuple):
    name: str | None
    tokenizer: Tokenizer
    mode: str
    unmatched: str
    rules: tuple[Rule, ...]
    fallback: Rule  # for the tools that no rule matches

    def rule_for(self, tool: str | None) -> Rule | None:
        """The first rule that matches. Only a policy of one rule can do without the name."""
        if tool is not None:
            return next((rule for rule in self.rules if rule.matches(tool)), None)
        if len(self.rules) > 1:
            patterns = ", ".join(rule.match for rule in self.rules)
            raise PolicyError(f"the policy has several rules ({patterns}), so name the tool")
        return self.rules[0] if self.rules else None

    def rule_or_fallback(self, tool: str | None) -> Rule:
        return self.rule_for(tool) or self.fallback

    @property
    def page_tool(self) -> str | None:
        if self.mode != "enforce":
            return None
        return next(
            (rule.page_tool for rule in (*self.rules, self.fallback) if rule.page_tool), None
        )


class _SharedKeys(NamedTuple):
    name: str | None
    tokenizer: str
    page_tool: str


def read_policy(path: str | os.PathLike[str]) -> Settings:
    import tomllib

    with _at(os.fspath(path)):
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_POLICY_BYTES + 1)
            if len(data) > MAX_POLICY_BYTES:
                raise PolicyError(f"it is over the limit of {MAX_POLICY_BYTES >> 20} MiB")
            text = data.decode("utf-8-sig")
            if re.search(_ENDLESS_KEY, text):
                raise PolicyError(f"it has a dotted key or path of over {MAX_DEPTH} steps")
            return parse_policy(tomllib.loads(text))
        except OSError as error:
            raise PolicyError(f"it cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise PolicyError("it is not UTF-8 text, as TOML requires; save it as UTF-8") from None
        except RecursionError:
            raise PolicyError("its values are nested too deeply") from None
        except PolicyError:
            raise
        except ValueError as error:
            raise PolicyError(f"it is not valid TOML: {error}") from None


def parse_policy(document: Mapping[str, Any]) -> Settings:
    _require_table(document, _TOP_KEYS)
    if not document:
        raise PolicyError("it is empty; add a [[tools]] rule")
    mode = _setting(document, "mode", params.choice("enforce", "observe"), "enforce")
    unmatched = _setting(document, "unmatched", params.choice(*UNMATCHED_ACTIONS), "screen")
    shared = _SharedKeys(
        _setting(document, "name", params.text, None),
        _setting(document, "tokenizer", params.text, POLICY_DEFAULT),
        _setting(document, "page_tool", _tool_name, DEFAULT_PAGE_TOOL),
    )
    rules = []
    for number, table in enumerate(_setting(document, "tools", _tables, []), 1):
        with _at(f"[[tools]] rule {number}"):
            rules.append(_rule(table, shared))
    budget = _setting(document, "budget", params.amount, None)
    if unmatched == "default":
        fallback = _rule(default_rule(DEFAULT_BUDGET if budget is None else budget), shared)
    elif budget is None:
        fallback = _unmatched_rule(unmatched, shared)
    else:
        raise PolicyError('budget is that of the default policy, so it needs unmatched = "default"')
    tokenizer = tokenizer_named(shared.tokenizer)
    return Settings(shared.name, tokenizer, mode, unmatched, tuple(rules), fallback)


def default_rule(max_tokens: int) -> dict[str, Any]:
    stages = [
        {"use": "quarantine", "action": "mask"},
        {"use": "redact", "kinds": list(CREDENTIALS)},
        {"use": "trim_to_budget", "max_tokens": max_tokens},
    ]
    return {"records": "*", "paging": True, "stages": stages}


def default_settings(max_tokens: int, paging: bool) -> Settings:
    rule = {**default_rule(max_tokens), "paging": paging}
    settings = parse_policy({"name": "default", "tools": [rule]})
    return settings._replace(unmatched="default", rules=(), fallback=settings.rules[0])


def _unmatched_rule(unmatched: str, shared: _SharedKeys) -> Rule:
    masking = [_stage({"use": "quarantine", "action": "mask"})]
    pipeline = Pipeline(masking if unmatched == "screen" else [])
    description = {"unmatched": unmatched, "tokenizer": shared.tokenizer}
    info = policy_info(description | pipeline.describe_policy(), shared.name)
    return Rule(pipeline, info, records=ANYWHERE, action=UNMATCHED_ACTIONS[unmatched])


def _rule(table: Any, shared: _SharedKeys) -> Rule:
    _require_table(table, _RULE_KEYS)
    if "stages" not in table:
        raise PolicyError("it has no stages; write stages = [] to let its tools' records pass")
    stages = []
    for number, entry in enumerate(_setting(table, "stages", _tables, []), 1):
        with _at(f"stage {number}"):
            stages.append(_stage(entry))
    pipeline = Pipeline(stages, shared.name, _setting(table, "id_field", params.fields, None))
    records = _setting(table, "records", params.fields, ())
    keep = _setting(table, "keep", kept_paths, ())
    if keep and not records:
        raise PolicyError("keep names lists beside the records, so it needs a records path")
    paging = _setting(table, "paging", params.flag, False)
    if paging and not any(Role.BUDGET in found.role for found in stages):
        raise PolicyError("paging offers what a budget cut, so it needs a trim_to_budget stage")
    allow_marks = _setting(table, "allow_marks", params.flag, False)
    as_table = _setting(table, "format", params.choice("json", "table"), "json") == "table"
    # Options that are off are left out, so that adding one changes no fingerprint.
    options = {"paging": paging, "allow_marks": allow_marks, "table": as_table}
    description = {
        "records": list(records) if len(records) > 1 else next(iter(records), None),
        "keep": list(keep),
        "tokenizer": shared.tokenizer,
        **{option: value for option, value in options.items() if value},
        **pipeline.describe_policy(),
    }
    return Rule(
        pipeline,
        policy_info(description, shared.name),
        _setting(table, "match", params.field, "*"),
        records,
        keep,
        shared.page_tool if paging else None,
        allow_marks,
        as_table,
    )


def _tool_name(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", value):
        raise params.refuse(value, "a tool name of up to 64 letters, digits, _ and -")
    return value


def kept_paths(value: Any) -> tuple[str, ...]:
    return tuple(sorted(set(map(params.field, params.ordered(value, "a list of paths")))))


def _stage(entry: Any) -> Stage:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("use"), str):
        raise PolicyError('a stage is a table that names its kind, such as { use = "quarantine" }')
    given = {key: _parameter(value) for key, value in entry.items() if key != "use"}
    function = stage_named(entry["use"])
    if function is None:
        raise _unknown("stage", entry["use"], stage_names())
    return stage(function, **given)


def _parameter(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_parameter, value))
    if isinstance(value, Mapping) and "arg" in value:
        _require_table(value, ("arg", "default"))
        if "default" in value:
            return arg(value["arg"], value["default"])
        return arg(value["arg"])
    if isinstance(value, Mapping) and "bound" in value:
        _require_table(value, ("bound",))
        return bound(value["bound"])
    return value


def _setting(table: Mapping[str, Any], key: str, check: params.Check, default: Any) -> Any:
    if table.get(key) is None:
        return default
    try:
        return check(table[key])
    except PolicyError as error:
        raise PolicyError(f"{key} {error}") from None


def _tables(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise params.refuse(value, "a list of tables, as in [[tools]] or stages = [{...}]")
    return value


def _require_table(table: Any, known: tuple[str, ...]) -> None:
    if not isinstance(table, Mapping):
        raise params.refuse(table, "a table")
    for key in table:
        if key not in known:
            raise _unknown("key", key, known)


def _unknown(kind: str, name: str, known: tuple[str, ...]) -> PolicyError:
    from difflib import get_close_matches

    close = get_close_matches(str(name)[:100], known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the choices are {', '.join(known)}"
    return PolicyError(f"unknown {kind} {name!r}; {hint}")


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise PolicyError(f"{place}: {error}") from error.__cause__
