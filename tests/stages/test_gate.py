import pytest

from sieveline import PolicyError, gate, pipeline, stage, trace


@gate
def usable(record, since=2020):
    if record["year"] < since:
        return "stale"
    return "draft" if record.get("draft") else None


RECORDS = [{"year": 2026, "draft": True}, {"year": 1999}, {"year": 2026}]


def test_each_drop_has_its_own_reason():
    with trace("year") as t:
        assert pipeline([usable])(RECORDS) == [{"year": 2026}]
    [step] = t.audit()["stages"]
    assert (step["stage"], step["dropped"]) == ("usable", {"draft": 1, "stale": 1})
    assert step["dropped_ids"] == [2026, 1999]


def test_parameters_are_checked_and_hashed():
    assert usable(RECORDS, since=0) == RECORDS[1:]
    assert pipeline([stage(usable, since=2020)]).fingerprint == pipeline([usable]).fingerprint
    assert pipeline([stage(usable, since=2021)]).fingerprint != pipeline([usable]).fingerprint
    with pytest.raises(PolicyError, match="sinse"):
        stage(usable, sinse=1)


@pytest.mark.parametrize("reason", [True, False, "Some record text!"])
def test_a_reason_must_be_a_name(reason):
    with pytest.raises(PolicyError, match="a short name"):
        gate(lambda record: reason)(RECORDS)
