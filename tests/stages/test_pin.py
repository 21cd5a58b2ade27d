import pytest

from sieveline import PolicyError, pin, pipeline, stage, trace, trim_to_budget


def rows(*failed):
    return [{"id": i, "status": "failed" if i in failed else "ok"} for i in range(100)]


def budgeted(max_tokens):
    pinning = stage(pin, field="status", values="failed")
    return pipeline([pinning, stage(trim_to_budget, max_tokens=max_tokens)], id_field="id")


def test_both_parts_keep_their_order():
    records = [{"v": v} for v in (3, 2.0, True, 1, None, 2)]
    assert [r["v"] for r in pin(records, "v", [1, 2])] == [2.0, 1, 2, 3, True, None]
    assert [r["v"] for r in records] == [3, 2.0, True, 1, None, 2]


def test_a_path_through_a_list_matches_if_any_value_does():
    records = [{"jobs": [{"ok": True}]}, {"jobs": [{"ok": True}, {"ok": False}]}]
    assert pin(records, "jobs.ok", False) == records[::-1]


def test_one_failed_row_in_a_hundred_survives_the_budget():
    with trace() as t:
        assert budgeted(30)(rows(87))[0]["id"] == 87
    [run] = t.runs
    assert run.fates()[87] == ("delivered", None, None, None, ("pinned",))
    assert "pinned_lost" not in run.steps[1].details


@pytest.mark.usefixtures("with_estimate")
def test_pinned_rows_lost_to_the_budget_are_counted():
    with trace() as t:
        assert [r["id"] for r in budgeted(20)(rows(10, 20, 30, 40, 50))] == [10, 20]
    assert t.runs[0].steps[1].details["pinned_lost"] == 3


def test_nothing_to_pin_changes_nothing():
    with trace() as t:
        assert pin(rows(), "state", "failed") == rows()
    [step] = t.runs[0].steps
    assert (list(step.changes), step.missing_fields) == ([], ["state"])


@pytest.mark.parametrize("values", [None, {"a": 1}, [["a"]]])
def test_bad_values_are_refused_at_once(values):
    with pytest.raises(PolicyError, match="pin: values"):
        stage(pin, field="status", values=values)
