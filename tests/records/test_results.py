import tracemalloc

import pytest

from sieveline import InputError, Policy, dedupe, redact, shaped


def doubled(times):
    value = ["leaf"]
    for _ in range(times):
        value = {"left": value, "right": value}
    return value


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


def knot():
    value = {}
    value["left"] = value["right"] = value
    return value


def by_policy(result):
    return Policy.from_dict({"tools": [{"records": "items", "stages": []}]}).shape(result).value


def by_decorator(result):
    return shaped([], records="items")(lambda: result)()


@pytest.mark.parametrize("shape", [by_policy, by_decorator])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: doubled(200), "over the limit of 256 MiB"),
        (lambda: ["x" * 2**20] * 257, "over the limit of 256 MiB"),
        (lambda: nested(252), "more than 254 levels"),
        (knot, "contains itself"),
    ],
)
def test_past_a_limit(shape, make, message):
    with pytest.raises(InputError, match=message):
        shape({"items": [{"value": make()}]})


@pytest.mark.parametrize("shape", [by_policy, by_decorator])
@pytest.mark.parametrize("make", [lambda: doubled(10), lambda: nested(251)])
def test_within_the_limits(shape, make):
    result = {"items": [{"value": make()}]}
    assert shape(result) == result


@pytest.mark.parametrize("stage", [dedupe, redact])
def test_small_records_take_little_memory(stage):
    records = [{"id": n} for n in range(5000)]
    stage(records[:1])
    tracemalloc.start()
    try:
        stage(records)
        assert tracemalloc.get_traced_memory()[1] < 500 * len(records)
    finally:
        tracemalloc.stop()
