from decimal import Decimal

import pytest

from sieveline import InputError, rank

NAN = float("nan")


def order(values, **options):
    return [r["i"] for r in rank([{"i": i, "v": v} for i, v in enumerate(values)], "v", **options)]


def test_absent_values_go_last_in_their_order():
    assert order([1, NAN, 3, None, 2]) == [2, 4, 0, 1, 3]
    assert order([1, NAN, 3, None, 2], desc=False) == [0, 4, 2, 1, 3]
    assert order([1.0, NAN, 3.0]) == order([Decimal(1), Decimal("NaN"), Decimal(3)]) == [2, 0, 1]
    assert rank([{}, {"v": -1}], "v") == [{"v": -1}, {}]


def test_is_stable_in_both_directions():
    assert order([1, 2, 1, 2]) == [1, 3, 0, 2]
    assert order([1, 2, 1, 2], desc=False) == [0, 2, 1, 3]


def test_by_a_function_or_a_path():
    records = [{"u": {"n": 1}}, {"u": {"n": 2}}]
    assert rank(records, "u.n") == rank(records, lambda r: r["u"]["n"]) == records[::-1]


def test_values_that_cannot_be_compared():
    with pytest.raises(InputError, match=r"the field 'v'.*int and str"):
        order([1, 2, 5, None, "3"])


def test_a_list_on_the_path_is_named_as_one():
    with pytest.raises(InputError, match="int and list"):
        rank([{"a": [{"b": 1}]}, {"a": {"b": 2}}], "a.b")
