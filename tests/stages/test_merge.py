import pytest

from sieveline import InputError, PolicyError, merge, trace


def test_concatenates():
    assert merge([{"a": 1}], iter([{"b": 2}]), []) == [{"a": 1}, {"b": 2}]


def test_a_schema_tries_candidates_in_order():
    schema = {"url": ["url", "link.href"], "title": "name"}
    records = [{"url": None, "link": {"href": "a"}, "x": 1}, {"url": None, "name": "n"}, {}]
    assert merge(records, schema=schema) == [{"url": "a"}, {"url": None, "title": "n"}, {}]


def test_dedupes_and_is_not_traced():
    with trace() as t:
        merged = merge([{"u": 1}], [{"link": 1}], schema={"u": ["u", "link"]}, dedupe_key="u")
    assert merged == [{"u": 1}]
    assert t.audit()["stages"] == []


def test_errors():
    with pytest.raises(PolicyError, match="'link' is not in the schema"):
        merge([], schema={"url": "link"}, dedupe_key="link")
    with pytest.raises(InputError, match="source 2"):
        merge([], {"items": []})
