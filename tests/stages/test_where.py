import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import InputError, PolicyError, arg, pipeline, stage, trace, where

NAN = float("nan")


def kept(values, op, value=None):
    return [record["v"] for record in where([{"v": v} for v in values], "v", op, value)]


@pytest.mark.parametrize(
    ("op", "value", "expected"),
    [
        ("==", 2, [2]),
        ("!=", 2, [1, 3]),
        ("<", 2, [1]),
        ("<=", 2, [1, 2]),
        (">", 2, [3]),
        (">=", 2.0, [2, 3]),
        ("in", [3, 1], [1, 3]),
        ("in", {3, 1}, [1, 3]),
        ("in", [], []),
        ("exists", None, [1, 2, 3]),
    ],
)
def test_operators(op, value, expected):
    assert kept([1, 2, 3], op, value) == expected


def test_numbers_compare_by_value_and_other_types_count():
    values = [1, 1.0, Decimal("1.00"), True, "1", [1]]
    assert list(map(type, kept(values, "==", 1))) == [int, float, Decimal]
    assert list(map(type, kept(values, "in", [1.0]))) == [int, float, Decimal]
    assert list(map(type, kept(values, "==", True))) == [bool]
    assert list(map(type, kept(values, ">", 0))) == [int, float, Decimal]
    assert kept(values, "==", [1]) == [[1]]
    assert kept([Decimal("0.1")], "<=", 0.1) == kept([Decimal("0.1")], ">=", 0.1) != []
    assert kept([2**53 + 1], "==", float(2**53)) == []


def test_a_bare_string_is_one_value():
    assert kept(["open", "o", "pen"], "in", "open") == ["open"]


def test_absent_values():
    absent, present = [{}, {"v": None}, {"v": NAN}], [{"v": 0}, {"v": ""}, {"v": []}]
    records = absent + present
    assert where(records, "v", "exists") == present
    assert where(records, "v", "exists", False) == absent
    assert where(records, "v", "==", None) == absent
    assert where(records, "v", "!=", "closed") == records
    assert where(records, "v", "<", 1) == [{"v": 0}]
    assert where(absent, "v", "<", 1) == []


def test_a_path_through_a_list_matches_if_any_value_does():
    both, other, none = ({"labels": [{"name": n} for n in names]} for names in ("ab", "b", ""))
    records = [both, other, none]
    assert where(records, "labels.name", "==", "a") == [both]
    assert where(records, "labels.name", "!=", "a") == [other, none]
    assert where(records, "labels.name", "<", "b") == [both]
    assert where(records, "labels.name", "exists") == [both, other]


def test_dates_are_ordered():
    assert kept([date(2020, 1, 1), date(2026, 1, 1)], ">", date(2024, 1, 1)) == [date(2026, 1, 1)]


def test_one_odd_value_is_dropped_but_a_whole_batch_of_them_is_an_error():
    assert kept([5, "n/a", None], ">", 1) == [5]
    with pytest.raises(InputError, match=r"'v' holds str values.*the int"):
        kept([None, "5", "7"], ">", 1)


@pytest.mark.parametrize(
    ("op", "value"),
    [("=", 1), ("<", None), ("<", NAN), (">", [1]), ("in", None), ("in", {1: 2}), ("exists", 1)],
)
def test_bad_parameters_are_refused_at_once(op, value):
    with pytest.raises(PolicyError, match="where: "):
        stage(where, field="v", op=op, value=value)


def test_drops_and_a_missing_field_are_recorded():
    with trace(id_field="id") as t:
        where([{"id": 1, "v": 1}, {"id": 2, "v": 2}], "v", "==", 1)
        where([{"id": 3}], "w", "exists")
    first, second = t.runs
    assert first.fates()[1].reason == "no_match"
    assert second.steps[0].missing_fields == ["w"]


def test_the_value_may_come_from_the_call():
    pipe = pipeline([stage(where, field="v", op=">", value=arg("least"))])
    assert pipe([{"v": 1}, {"v": 3}], least=2) == [{"v": 3}]


def test_a_description_loads_as_the_same_policy():
    pipe = pipeline([stage(where, field="v", op="in", value={"b", "a"})])
    [described] = json.loads(json.dumps(pipe.describe()))["stages"]
    del described["use"]
    assert pipeline([stage(where, **described)]).fingerprint == pipe.fingerprint


scalars = (
    st.none() | st.booleans() | st.integers(0, 2) | st.floats(0, 2) | st.text("ab", max_size=1)
)


@given(st.lists(scalars | st.lists(scalars, max_size=2)), scalars)
def test_equal_and_unequal_split_the_batch(values, value):
    records = [{"i": i, "a": [{"v": v}]} for i, v in enumerate(values)]
    both = where(records, "a.v", "==", value) + where(records, "a.v", "!=", value)
    assert sorted(record["i"] for record in both) == list(range(len(values)))
