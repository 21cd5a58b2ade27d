import csv
import io
import sys
from collections import OrderedDict
from datetime import date
from types import SimpleNamespace

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import dedupe
from sieveline.records.equality import typed
from tests.support.strategies import values

NAN, INF = float("nan"), float("inf")


def test_the_first_stays_whatever_the_key_order():
    records = [{"a": 1, "b": {"x": 1, "y": 2}}, {"c": 3}, {"b": OrderedDict(y=2, x=1), "a": 1}]
    assert dedupe(records) == records[:2]


@pytest.mark.parametrize(
    "wrap", [lambda v: v, lambda v: [v], lambda v: {"k": [{"k": v}]}, lambda v: {v}]
)
@pytest.mark.parametrize("key", [None, "v", ["v", "w"]])
def test_type_counts_at_any_depth(wrap, key):
    distinct = [
        1,
        1.0,
        True,
        "1",
        INF,
        -INF,
        date(2026, 1, 2),
        "2026-01-02",
        2**70,
        "\ud83d",
        "\ud83e",
    ]
    records = [{"v": wrap(value), "w": 0} for value in distinct * 2]
    assert list(map(id, dedupe(records, key))) == list(map(id, records[: len(distinct)]))


def test_nan_equals_nan_but_not_none():
    assert len(dedupe([{"v": [float("nan")]}, {"v": [None]}, {"v": [float("nan")]}])) == 2


def test_records_without_the_key_are_not_duplicates():
    records = [{"n": 1}, {"n": 1}, {"url": None}, {"url": None}, {"url": NAN}, {"url": NAN}]
    assert dedupe(records, key="url") == records
    assert len(dedupe([{"a": 1}, {"a": 1, "b": None}, {}, {}], key=["a", "b"])) == 3


def test_awkward_keys_do_not_raise():
    mixed = {"v": {200: "ok", "default": "err"}}
    assert dedupe([mixed, dict(mixed), {"v": {"200": "ok", "default": "err"}}], key="v")[0] is mixed
    assert len(dedupe([mixed, dict(mixed), {"v": {"200": "ok", "default": "err"}}])) == 2
    assert len(dedupe(csv.DictReader(io.StringIO("a,b\n1,2,3\n1,2,3\n1\n")))) == 2


def test_a_path_as_the_key():
    records = [{"u": {"id": 1}}, {"u": {"id": 1}, "x": 1}, {"u": [{"id": 1}]}, {"u": []}, {"u": []}]
    assert dedupe(records, key="u.id") == [records[0], *records[2:]]


@given(st.lists(values, max_size=10))
def test_agrees_with_comparing_every_pair(items):
    records = [{"v": item} for item in items * 2]
    expected = [r for i, r in enumerate(records) if typed(r) not in list(map(typed, records[:i]))]
    assert list(map(id, dedupe(records))) == list(map(id, expected))


@pytest.mark.parametrize("make", [lambda n: SimpleNamespace(n=n), lambda n: numpy.array([n, 0])])
def test_unhashable_objects_are_compared_by_content(make):
    records = [{"v": make(n)} for n in (1, 2, 1)]
    assert list(map(id, dedupe(records))) == list(map(id, records[:2]))


def test_large_integers_cannot_be_chosen_to_collide():
    numbers = [n * sys.hash_info.modulus for n in range(1, 100)]
    assert len({hash(typed(number)) for number in numbers}) == len(numbers)
    assert len(dedupe([{"id": number} for number in numbers * 2], "id")) == len(numbers)
