import time

import pytest

from sieveline import InputError
from sieveline.audit.times import iso_time, parse_time


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2026-03-31", "2026-03-31T00:00:00.000000Z"),
        ("2026-03-31 14:00", "2026-03-31T14:00:00.000000Z"),
        ("2026-03-31T14:00+02:00", "2026-03-31T12:00:00.000000Z"),
        ("2026-03-31T14:00:01.000123Z", "2026-03-31T14:00:01.000123Z"),
        ("0001-01-01", "1970-01-01T00:00:00.000000Z"),
        ("999999999999w", "1970-01-01T00:00:00.000000Z"),
    ],
)
def test_times_are_utc_unless_they_say(text, moment):
    assert iso_time(parse_time(text)) == moment


def test_an_end_date_includes_its_day():
    assert parse_time("2026-03-31", end_of_day=True) == parse_time("2026-04-01")
    assert parse_time("2026-03-31T00:00", end_of_day=True) == parse_time("2026-03-31")
    assert parse_time("9999-12-31", end_of_day=True) < 2**63


def test_an_age_counts_back_from_now():
    assert time.time_ns() <= parse_time("7d") + 7 * 86_400 * 10**9 <= time.time_ns()


@pytest.mark.parametrize("text", ["", "7", "-7d", "tuesday", "2026-13-01"])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="is not a time"):
        parse_time(text)
