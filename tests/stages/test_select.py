import pytest

from sieveline import select, trace

RECORD = {
    "id": 1,
    "a.b": "literal",
    "a": {"b": "nested", "c": None},
    "user": {"login": "ada", "bio": "long", "labels": {"app.io/name": "web"}},
    "notes": [{"body": "x", "by": 1}, {"by": 2}, "stray"],
}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("id", {"id": 1}),
        (["id", "absent", "user.absent", "id.deeper", "notes.absent"], {"id": 1}),
        (["user.login"], {"user": {"login": "ada"}}),
        (["a.b"], {"a.b": "literal"}),
        (["a.c"], {"a": {"c": None}}),
        (["user.labels.app.io/name"], {"user": {"labels": {"app.io/name": "web"}}}),
        (["notes.body"], {"notes": [{"body": "x"}, {}]}),
        (["user.login", "user"], {"user": RECORD["user"]}),
        (["user", "user.login"], {"user": RECORD["user"]}),
        (["k0", "r[k0]", "'"], {}),
    ],
)
def test_fields(fields, expected):
    assert select([RECORD], fields) == [expected]


def test_keeps_the_lists_order():
    [record] = select([RECORD], ["user.bio", "id", "user.login"])
    assert (list(record), list(record["user"])) == (["user", "id"], ["bio", "login"])
    assert list(select([RECORD], ["a", "id"])[0]) == ["a", "id"]


def test_very_many_fields():
    wide = {f"k{n}": n for n in range(1000)}
    assert select([wide | {"other": 0}], list(wide)) == [wide]


def test_a_star_is_a_name_here_and_is_reported_missing():
    with trace() as t:
        select([RECORD], ["*", "id"])
    assert t.audit()["stages"][0]["missing_field"] == ["*"]
