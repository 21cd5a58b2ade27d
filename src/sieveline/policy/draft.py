"""Writes a first policy from a sample result. It holds the sample's field names, not its text."""

import json
from typing import Any

from sieveline.policy.notice import TOO_LARGE
from sieveline.policy.policy import Policy
from sieveline.policy.survey import Survey, is_about_records, survey

BUDGET = 2000
_LARGEST_BUDGET = 32_000
_FIELD_BUDGET = 120
_SMALL_RECORD = 12  # fields; such a record is not worth a `select`


def draft(sample: Any, tool: str = "*") -> str:
    """The budget is raised until some of the sample's records fit."""
    import tomllib

    found, budget = survey(sample), BUDGET
    while True:
        text = _text(found, tool, budget)
        notice = Policy.from_dict(tomllib.loads(text)).shape(sample).notice
        if TOO_LARGE not in (notice or "") or budget >= _LARGEST_BUDGET:
            return text
        budget *= 2


def _text(found: Survey, tool: str, budget: int) -> str:
    lines = [
        "# Drafted from one result. Read it through, then try it: sieveline run POLICY SAMPLE",
        "",
        '# mode = "observe"  # records what would happen, and changes nothing',
        "",
        "[[tools]]",
        f"match = {_toml(tool)}  # the tool's name, or a glob",
        *_place(found),
        "# paging = true  # lets the model ask for the records that the budget cut",
        "stages = [",
        *(f"  {line}" for line in _stages(found, budget)),
        "]",
    ]
    return "\n".join(lines)


def _place(found: Survey) -> list[str]:
    size = f"{found.records} record{'s' * (found.records != 1)}"
    if found.is_lone:
        lines = [
            "# No list of records was found, so the result is one record: sent or withheld whole."
        ]
    elif found.path is None:
        lines = [f"# The sample is {size} with no envelope, so there is no records path."]
    else:
        lines = [f"records = {_toml(found.path)}  # {size} in the sample"]
    kept = list(filter(is_about_records, found.other_lists))
    others = [path for path in found.other_lists if path not in kept][:10]
    if kept:
        lines.append(f"keep = {_toml(kept)}  # lists that explain the records")
    if others:
        lines.append(f"# keep = {_toml(kept + others)}  # other lists, now left out")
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
    return json.dumps(value, ensure_ascii=False)
