"""Reads a saved tool result, for `run` and `init`."""

import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from sieveline.errors import InputError
from sieveline.records.parsing import json_in, json_lines_in, parse_values, read_text
from sieveline.results.mcp import McpResult, saved_result
from sieveline.results.model import Codec
from sieveline.results.python import PythonValue
from sieveline.shaping.rule import Rule

# Not a log's "[INFO]", a template's "{{", nor the "{'id': 1}" that Python prints.
_MEANT_AS_JSON = re.compile(r"""\s*(?:```json|[\[\s]*\{(?!['{%])|\[\s*["\[])""")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TEXT_SUFFIXES = (".log", ".txt", ".md", ".out")


class Sample(NamedTuple):
    text: str
    form: type[Codec]
    received: Any


def read_sample(file: Path | None, rule: Rule | None = None) -> Sample:
    """Under a rule for records, JSON with a slip in it is an error, where it could pass as text."""
    if file is None or str(file) == "-":
        return _sample(None, rule)
    try:
        return _sample(file, rule)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _sample(file: Path | None, rule: Rule | None) -> Sample:
    text = _read(file)
    data = json_in(text)
    result = saved_result(data)
    if result is not None and not _names_a_part(rule, data):
        return Sample(text, McpResult, result)
    if data is None and _is_meant_as_json(text, file) and not (rule and rule.takes_any_result):
        values = parse_values(text)
        return Sample(text, PythonValue, values[0] if len(values) == 1 else values)
    return Sample(text, PythonValue, text)


def _is_meant_as_json(text: str, file: Path | None) -> bool:
    suffix = file.suffix.lower() if file else ""
    if suffix in _TEXT_SUFFIXES:
        return json_lines_in(text) is not None
    return suffix in _JSON_SUFFIXES or bool(_MEANT_AS_JSON.match(text))


def _read(file: Path | None) -> str:
    if file is None:
        if sys.stdin is None:
            raise InputError("stdin is closed; name a file")
        return read_text(sys.stdin.buffer)
    try:
        with file.open("rb") as stream:
            return read_text(stream)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None


def _names_a_part(rule: Rule | None, data: dict[str, Any]) -> bool:
    """Data may only look like an MCP result."""
    paths = rule.records if rule else ()
    return "jsonrpc" not in data and any(path.partition(".")[0] in data for path in paths)
