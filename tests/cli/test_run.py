import json
import os
import subprocess
import sys

import pytest

from sieveline import Policy
from sieveline.cli.common import named_values
from sieveline.integrations.shaper import Call, Shaper
from tests.support.strategies import MARKER

POLICY = """
[[tools]]
match = "search"
id_field = "id"
stages = [
  { use = "quarantine" },
  { use = "rescore", query = { arg = "q", default = "" }, fields = "text" },
  { use = "rank", by = "score" },
  { use = "select", fields = ["id", "text"] },
  { use = "trim_to_budget", max_tokens = { arg = "n", default = 500 } },
]
"""
ROWS = [{"id": 1, "text": "一 version 1.1"}, {"id": 2, "text": MARKER}, {"id": 3, "text": "1.10"}]


@pytest.fixture
def sieveline(tmp_path):
    (tmp_path / "policy.toml").write_text(POLICY)
    (tmp_path / "two.toml").write_text(POLICY + POLICY)
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))

    def call(*arguments, stdin=""):
        done = subprocess.run(
            [sys.executable, "-m", "sieveline", *arguments],
            input=stdin,
            cwd=tmp_path,
            env={**os.environ, "PYTHONIOENCODING": "ascii"},
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in done.stderr
        return done

    return call


def test_json_goes_to_stdout_and_the_rest_to_stderr(sieveline):
    done = sieveline("run", "policy.toml", "rows.json", "--arg", "q=1.10", "--arg", "n=400")
    assert (done.returncode, json.loads(done.stdout)) == (0, [ROWS[2], ROWS[0]])
    assert "1 quarantined" in done.stderr
    assert "Showing 2 of 3 records" in done.stderr
    assert MARKER not in done.stderr
    [answer] = json.loads(sieveline("audit", "why", "2", "--json").stdout)
    assert (answer["tool"], answer["stage"]) == ("search", "quarantine")


def test_a_captured_run_replays(sieveline):
    sieveline("run", "policy.toml", "rows.json")
    assert "--capture" in sieveline("audit", "replay").stderr
    sieveline("run", "policy.toml", "rows.json", "--arg", "q=version", "--capture")
    assert "1 not captured, 1 same" in sieveline("audit", "replay").stdout


def test_json_lines_from_stdin(sieveline):
    done = sieveline("run", "policy.toml", stdin="\n".join(map(json.dumps, ROWS)))
    assert json.loads(done.stdout) == [ROWS[0], ROWS[2]]


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["policy.toml"], "{oops", "line 1, column 2"),
        (["policy.toml"], "[" * 400 + "]" * 400, "nested more than"),
        (["policy.toml", "absent.json"], "", "absent.json: it cannot be read"),
        (["policy.toml", "--arg", "q"], "", "takes NAME=VALUE"),
        (["policy.toml", "--capture", "--no-audit"], "[]", "cannot go with"),
        (["two.toml"], "[]", "give --tool NAME"),
        (["rows.json", "rows.json"], "", "rows.json: it is not valid TOML"),
        (["policy.toml", "--budget", "9"], "", "--budget is for the default policy"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input(sieveline, arguments, stdin, message):
    done = sieveline("run", *arguments, stdin=stdin)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_check(sieveline, tmp_path):
    done = sieveline("check", "two.toml")
    assert done.returncode == 0
    assert Policy.load(tmp_path / "two.toml").rules[0].fingerprint in done.stdout
    assert "never applies" in done.stderr
    assert sieveline("check", "two.toml", "--strict").returncode == 1


def test_demo(sieveline):
    done = sieveline("demo")
    assert done.returncode == 0
    for reason in "not_allowed", "quarantined", "duplicate", "over_budget":
        assert f": {reason}" in done.stdout


def test_values_keep_their_spelling():
    pairs = ["a=5", "b=1.10", 'c=["x"]', "d=null", "e=a=b", "f=true", "g=NaN", 'h="5"']
    expected = {
        "a": 5,
        "b": "1.10",
        "c": ["x"],
        "d": "null",
        "e": "a=b",
        "f": True,
        "g": "NaN",
        "h": "5",
    }
    assert named_values("--arg", pairs) == expected


def test_a_missing_value_names_its_option(sieveline, tmp_path):
    (tmp_path / "open.toml").write_text(
        '[[tools]]\nstages = [{ use = "allowlist", field = "id", allowed = { bound = "ids" } },'
        '{ use = "rescore", query = { arg = "q" } }]'
    )
    arguments = ["run", "open.toml", "rows.json"]
    assert "give --bind ids=VALUE" in sieveline(*arguments).stderr
    assert "give --arg q=VALUE" in sieveline(*arguments, "--bind", "ids=[1]").stderr
    assert sieveline(*arguments, "--bind", "ids=[1]", "--arg", "q=x").returncode == 0


def test_a_saved_mcp_result_runs_under_the_policy_drafted_from_it(sieveline, tmp_path):
    saved = json.dumps({"content": [{"type": "text", "text": json.dumps(ROWS)}]})
    (tmp_path / "draft.toml").write_text(sieveline("init", "-", stdin=saved).stdout, "utf-8")
    done = sieveline("run", "draft.toml", stdin=saved)
    sent = json.loads(done.stdout)
    proxied = Shaper(tmp_path / "draft.toml").result(json.loads(saved), Call("tool"))
    assert sent["content"] == proxied["content"]
    assert json.loads(sent["content"][0]["text"]) == [ROWS[0], ROWS[2]]


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_an_unchanged_file_comes_out_byte_for_byte(sieveline, tmp_path, mode):
    (tmp_path / "p.toml").write_text(f'mode = "{mode}"\n[[tools]]\nstages = [{{ use = "redact" }}]')
    text = '{\n    "a": 1.10,\n    "b": [1e3, 1e400, 1.000000000000000001],\n    "a": 2\n}\n'
    assert sieveline("run", "p.toml", stdin=text).stdout == text


def test_a_log_needs_no_policy(sieveline, tmp_path):
    lines = [f"[INFO] test_{n} passed" for n in range(3000)]
    lines[1500] = "[ERROR] test_1500 failed: the disk is full"
    (tmp_path / "build.log").write_text("\n".join(lines))
    done = sieveline("run", "build.log", "--budget", "500")
    assert lines[1500] in done.stdout.splitlines()
    assert "of 3000 lines" in done.stderr


def test_data_that_only_looks_like_an_mcp_result_is_shaped_as_it_is(sieveline, tmp_path):
    result = {"content": [{"type": "text", "text": "[1]"}]}
    (tmp_path / "parts.toml").write_text('[[tools]]\nrecords = "content"\nstages = []')
    assert json.loads(sieveline("run", "parts.toml", stdin=json.dumps(result)).stdout) == result
