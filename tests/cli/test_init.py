import json
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from sieveline import InputError, Policy
from sieveline.cli.main import app
from sieveline.policy import draft as drafting
from sieveline.policy.lint import warnings_for
from sieveline.results.mcp import McpResult, saved_result
from sieveline.results.python import PythonValue

ROWS = [
    {
        "owner_id": 7,
        "ticket_id": 100 + n,
        "subject": f"Printer {n} is out of paper",
        "details": {"body": f"Report {n}: the tray has been empty since Monday. " * 20},
        "avatar": f"https://cdn.test/{n}.png",
        "url": f"https://help.test/{n}",
        "status": "open",
        **{f"link_{k}": f"https://help.test/{n}/{k}" for k in range(10)},
    }
    for n in range(12)
]


def draft(sample):
    return drafting.draft(PythonValue(sample).result)


def rule_for(sample):
    [rule] = tomllib.loads(draft(sample))["tools"]
    return rule | {stage["use"]: stage for stage in rule["stages"]}


def test_the_draft_is_a_policy_that_run_accepts(tmp_path):
    def sieveline(*arguments):
        command = [sys.executable, "-m", "sieveline", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout

    (tmp_path / "sample.json").write_text(json.dumps({"tickets": ROWS}), encoding="utf-8-sig")
    (tmp_path / "policy.toml").write_bytes(
        text := sieveline("init", "sample.json", "--tool", "find")
    )
    assert b"Printer" not in text
    assert warnings_for(Policy.load(tmp_path / "policy.toml").rules) == []
    first = json.loads(sieveline("run", "policy.toml", "sample.json"))["tickets"][0]
    assert list(first)[:4] == ["ticket_id", "subject", "details", "url"]
    assert "avatar" not in first


@pytest.mark.parametrize(
    ("sample", "path"),
    [
        (ROWS, None),
        ({"facets": [{"name": "a"}] * 30, "data": {"total": 1, "tickets": ROWS}}, "data.tickets"),
        ({"related": ROWS, "results": ROWS[:6]}, "results"),
        ({"id": 1, **ROWS[0], "labels": [{"name": "a"}]}, None),
        ({**ROWS[0], "labels": [{"name": "a"}]}, None),
        ({**ROWS[0], "values": [1, 2]}, None),
        ({"data": {"nodes": [None, *ROWS]}, "errors": [{"message": "No access"}]}, "data.nodes"),
    ],
)
def test_finds_the_records_and_their_text(sample, path):
    rule = rule_for(sample)
    assert rule.get("records") == path
    assert rule["truncate_field"]["field"] == ["subject", "details.body"]


def test_rows_keep_their_columns():
    columns = [{"name": name, "type": "VARCHAR"} for name in ("id", "note")]
    rule = rule_for({"columns": columns, "rows": [[1, "one note"], [2, "the other"]]})
    assert (rule["records"], rule["keep"]) == ("rows", ["columns"])
    assert rule["truncate_field"]["field"] == "*"


@pytest.mark.parametrize(
    "sample",
    [
        {f"user{n}": {"name": f"User {n}", "bio": "Likes tea"} for n in range(20)},
        {"hourly": {f"series_{n}": [1.5, 2.5] for n in range(20)}, "zone": "UTC", "height": 3},
    ],
)
def test_an_object_with_no_list_of_records_loses_nothing(sample):
    assert "user1" not in (text := draft(sample))
    assert Policy.from_dict(tomllib.loads(text)).shape(sample).value == sample


def test_the_texts_in_a_records_list_share_the_budget():
    notes = [{"body": f"Note {n} says that " + "all is well " * 300} for n in range(8)]
    rule = rule_for({"results": [{"notes": notes}]})
    assert rule["trim_to_budget"]["max_tokens"] == 2000


def test_the_id_tells_records_apart():
    assert rule_for(ROWS)["id_field"] == "ticket_id"
    assert "id_field" not in rule_for([{"id": 1, "n": n} for n in range(5)])
    assert "dedupe" not in rule_for([{"name": "a"}, {"name": "b"}])


def test_text_without_spaces_is_text():
    rows = [
        {"id": n, "内容": f"数据库连接超时，请稍后重试{n}", "hash": f"{n}" * 64} for n in range(3)
    ]
    assert rule_for(rows)["truncate_field"]["field"] == ["内容"]


def test_the_budget_fits_a_record():
    rows = [{"id": n, "series": list(range(1500))} for n in range(3)]
    assert Policy.from_dict(tomllib.loads(draft(rows))).shape(rows).value


def test_a_saved_mcp_answer_is_read_as_the_proxy_reads_it():
    content = [{"type": "text", "text": json.dumps(row)} for row in ROWS]
    answer = {"jsonrpc": "2.0", "id": 1, "result": {"content": content}}
    for saved in answer, {"content": [], "structuredContent": {"result": ROWS}}:
        assert drafting.draft(McpResult(saved_result(saved)).result) == draft(ROWS)
    assert saved_result({"content": ROWS}) is None


LOG = "".join(f"test_{n} PASSED\n" for n in range(1800)).replace("_900 PASSED", "_900 FAILED")


@pytest.mark.parametrize("is_error", [False, True])
@pytest.mark.parametrize("sample", [LOG, {"exit_code": 1, "stdout": LOG}], ids=["text", "field"])
def test_a_draft_for_a_log_keeps_its_failure_and_its_end(sample, is_error):
    shaped = Policy.from_dict(tomllib.loads(draft(sample))).shape(sample, is_error=is_error)
    assert "test_900 FAILED" in shaped.text
    assert "test_1799 PASSED" in shaped.text
    assert "with handle" in shaped.notice
    assert type(sample) is str or shaped.value["exit_code"] == 1


def test_a_graph_has_two_lists():
    graph = {"entities": [{"name": "a"}, {"name": "b"}], "relations": [{"from": "a", "to": "b"}]}
    assert sorted(rule_for(graph)["records"]) == ["entities", "relations"]


def test_a_servers_names_stay_text():
    names = ["a*", 'b"\n[[tools]]', "c\x7f\ud83d"]
    tools = [{"name": name, "inputSchema": {"properties": {"query": {}}}} for name in names]
    policy = Policy.from_dict(tomllib.loads(drafting.draft_for_tools(tools)))
    assert (len(policy.rules), policy.rule_for("ab")) == (3, None)
    assert policy.rule_for(names[1]).pipeline.argument_names == ["query"]


@pytest.mark.parametrize("sample", [None, [], {}, "", {"total": 0, "items": []}])
def test_a_sample_without_records_is_refused(sample):
    with pytest.raises(InputError, match="records"):
        draft(sample)


KEYS = st.sampled_from(["id", "title", "items", "a.b", "*", "", 'x"\n', "_notice", "\ud83d", "é"])
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "two words", "https://a.test"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=4), KEYS)
def test_any_keys_give_a_policy_that_takes_its_sample(rows, key):
    for sample in rows, {key: rows}, {"rows": [list(row.values()) for row in rows]}:
        text = draft(sample)
        assert not Policy.from_dict(tomllib.loads(text.encode().decode())).shape(sample).is_error


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("build.log", '{"level": "info"}\nTraceback (most recent call last):\n'),
        ("page.tmpl", '{{ define "page" }}\n'),
        ("result.json", '{"exit_code": 0, "stdout": "ok"}'),
    ],
)
def test_a_sample_without_records_gets_the_draft_for_text(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    drafted = CliRunner().invoke(app, ["init", str(tmp_path / name)]).stdout
    assert "trim_lines" in drafted
    assert "id_field" not in drafted
