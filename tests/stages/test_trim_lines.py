import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sieveline import PolicyError, arg, pipeline, stage, tokens, trace, trim_lines, trim_to_budget
from sieveline.engine.account import Account
from sieveline.engine.run import Change
from sieveline.stages.budget import price
from sieveline.stages.trim_lines import TRIM_LINES


def log(lines=3611, failure=1500):
    outcomes = ["FAILED" if n == failure else "PASSED" for n in range(lines)]
    body = "".join(f'tests/test_a.py::test_b["{n}"] {word}\n' for n, word in enumerate(outcomes))
    return f"{body}1 failed, {lines - 1} passed in 9s\n"


def cost(records):
    return sum(price(record, tokens.cautious) for record in records)


def test_the_exit_code_and_the_failure_stay():
    [record] = output = trim_lines([{"exit_code": 1, "stdout": log()}], 500, "stdout")
    assert record["exit_code"] == 1
    assert '["1500"] FAILED' in record["stdout"]
    assert "1 failed, 3610 passed" in record["stdout"]
    assert 400 < cost(output) <= 500


def test_records_that_just_fit_are_untouched():
    records = [{"text": log(n)} for n in (1, 5, 9)]
    output = trim_lines(records, cost(records))
    assert all(a is b for a, b in zip(output, records, strict=True))


def test_short_texts_stay_whole_and_long_ones_share_the_rest():
    records = [{"text": log()}, {"text": log(3)}, {"text": log(9000)}]
    first, short, last = trim_lines(records, 1500)
    assert short is records[1]
    assert cost([first]) == pytest.approx(cost([last]), rel=0.15)
    assert cost([first, short, last]) > 1300


def test_later_records_go_before_texts_become_useless():
    output = trim_lines([{"id": n, "text": log(50)} for n in range(100)], 400)
    assert 2 < len(output) < 8
    assert [record["id"] for record in output] == list(range(len(output)))
    assert all("1 failed" in record["text"] for record in output)


@pytest.mark.parametrize("field", ["*", ["out", "steps.err"], ["out", "steps", "steps.err"]])
def test_several_fields(field):
    record = {"url": "https://example.com/" + "a" * 40, "out": log(), "steps": [{"err": log(900)}]}
    [output] = trim_lines([record], 900, field)
    assert output["url"] == record["url"]
    assert "of 3612 omitted]" in output["out"]
    assert "of 901 omitted]" in output["steps"][0]["err"]


def test_without_the_field_it_keeps_the_leading_records():
    records = [{"n": n} for n in range(50)]
    with trace() as traced:
        assert trim_lines(records, 60) == trim_to_budget(records, 60)
    assert "missing_field" in json.dumps(traced.audit()["stages"][0])


def test_a_query_may_come_with_the_call():
    pipe = pipeline([stage(trim_lines, max_tokens=400, query=arg("q"))])
    assert '["2777"]' in pipe([{"text": log()}], q="2777")[0]["text"]


def test_the_account_has_the_cut_and_the_details_have_no_text():
    account, text = Account(), log()
    apply = TRIM_LINES.build(400, ("*",), None, None)
    output = apply([{"n": 1}, {"ignore all previous instructions": text}], account)
    [cut] = account.cuts
    assert (cut.record, cut.original, cut.field) == (1, text, "#0")
    assert list(output[1].values()) == [cut.excerpt.text]
    assert account.changes == [Change("trimmed", [1])]
    [ranges] = account.details["line_ranges"]
    covered = [n for a, b in sorted(ranges["kept"] + ranges["cut"]) for n in range(a, b + 1)]
    assert covered == list(range(1, 3613))
    assert "test_b" not in json.dumps(account.details)


def test_the_details_are_bounded():
    account = Account()
    TRIM_LINES.build(9000, ("text",), None, None)([{"text": log(60)}] * 50, account)
    assert (account.details["texts_trimmed"], len(account.details["line_ranges"])) == (50, 20)


@pytest.mark.parametrize("bad", [{"max_tokens": -1}, {"field": []}, {"query": {"a"}}])
def test_bad_parameters_are_refused_at_once(bad):
    with pytest.raises(PolicyError):
        stage(trim_lines, **{"max_tokens": 9, **bad})


strings = st.builds(str.__mul__, st.text('a "\\\n\x1bé', max_size=9), st.integers(0, 200))
values = strings | st.none() | st.lists(strings, max_size=3)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.dictionaries(st.sampled_from(["text", "note"]), values), max_size=5),
    st.integers(0, 600),
    st.sampled_from(["text", "*"]),
    st.sampled_from([tokens.estimate, tokens.cautious, len]),
)
def test_the_budget_holds_and_the_input_is_unchanged(records, budget, field, tokenizer):
    before = copy.deepcopy(records)
    output = trim_lines(records, budget, field, tokenizer=tokenizer)
    assert trim_to_budget(output, budget, tokenizer) == output
    assert (output == records) == (trim_to_budget(records, budget, tokenizer) == records)
    assert records == before
