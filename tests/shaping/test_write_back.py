"""A read, an edit and a write never damage a file."""

import json
import re

import pytest

from sieveline import Policy
from tests.support.shaped_tools import MARKER, handle_in, policy_of

KEY = "ghp_" + "a1B2c3" * 6
ROWS = [{"id": n, "name": f"café {n}"} for n in range(300)]
BUDGET = {"use": "trim_to_budget", "max_tokens": 400}
READ = {"path": "/srv/rows.json"}


def refusal(policy, content, path="rows.json", **options):
    return policy.refusal("write", {"path": path, "content": content}, **options)


@pytest.mark.parametrize(
    "written",
    [
        r"\[redacted:api\_key\]",
        r"\u005bredacted:api_key\u005d",
        "&#91;redacted:api_key&#93;",
        "%5Bredacted%3Aapi_key%5D",
    ],
)
def test_a_mark_is_known_however_it_is_escaped(written):
    policy = Policy.default()
    policy.shape(f"token = {KEY}")
    assert "[redacted:api_key]" in refusal(policy, f"token = {written}")


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        {chr(0x4E00 + n): "世界" for n in range(300)},
        {"version": 1, "rows": ROWS},
        {"packages": {f"p{r['id']}": r for r in ROWS}},
    ],
)
@pytest.mark.parametrize("make", [lambda: Policy.default(400), lambda: policy_of(BUDGET)])
def test_json_that_was_cut_is_not_written_back(data, make):
    policy = make()
    shown = json.loads(policy.shape(json.dumps(data, indent=2), "read", READ).value)
    edited = json.dumps(shown, indent=4).replace('"id": 1,', '"id": 1000,')
    assert "only a part" in refusal(policy, edited)
    assert refusal(policy, edited, path="excerpt.json") is None
    assert refusal(policy, edited, client="another") is None
    assert refusal(policy, json.dumps(ROWS[1])) is None
    assert refusal(policy, "[1, 2]") is None


def test_all_the_pages_together_may_be_written():
    policy = Policy.default(400)
    page = policy.shape(json.dumps(ROWS), "read", READ)
    rows = json.loads(page.value)
    while "handle" in (page.notice or ""):
        assert refusal(policy, json.dumps([*rows, *ROWS[:50]]))
        page = policy.next_page(handle_in(page.notice))
        rows += json.loads(page.value)
    assert refusal(policy, json.dumps(rows, ensure_ascii=False)) is None


def test_json_lines_that_lost_a_record_are_not_written_back_until_read_whole():
    policy = policy_of({"use": "quarantine"})
    clean = "\n".join(map(json.dumps, ROWS[:5]))
    shown = policy.shape(f"{clean}\n{json.dumps({'id': 5, 'name': MARKER})}", "read", READ).value
    assert refusal(policy, f"{shown}\n{json.dumps(ROWS[6])}")
    assert policy.shape(clean, "read", READ).untouched
    assert refusal(policy, clean) is None


@pytest.mark.parametrize(
    "text",
    [
        '{\n\t"list": [1, -0, 1.10],\n\n\t"k" : "KEY", "e": "caf\\u00e9 \\/ \\"", "k": 2\n}\n',
        '\ufeff[{"k": "KEY"}, "KEY"]\r\n',
    ],
)
def test_a_json_file_changes_only_where_it_is_redacted(text):
    shaped = Policy.default().shape(text.replace("KEY", KEY))
    assert shaped.value == text.replace("KEY", "[redacted:api_key]")


SOURCE = "".join(f"value_{n} = compute({n})\n" for n in range(900))


def test_a_text_is_not_written_back_with_its_gap_mark_dropped():
    policy = Policy.default(400)
    shown = policy.shape(SOURCE, "read", READ).value
    assert "only a part" in refusal(policy, re.sub(r"\[lines .*", "", shown))
    assert refusal(policy, SOURCE.replace("value_3 = compute(3)\n", "")) is None
    assert refusal(policy, "a new text") is None


def test_a_text_that_was_clipped_is_not_written_back():
    policy = policy_of({"use": "truncate_field", "field": "text", "max_tokens": 100})
    assert refusal(policy, policy.shape(SOURCE, "read", READ).value)
