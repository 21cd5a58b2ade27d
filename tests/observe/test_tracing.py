import asyncio
import json

import pytest
from structlog.testing import capture_logs

import sieveline as sl
from sieveline import pipeline, stage, tokens, trace
from tests.support.strategies import MARKER

pytestmark = pytest.mark.usefixtures("with_estimate")

ROWS = [
    {"id": "a", "source": "docs", "snippet": "one"},
    {"id": 2, "source": "web", "snippet": "two"},
    {"id": "c", "source": "docs", "snippet": MARKER},
    {"source": "docs", "snippet": "one"},
    {"id": "e", "source": "docs", "snippet": "a rather long snippet"},
    {"id": "e", "source": "docs", "snippet": "six"},
]
PIPE = pipeline(
    [
        stage(sl.allowlist, field="source", allowed="docs"),
        sl.quarantine,
        stage(sl.select, fields="snippet"),
        sl.dedupe,
        stage(sl.truncate_field, field="snippet", max_tokens=2),
        stage(sl.trim_to_budget, max_tokens=14),
    ]
)


def audit(pipe, records=ROWS, id_field="id"):
    with trace(id_field) as t:
        pipe(records)
    return t.audit()


def fates(found):
    return [(r["fate"], r["stage"], r["reason"]) for r in found["runs"][0]["records"]]


def test_the_audit():
    found = audit(PIPE)
    before, after = tokens.count(ROWS), tokens.count(PIPE(ROWS))
    assert (found["policies"], found["id_field"]) == ([PIPE.fingerprint], "id")
    assert (found["tokens_before"], found["tokens_after"]) == (before, after)
    assert found["reduction"] == 1 - after / before
    assert [
        (s["stage"], s["records_in"], s["records_out"], s["dropped_ids"]) for s in found["stages"]
    ] == [
        ("allowlist", 6, 5, [2]),
        ("quarantine", 5, 4, ["c"]),
        ("select", 4, 4, []),
        ("dedupe", 4, 3, []),
        ("truncate_field", 3, 3, []),
        ("trim_to_budget", 3, 2, ["e"]),
    ]
    records = found["runs"][0]["records"]
    assert [r["reason"] for r in records] == [
        None,
        "not_allowed",
        "quarantined",
        "duplicate",
        None,
        "over_budget",
    ]
    assert (records[3]["duplicate_of"], records[4]["changes"]) == (0, ["clipped"])
    assert MARKER not in json.dumps(found)


def test_the_report():
    with trace() as t:
        PIPE(ROWS)
    lines = t.report().splitlines()
    assert lines[1].split()[:3] == ["allowlist", "6", "5"]
    assert lines[1].endswith("1 not_allowed")
    assert lines[-1].split()[:3] == ["total", "6", "2"]


def test_nothing_ran():
    with trace() as t:
        pass
    assert (t.audit()["reduction"], t.audit()["stages"]) == (0, [])
    assert "total" in t.report()


def test_dropped_ids_are_in_input_order_after_a_sort():
    pipe = pipeline([stage(sl.rank, by="id"), stage(sl.trim_to_budget, max_tokens=4)])
    assert audit(pipe, [{"id": n} for n in (1, 9, 3, 2)])["stages"][1]["dropped_ids"] == [1, 3, 2]


def test_an_id_may_be_a_path_or_several_fields():
    records = [{"m": {"uid": "u"}, "n": 1}] * 2
    assert audit(sl.dedupe, records, "m.uid")["stages"][0]["dropped_ids"] == ["u"]
    assert audit(sl.dedupe, records, ["m.uid", "n"])["stages"][0]["dropped_ids"] == [["u", 1]]
    assert audit(sl.dedupe, records, None)["stages"][0]["dropped_ids"] == []
    named = pipeline([sl.dedupe], id_field="n")
    assert audit(named, records, None)["stages"][0]["dropped_ids"] == [1]


def test_independent_calls_add_up_and_nested_traces_both_see_a_run():
    other = pipeline([sl.dedupe])
    with trace("id") as outer:
        PIPE(ROWS)
        with trace("source") as inner:
            other(ROWS)
            PIPE(ROWS)
    assert outer.audit()["policies"] == [PIPE.fingerprint, other.fingerprint]
    assert outer.audit()["tokens_before"] == 3 * tokens.count(ROWS)
    assert outer.audit()["stages"][7]["dropped_ids"] == [2]
    assert inner.audit()["stages"][1]["dropped_ids"] == ["web"]


def test_concurrent_traces_stay_apart():
    async def call(size):
        with trace() as t:
            await asyncio.sleep(0)
            sl.dedupe(ROWS[:size])
        return [run.records_in for run in t.runs]

    async def calls():
        return await asyncio.gather(*map(call, range(4)))

    assert asyncio.run(calls()) == [[0], [1], [2], [3]]


def test_a_field_that_no_record_has_is_recorded_and_logged():
    with capture_logs() as logs:
        found = audit(lambda records: sl.select(records, ["id", "titel"]))
    assert found["stages"][0]["missing_field"] == ["titel"]
    assert "titel" in str(logs)


def test_a_tokenizer_that_fails_does_not_fail_the_call():
    with tokens.scoped(tokenizer=lambda text: 1 // 0), trace() as t:
        assert sl.dedupe(ROWS * 2) == ROWS
    assert t.audit()["stages"][0]["count_error"] == "ZeroDivisionError"


class TestCustomStages:
    def test_filters_slices_and_sorts_are_followed_without_ids(self):
        found = audit(pipeline([lambda rs: rs[::-1], lambda rs: rs[:2]]), id_field=None)
        assert [fate for fate, *_ in fates(found)] == ["dropped"] * 4 + ["delivered"] * 2

    def test_copies_are_followed_by_a_unique_id(self):
        found = audit(pipeline([lambda rs: [{**r, "x": 1} for r in rs[1:]]]), ROWS[:3])
        assert found["stages"][0]["dropped_ids"] == ["a"]

    def test_rebuilt_records_are_not_guessed_at(self):
        found = audit(pipeline([lambda rs: [{"id": "sum"}] * 2, sl.dedupe]), ROWS[:2])
        assert (found["stages"][0]["rebuilt"], found["stages"][0]["dropped_ids"]) == (2, [])
        assert fates(found)[:2] == [("unknown", "<lambda>", "rebuilt")] * 2
        assert found["stages"][1]["dropped_ids"] == ["sum"]

    def test_built_ins_inside_one_still_report(self):
        found = audit(pipeline([lambda rs: sl.select(sl.quarantine(rs), "snippet")[:1]]))
        assert [(s["stage"], s.get("inside")) for s in found["stages"]] == [
            ("quarantine", "<lambda>"),
            ("select", "<lambda>"),
            ("<lambda>", None),
        ]
        assert found["stages"][0]["hits"][0]["id"] == "c"
        assert fates(found)[1:3] == [
            ("dropped", "<lambda>", "filtered"),
            ("dropped", "quarantine", "quarantined"),
        ]
        assert found["tokens_before"] == tokens.count(ROWS)

    def test_a_change_in_place_is_counted(self):
        def pad(records):
            for record in records:
                record["pad"] = "x" * 400
            return records

        assert audit(pipeline([pad]), [{"id": 1}])["tokens_after"] > 100
