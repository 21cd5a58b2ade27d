"""Writes a first policy from a sample result. It holds the sample's field names, not its text."""

import glob
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from sieveline.errors import InputError
from sieveline.policy.file import DEFAULT_BUDGET
from sieveline.policy.survey import Survey, is_about_records, survey
from sieveline.records.strings import strings_in
from sieveline.results.model import ToolResult
from sieveline.stages.redact import CREDENTIALS
from sieveline.tokens.json_text import dump, printable

BUDGET = 2000
_FIELD_BUDGET = 120
_SMALL_RECORD = 12  # fields; such a record is not worth a `select`
_QUERY_NAME = re.compile(r"q|query|question|search|search_?(query|terms?|text)|keywords?", re.I)
_ANY_RESULT = (
    'records = "*"  # finds the text or the lists by itself',
    "paging = true  # lets the model ask for what the budget cut",
)
_OBSERVE = '# mode = "observe"  # records what would happen, and changes nothing'


def draft(result: ToolResult, tool: str = "*") -> str:
    data = [part for index, part in result.parts.items() if index not in result.kinds]
    sample = max(data or result.parts.values(), key=lambda part: len(dump(part)), default=None)
    if not sample:
        raise InputError("the sample holds no records or text; give a result that does")
    lines = [
        "# Drafted from one result. Read it through, then try it: sieveline run POLICY SAMPLE",
        "",
        _OBSERVE,
    ]
    found = None if _is_text(sample) else survey(sample)
    if found is None or (found.is_lone and found.id_field is None):
        return "\n".join([*lines, *_rule(tool, _ANY_RESULT, _text_stages(BUDGET))])
    keys = [
        *_place(found),
        "# paging = true  # lets the model ask for what the budget cut",
        '# format = "table"  # sends the field names once, where that takes fewer tokens',
    ]
    return "\n".join([*lines, *_rule(tool, keys, _stages(found, BUDGET))])


def draft_for_tools(tools: Sequence[Mapping[str, Any]]) -> str:
    """A rule for each of an MCP server's tools, from their schemas alone."""
    lines = [
        "# Drafted from a server's list of tools. Each rule starts as the default policy.",
        "# For a tool that returns records, `sieveline init SAMPLE` drafts a closer one.",
        "",
        _OBSERVE,
        'unmatched = "default"  # for tools that the server adds later',
    ]
    for tool in {tool["name"]: tool for tool in tools if tool["name"]}.values():
        keys = list(_ANY_RESULT)
        lists = [name for name, schema in _properties(tool, "outputSchema") if _is_list(schema)]
        if lists:
            keys.append(f"# records = {_toml(lists)}  # its lists, for a gate such as allowlist")
        arguments = [name for name, _ in _properties(tool, "inputSchema")]
        stages = _text_stages(DEFAULT_BUDGET, next(filter(_QUERY_NAME.fullmatch, arguments), None))
        uncommented = [line for line in stages if not line.startswith("#")]
        lines += _rule(glob.escape(tool["name"]), keys, uncommented)
    return "\n".join(lines)


def _properties(tool: Mapping[str, Any], key: str) -> list[tuple[str, Any]]:
    schema = tool.get(key)
    properties = schema.get("properties") if type(schema) is dict else None
    return list(properties.items()) if type(properties) is dict else []


def _is_list(schema: Any) -> bool:
    return type(schema) is dict and schema.get("type") == "array"


def _is_text(sample: Any) -> bool:
    """Text, a list of names, or an object that is mostly one text of many lines."""
    if type(sample) is list:
        return dict not in map(type, sample)
    if type(sample) is not dict:
        return True
    own = [value for value in sample.values() if type(value) is not list]
    longest = max(strings_in(own), key=len, default="")
    return longest.count("\n") >= 10 and 2 * len(longest) > len(dump(sample))


def _rule(match: str, keys: Sequence[str], stages: Sequence[str]) -> list[str]:
    return [
        "",
        "[[tools]]",
        f"match = {_toml(match)}  # the tool's name, or a glob",
        *keys,
        "stages = [",
        *(f"  {line}" for line in stages),
        "]",
    ]


def _text_stages(budget: int, query: str | None = None) -> list[str]:
    trimming = _stage("trim_lines", field="*", max_tokens=budget)
    if query:
        trimming = f'{trimming[:-3]}, query = {{ arg = {_toml(query)}, default = "" }} }},'
    return [
        "# Withhold only the paragraph that holds a blunt prompt injection.",
        _stage("quarantine", action="mask"),
        "# Mask credentials. A call that would write a mask back is refused.",
        _stage("redact", kinds=list(CREDENTIALS)),
        "# Keep the lines that matter: a log's failures, a diff's files, a table's header.",
        trimming,
    ]


def _record_paths(found: Survey) -> list[str | None]:
    """Wide records get a `select`, which would empty those of another list."""
    if found.fields > _SMALL_RECORD:
        return [found.path]
    return [found.path, *(path for path in found.other_record_lists if not is_about_records(path))]


def _place(found: Survey) -> list[str]:
    size = f"{found.records} record{'s' * (found.records != 1)}"
    if found.is_lone:
        lines = [
            "# No list of records was found, so the result is one record: sent or withheld whole."
        ]
    elif found.path is None:
        lines = [f"# The sample is {size} with no envelope, so there is no records path."]
    else:
        paths = _record_paths(found)
        named = paths if len(paths) > 1 else found.path
        lines = [f"records = {_toml(named)}  # {size} in the sample"]
    kept = list(filter(is_about_records, found.other_lists))
    others = [path for path in found.other_lists if path not in (*kept, *_record_paths(found))][:10]
    if kept:
        lines.append(f"keep = {_toml(kept)}  # lists that explain the records")
    if others:
        lines.append(f"# keep = {_toml(kept + others)}  # other lists, which a gate leaves out")
    if found.id_field is None:
        return [
            *lines,
            '# id_field = "..."  # no field tells the records apart; the audit needs one',
        ]
    return [*lines, f"id_field = {_toml(found.id_field)}  # names a record in the audit log"]


def _stages(found: Survey, budget: int) -> list[str]:
    texts = [column.path for column in found.texts]
    lines = []
    if found.link:
        lines += [
            "# Admit only the sites that you trust.",
            "# "
            + _stage("allowlist", field=found.link.path, allowed=["*.example.com"], match="host"),
        ]
    lines += [
        "# Drop records with blunt prompt injection, and mask e-mail addresses, cards and keys.",
        _stage("quarantine"),
        _stage("redact"),
    ]
    if found.is_unique:
        lines.append(_stage("dedupe", key=found.id_field))
    chosen = [
        found.id_field,
        *texts,
        found.link and found.link.path,
        *(c.path for c in found.facts),
    ]
    fields = list(dict.fromkeys(filter(None, chosen)))
    if fields:
        is_wide = found.fields > _SMALL_RECORD and len(fields) > 1 and not found.is_lone
        lines += [
            f"# Keep what the model needs: {len(fields)} of the {found.fields} fields found.",
            ("" if is_wide else "# ") + _stage("select", fields=fields),
        ]
    if texts:
        lines += [
            "# Put the best records first, by the tool's own query argument.",
            f'# {{ use = "rescore", query = {{ arg = "query" }}, fields = {_toml(texts)} }},',
            "# " + _stage("rank", by="score"),
            "# Cut long text, so that no one record takes the budget.",
            _stage("truncate_field", field=found.clipped, max_tokens=_field_budget(found)),
        ]
    return [
        *lines,
        "# This covers all that is sent. The model is told what was withheld.",
        _stage("trim_to_budget", max_tokens=budget),
    ]


def _field_budget(found: Survey) -> int:
    strings = sum(max(len(column.strings), found.records) for column in found.texts)
    return max(_FIELD_BUDGET, BUDGET * 6 // 10 // strings // 10 * 10)


def _stage(name: str, **parameters: Any) -> str:
    pairs = (f"{key} = {_toml(value)}" for key, value in {"use": name, **parameters}.items())
    return f"{{ {', '.join(pairs)} }},"


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    text = printable(json.dumps(value, ensure_ascii=False)).replace("\x7f", "\\u007f")
    return re.sub(r"\\ud[89a-f]..", "?", text)  # TOML has no half of a surrogate pair
