import numpy
import pytest

from sieveline import PolicyError, allowlist


def passes(value, allowed, **options):
    return bool(allowlist([{"f": value}], "f", allowed, **options))


def test_fails_closed():
    records = [{"f": "docs"}, {}, {"f": ["docs"]}, {"f": {"a": 1}}, {"f": None}, {"f": (["x"],)}]
    assert allowlist(records, "f", ["docs"]) == [records[0]]
    assert allowlist(records, "f", ["docs", None]) == [records[0], records[4]]
    assert allowlist(records, "f", []) == []


def test_a_string_is_one_value():
    assert [passes(value, "docs") for value in ("docs", "d", "doc")] == [True, False, False]


def test_type_counts():
    assert [passes(value, [1]) for value in (1, True, 1.0, "1")] == [True, False, False, False]
    assert passes(True, [1, True])


def test_a_mapping_is_refused():
    with pytest.raises(PolicyError, match="not a mapping"):
        allowlist([], "f", {"docs": False})


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        ([{"s": "a"}, {"s": "b"}], True),
        ([{"s": "a"}, {"s": "x"}], False),
        ([{"s": "a"}, {}], False),
        ([], False),
    ],
)
def test_all_values_of_a_path_must_be_allowed(links, expected):
    assert bool(allowlist([{"links": links}], "links.s", {"a", "b"})) is expected


HOSTS = ["python.org", "*.Python.org", "[::1]"]


@pytest.mark.parametrize(
    "url",
    [
        "https://python.org",
        "https://python.org?q=1",
        "HTTPS://Docs.PYTHON.org:8443/a?b=@c#d",
        "http://a.b.python.org./",
        "https://python.org/wiki/Café au lait",
        "http://[::1]:80/",
    ],
)
def test_allowed_hosts(url):
    assert passes(url, HOSTS, match="host")


@pytest.mark.parametrize(
    "url",
    [
        "https://python.org@other.example/",
        "https://other.example@python.org/",
        "https://python.org.other.example/",
        "https://notpython.org/",
        "https://other.example\\@python.org/",
        "https://other.example\\.python.org/",
        "https://other.example#.python.org",
        "https://python.org#@other.example/",
        "https://python.org?@other.example/",
        "https://other.example%2f.python.org/",
        "https://other.example／.python.org/",
        "https://python.org\t.other.example/",
        "https://python.org/\nhttps://other.example",
        "https://pуthon.org/",
        "https://.python.org/",
        "https:python.org",
        "javascript://python.org/%0aalert(1)",
        "//python.org",
        "python.org",
        None,
        ["https://python.org"],
    ],
)
def test_dropped_urls(url):
    assert not passes(url, HOSTS, match="host")


def test_a_wildcard_covers_subdomains_only():
    assert not passes("https://python.org/", "*.python.org", match="host")
    assert not passes("https://docs.python.org/", "python.org", match="host")


def test_arrays_with_the_same_bytes_are_not_one_allowlist():
    assert passes("ab", numpy.array(["ab", "cd"]))
    assert not passes("ab", numpy.array(["abcd"]))
