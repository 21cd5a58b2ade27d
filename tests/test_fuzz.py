"""Whatever a policy, a path or a tool result holds, only sieveline's own errors come out."""

import inspect
import json
import os
import pty
import subprocess
import sys
from contextlib import nullcontext, suppress
from datetime import date
from decimal import Decimal
from io import BytesIO
from pathlib import PurePath

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sieveline as sl
from sieveline import InputError, Policy, PolicyError
from sieveline.policy.lint import warnings_for
from sieveline.records.parsing import parse_values, read_text
from sieveline.stages.catalogue import STAGES
from tests.support.strategies import MARKER, texts

NAMES = ["a", "b", "items", "a.b", "", "*", "_notice", "\x1b[2J", "\ud83d"]
OPTIONS = ["host", "flag", "stem", "==", "<", "in", "exists", "email", "estimate", "(", "*.a.org"]

paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map(".".join)
numbers = st.sampled_from([0, 1, -1, 30, 0.5, 2**70, 10**400, float("nan"), float("inf")])
odd = st.sampled_from([date(2026, 1, 2), Decimal("1.5"), b"\xff", {1}, PurePath(MARKER), (1, "a")])


def trees(leaves, keys):
    return st.recursive(
        st.none() | st.booleans() | numbers | leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


keys = st.sampled_from([*NAMES, *NAMES[:3] * 3, MARKER, 1, None, (MARKER,)])
data = trees(texts | odd, keys)
batches = st.lists(st.dictionaries(keys, data, max_size=4), max_size=5)
envelopes = st.builds(
    lambda rest, items: rest | {"items": items}, st.dictionaries(keys, data), batches
)
settings = trees(
    paths | st.sampled_from(OPTIONS) | odd, st.sampled_from(["arg", "bound", "default", "a", 1])
)

VALID = [
    {"use": "allowlist", "field": "a.b", "allowed": ["alpha", 1]},
    {"use": "dedupe"},
    {"use": "dedupe", "key": ["a", "b.a"]},
    {"use": "focus", "query": "alpha", "field": "a", "max_tokens": 60},
    {"use": "pin", "field": "a", "values": 1},
    {"use": "quarantine"},
    {"use": "rank", "by": "a"},
    {"use": "redact"},
    {"use": "rescore", "query": {"arg": "q", "default": "beta"}, "fields": "a"},
    {"use": "select", "fields": ["a.b", "b"]},
    {"use": "trim_to_budget", "max_tokens": 60},
    {"use": "truncate_field", "field": "*", "max_tokens": 3},
    {"use": "where", "field": "a", "op": ">", "value": 0},
]
POLICY_FILE = b"""name = "fuzz"
[[tools]]
match = "s*"
records = "items"
stages = [{ use = "quarantine", patterns = { own = "x+" } }, { use = "rank", by = { arg = "q" } }]
"""


@st.composite
def damaged_stages(draw):
    entry = draw(st.sampled_from(VALID))
    names = list(inspect.signature(STAGES[entry["use"]]).parameters)
    return entry | {draw(st.sampled_from([*names, "use"])): draw(settings)}


@st.composite
def damaged_bytes(draw, original):
    start = draw(st.integers(0, len(original)))
    patch = draw(st.binary(max_size=3) | st.text("[]{}\"'=.,\n\\1e-", max_size=4).map(str.encode))
    return original[:start] + patch + original[start + draw(st.integers(0, 4)) :]


def outcome(call, traced):
    with sl.trace("a") if traced else nullcontext() as t:
        try:
            result = call()
        except (InputError, PolicyError) as error:
            result = type(error)
    if traced:
        json.dumps(t.audit(), allow_nan=False)
        t.report().encode()
    return result


@given(
    st.lists(damaged_stages(), max_size=2),
    st.dictionaries(
        st.sampled_from(["match", "records", "keep", "id_field", "paging"]), settings, max_size=1
    ),
    st.dictionaries(st.sampled_from(["name", "tokenizer", "mode", "tools"]), settings, max_size=1),
    batches,
    settings,
)
def test_policies(stages, rule, top, records, value):
    with suppress(PolicyError):
        policy = Policy.from_dict({"tools": [{"stages": stages, **rule}], **top})
        warnings_for(policy.rules)
        with sl.bind(a=value):
            outcome(lambda: policy.shape(records, "a", {"a": value, "q": value}), traced=True)


@given(content=damaged_bytes(POLICY_FILE))
def test_policy_files(tmp_path, content):
    (tmp_path / "policy.toml").write_bytes(content)
    try:
        Policy.load(tmp_path / "policy.toml")
    except PolicyError as error:
        assert "policy.toml" in str(error)


@given(damaged_bytes(b'{"items": [{"a": 1.5, "b": ["\\u00e9", null]}]}\n{"a": 2}\n'))
def test_input_files(content):
    with suppress(InputError):
        json.loads(sl.tokens.serialize(parse_values(read_text(BytesIO(content)))))


@given(paths, batches)
def test_field_paths(path, records):
    before = repr(records)
    for call in (
        lambda: sl.allowlist(records, path, [1, "alpha"]),
        lambda: sl.dedupe(records, path),
        lambda: sl.merge(records, schema={"a": [path, "b"]}, dedupe_key="a"),
        lambda: sl.pin(records, path, 1),
        lambda: sl.quarantine(records, path),
        lambda: sl.rank(records, path),
        lambda: sl.redact(records, path),
        lambda: sl.rescore(records, "alpha", path),
        lambda: sl.select(records, [path, "a.a"]),
        lambda: sl.truncate_field(records, path, 1),
        lambda: sl.where(records, path, "<", 1),
    ):
        assert repr(outcome(call, traced=True)) == repr(outcome(call, traced=False))
    assert repr(records) == before


@given(
    st.lists(st.sampled_from(VALID), max_size=4),
    envelopes | batches | data,
    st.sampled_from([{}, {"records": "items"}, {"records": "items", "keep": ["a"]}]),
    st.sampled_from(["tool", "tool", "unmatched"]),
    st.booleans(),
)
def test_tool_results(stages, result, rule, tool, is_error):
    stages = [{"use": "quarantine"}, *stages, {"use": "trim_to_budget", "max_tokens": 90}]
    policy = Policy.from_dict({"tools": [{"match": "tool", "stages": stages, **rule}]})
    before = repr(result)

    def call():
        shaped = policy.shape(result, tool, is_error=is_error)
        assert MARKER not in shaped.text
        assert tool == "unmatched" or sum(map(policy.tokenizer, shaped.blocks)) <= 90
        return shaped.blocks

    assert outcome(call, traced=True) == outcome(call, traced=False)
    assert repr(result) == before


@pytest.mark.parametrize("records", ["items", "absent"])
def test_run_writes_no_control_character_to_a_terminal(tmp_path, records):
    hostile = "\x1b]0;x\x07\x9b2J\x7f\r\u202e\U000e0041"
    row = {"id": hostile, hostile: hostile}
    result = {"items": [row, row, row | {hostile: MARKER}], hostile: [1], "note": hostile}
    (tmp_path / "result.json").write_text(json.dumps(result))
    (tmp_path / "policy.toml").write_text(
        f'[[tools]]\nrecords = "{records}"\nstages = [{{ use = "quarantine" }}, '
        '{ use = "dedupe" }, { use = "rank", by = { arg = "by" } }]'
    )
    options = ["--tool", hostile, "--arg", f"by=x{hostile}", "--bind", f"tenant={hostile}"]
    command = [sys.executable, "-m", "sieveline", "run", "policy.toml", "result.json", *options]
    reader, terminal = pty.openpty()
    with subprocess.Popen(command, cwd=tmp_path, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        written = b""
        with open(reader, "rb", buffering=0) as screen, suppress(OSError):  # how a terminal ends
            while chunk := screen.read(4096):
                written += chunk
    assert process.returncode == 0
    assert (b"Showing 1 of 3" if records == "items" else b"Masked as") in written
    assert written.decode().replace("\r\n", "").isprintable()
