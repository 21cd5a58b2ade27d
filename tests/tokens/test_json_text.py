import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import tokens
from sieveline.tokens.json_text import characters
from tests.support.strategies import values


class Colour(Enum):
    RED = "red"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"b": "数据", "a": [1, None]}, '{"b":"数据","a":[1,null]}'),
        (date(2026, 1, 2), '"2026-01-02"'),
        (datetime(2026, 1, 2, tzinfo=UTC), '"2026-01-02T00:00:00+00:00"'),
        (timedelta(seconds=5), '"0:00:05"'),
        (UUID(int=1), '"00000000-0000-0000-0000-000000000001"'),
        ({"b", "a", 1}, '["a","b",1]'),
        (b"\xff\x00", '"/wA="'),
        ([float("nan"), float("inf")], "[null,null]"),
        (2**70, "1180591620717411303424"),
        (Decimal("1.10"), '"1.10"'),
        (Colour.RED, '"red"'),
        ({1: "a", "1": "b", None: "c", (1, 2): "d"}, '{"1":"a","1_1":"b","null":"c","[1,2]":"d"}'),
        ([1j, range(3)], '["1j","range(0, 3)"]'),
        ([numpy.array([[1, 2]]), numpy.int8(3), numpy.longdouble(1)], '[[[1,2]],3,"1.0"]'),
        ("é\ud83d", '"é\\ud83d"'),
        (object(), '"<object>"'),
        (ValueError(object()), '"<object object>"'),
    ],
    ids=lambda value: type(value).__name__,
)
def test_right_values(value, expected):
    assert tokens.serialize([value]) == f"[{expected}]"
    assert tokens.serialize([value, {0}]) == f"[{expected},[0]]"  # by the slower route


def test_an_integer_too_long_for_parsers_becomes_a_string():
    assert json.loads(tokens.serialize([10**5000])) == ["1" + "0" * 5000]


@given(values)
def test_is_always_strict_json_in_utf8(value):
    text = tokens.serialize([value])
    json.loads(text.encode(), parse_constant=pytest.fail)


@given(st.text())
def test_counting_characters(text):
    assert characters(text.encode()) == len(text)
