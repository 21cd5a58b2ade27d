"""Rows, frames and scalars of real libraries are read as the plain values that they hold."""

import copy
import itertools
import json
import pickle
import sqlite3
from collections import UserList, namedtuple
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum
from pathlib import PurePosixPath
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa
from hypothesis import given
from pydantic import AnyUrl
from sqlalchemy import orm

import sieveline as sl
from sieveline import InputError, PolicyError, allowlist, dedupe, pin, rank, select, tokens, where
from sieveline.records import results
from sieveline.records.results import as_sent
from sieveline.tokens.json_text import plain, read_number
from tests.support.strategies import MARKER, values

ROWS = [{"id": 1, "name": "ada"}, {"id": 2, "name": None}]
QUERY = "select 1 as id, 'ada' as name union all select 2, null"
Person = namedtuple("Person", ["id", "name"])
ID = UUID(int=7)
NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)


class Base(orm.DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"
    id = sa.Column(sa.Integer, primary_key=True)
    name = sa.Column(sa.String)


class Colour(Enum):
    RED = "red"


class Level(IntEnum):
    LOW = 1


@pytest.fixture
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        yield connection


@pytest.fixture
def session():
    engine = sa.create_engine("sqlite://")
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all(User(**row) for row in ROWS)
        yield session
    engine.dispose()


TABLES = {
    "sqlite3": lambda db, _: db.execute(QUERY).fetchall(),
    "sqlalchemy rows": lambda _, session: session.execute(sa.text(QUERY)).all(),
    "sqlalchemy mappings": lambda _, session: session.execute(sa.text(QUERY)).mappings().all(),
    "sqlalchemy models": lambda _, session: session.query(User).all(),
    "named tuples": lambda *_: [Person(**row) for row in ROWS],
    "namespaces": lambda *_: UserList(SimpleNamespace(**row) for row in ROWS),
    "pandas": lambda *_: pd.DataFrame(ROWS),
    "pandas, nullable": lambda *_: pd.DataFrame(ROWS).convert_dtypes(),
    "pandas, indexed": lambda *_: pd.DataFrame(ROWS).set_index("id"),
    "pandas, index kept": lambda *_: pd.DataFrame(ROWS).set_index("id", drop=False),
    "pandas, filtered": lambda *_: pd.DataFrame(ROWS, index=[7, 3]),
    "pandas rows": lambda *_: [row for _, row in pd.DataFrame(ROWS).iterrows()],
    "pandas Series": lambda *_: pd.Series(ROWS),
    "polars": lambda *_: pl.DataFrame(ROWS),
    "polars Series": lambda *_: pl.Series(ROWS),
    "numpy": lambda *_: np.array([(1, "ada"), (2, None)], [("id", "i8"), ("name", "O")]),
}
LAZY = {
    "sqlite3 cursor": lambda db, _: db.execute(QUERY),
    "sqlalchemy result": lambda _, session: session.execute(sa.text(QUERY)),
    "sqlalchemy query": lambda _, session: session.query(User),
    "polars, lazy": lambda *_: pl.LazyFrame(ROWS),
    "generator": lambda *_: (Person(**row) for row in ROWS),
}


@pytest.mark.parametrize("name", [*TABLES, *LAZY])
def test_a_table_is_its_records(name, sqlite, session):
    def make():
        return {**TABLES, **LAZY}[name](sqlite, session)

    assert select(make(), ["id", "name"]) == ROWS
    assert json.dumps(as_sent(make())) == json.dumps(ROWS)
    assert json.dumps(as_sent({"rows": make()})) == json.dumps({"rows": ROWS})
    policy = sl.Policy.from_dict({"tools": [{"records": "rows", "stages": []}]})
    assert json.loads(tokens.serialize(policy.shape({"rows": make()}).value)) == {"rows": ROWS}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_inside_a_record(name, sqlite, session):
    record = {"rows": TABLES[name](sqlite, session)}
    assert json.loads(tokens.serialize(record)) == {"rows": ROWS}
    assert select([record], "rows.id") == [{"rows": [{"id": 1}, {"id": 2}]}]
    assert where([record], "rows.name", "!=", "ada") == []
    assert sl.redact([record], "rows.name", patterns={"n": "ada"})[0]["rows"][0]["name"] != "ada"
    assert len(dedupe([record, {"rows": ROWS}])) == 1


def test_a_marker_in_a_row_or_a_frame_is_screened(sqlite):
    row = sqlite.execute("select ? as note", [MARKER]).fetchone()
    hidden = [row, pd.DataFrame({"note": [MARKER]}), pl.Series([MARKER])]
    assert sl.quarantine([{"a": "fine", "b": value} for value in hidden], "*") == []


def test_columns_of_one_name_all_survive(sqlite, session):
    query = "select 1 as id, 2 as id, 3 as id_1"
    frame = pd.DataFrame([[1, 2, 3]], columns=["id", "id", "id_1"])
    for table in (sqlite.execute(query), session.execute(sa.text(query)), frame):
        assert as_sent(table) == [{"id": 1, "id_1_1": 2, "id_1": 3}]


def test_labels_of_pandas_are_data():
    frame = pd.DataFrame({"team": ["a", "a", "b"], "n": [1, 2, 4]})
    assert as_sent(frame.groupby("team").n.sum()) == {"a": 3, "b": 4}
    assert as_sent(frame.groupby("team").agg(["sum"]))[0] == {"team": "a", "n_sum": 3}
    assert as_sent(frame.describe())[0] == {"index": "count", "n": 3}
    assert as_sent(frame.n) == [1, 2, 4]
    assert as_sent(frame[frame.n > 9]) == []


def test_times_of_numpy_are_not_bare_integers():
    times = np.array(["2026-01-02T12:00", "NaT"], "datetime64[ns]")
    assert plain(times) == ["2026-01-02T12:00:00", None]
    assert plain([np.timedelta64(5 * 10**9, "ns"), pd.NaT, pd.NA]) == ["0:00:05", None, None]


# Each group is one value in several forms.
SAME = [
    [True, np.True_],
    [1, np.int64(1), np.uint8(1), Level.LOW],
    [0.5, np.float32(0.5), np.float64(0.5), read_number("0.50")],
    ["red", np.str_("red"), Colour.RED],
    [ID, str(ID)],
    [PurePosixPath("/a/b"), "/a/b"],
    [date(2026, 1, 2), "2026-01-02", np.datetime64("2026-01-02")],
    [NOON, pd.Timestamp(NOON), "2026-01-02T12:00:00Z", "2026-01-02T13:00:00.000+01:00"],
    [datetime(2026, 1, 2, 12), np.datetime64("2026-01-02T12:00", "ns"), "2026-01-02 12:00:00"],
    [time(12, 30), "12:30:00"],
    [None, float("nan"), pd.NaT, pd.NA, np.datetime64("NaT", "s")],
]
RECORDS = [{"group": group, "v": value} for group, same in enumerate(SAME) for value in same]
FORMS = [RECORDS, as_sent(RECORDS), json.loads(tokens.serialize(RECORDS))]


@pytest.mark.parametrize("wanted", RECORDS, ids=lambda record: repr(record["v"]))
def test_a_gate_gives_one_answer_for_every_form(wanted):
    def groups(records):
        return [record["group"] for record in records]

    value, group = wanted["v"], wanted["group"]
    inside = [group] * len(SAME[group])
    outside = [other for other in groups(RECORDS) if other != group]
    bound = sl.pipeline([sl.stage(where, field="v", op="!=", value=sl.bound("value"))])
    for records in FORMS:
        assert groups(allowlist(records, "v", [value])) == inside
        assert groups(where(records, "v", "==", value)) == inside
        assert groups(where(records, "v", "!=", value)) == outside
        assert groups(pin(records, "v", [value])) == inside + outside
        with sl.trace():
            assert groups(allowlist(records, "v", [value])) == inside
        if value is not None:
            with sl.bind(value=value):
                assert groups(bound(records)) == outside


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (np.int64(1), np.float32(2.5)),
        (read_number("1.10"), read_number("1e400")),
        (date(2026, 1, 2), date(2026, 1, 10)),
        (date(2026, 1, 2), NOON),
        (NOON.astimezone(timezone(timedelta(hours=9))), pd.Timestamp("2026-01-02T13:00Z")),
        (NOON.astimezone(timezone(timedelta(hours=9))).isoformat(), NOON + timedelta(hours=1)),
        ("2026-01-02", date(2026, 1, 10)),
        (time(9), time(10)),
        (timedelta(hours=9), timedelta(hours=10)),
        (timedelta(hours=-9), pd.Timedelta(days=2)),
    ],
)
def test_orderings_agree_with_json(low, high):
    records = [{"n": 0, "v": low}, {"n": 1, "v": high}, {"n": 2, "v": pd.NaT}]
    for form in (records, as_sent(records), json.loads(tokens.serialize(records))):
        assert [record["n"] for record in where(form, "v", ">", low)] == [1]
        assert [record["n"] for record in where(form, "v", "<=", low)] == [0]


def test_what_gates_still_tell_apart():
    assert allowlist([{"v": np.True_}, {"v": np.float64(1)}, {}], "v", [1, None]) == []
    assert allowlist([{"v": object()}, {"v": "<object>"}], "v", [object()]) == []
    assert where([{"v": np.True_}, {"v": 2}], "v", ">", 0) == [{"v": 2}]
    assert where([{"v": "n/a"}, {"v": "2020-01-01"}], "v", ">", date(2026, 1, 1)) == []
    with pytest.raises(PolicyError, match="plain values"):
        allowlist([], "v", [("a", "b")])


def test_a_decimal_is_its_number_and_its_text():
    records = [{"v": Decimal("1.10")}, {"v": "1.10"}]
    assert where(records, "v", "!=", "1.10") == where(records, "v", "!=", Decimal("1.10")) == []
    assert where(records, "v", "==", 1.1) == records[:1]


def test_a_url_object_has_a_host():
    assert allowlist([{"v": AnyUrl("https://python.org/")}], "v", "python.org", match="host")


@pytest.mark.parametrize("absent", [pd.NaT, pd.NA, np.datetime64("NaT", "s"), np.float32("nan")])
@pytest.mark.parametrize("make", [int, np.int8, lambda day: pd.Timestamp(2026, 1, day)])
def test_absent_values_in_rank_dedupe_and_merge(absent, make):
    column = [make(1), absent, make(3), absent, make(2), make(3)]
    records = [{"n": n, "v": value} for n, value in enumerate(column)]
    assert [record["n"] for record in rank(records, "v")] == [2, 5, 4, 0, 1, 3]
    assert [record["n"] for record in dedupe(records, "v")] == [0, 1, 2, 3, 4]
    assert len(dedupe([{"v": absent, "n": n} for n in (1, 2, 1)])) == 2
    assert sl.merge([{"a": absent, "b": 1}], schema={"v": ["a", "b"]}) == [{"v": 1}]


def test_a_scalar_is_a_duplicate_of_the_value_that_it_holds():
    column = [1, np.int64(1), True, np.True_, 1.0, np.float64(1), NOON, pd.Timestamp(NOON)]
    records = [{"v": value} for value in column]
    for key in (None, "v"):
        assert list(map(id, dedupe(records, key))) == list(map(id, records[::2]))


def test_rank_does_not_overflow_small_integers():
    assert rank([{"v": np.int8(n)} for n in (100, 127, 120)], "v")[0] == {"v": 127}


@pytest.mark.parametrize("text", ["1.10", "1e400", "12345678901234567.89", "-0.0e0"])
def test_a_written_number_keeps_its_spelling(text):
    record = {"v": read_number(text)}
    copies = [plain(record), as_sent([record, ()])[0], copy.deepcopy(record)]
    copies += [pickle.loads(pickle.dumps(record, protocol)) for protocol in (0, 5)]
    assert {tokens.serialize(each) for each in copies} == {f'{{"v":{text}}}'}
    assert tokens.serialize([record, {1}]) == f'[{{"v":{text}}},[1]]'
    assert as_sent(record) is record


@pytest.mark.parametrize("key", [None, "v"])
@pytest.mark.parametrize("beside", [1, 2**70])
def test_written_numbers_are_duplicates_only_if_every_digit_agrees(key, beside):
    distinct = ["1.1", "1e3", "12345678901234567.89", "12345678901234567.88", "1e400", "2e400"]
    again = ["1.10", "1000.0", "12345678901234567.890", "10e399"]
    records = [{"v": read_number(text), "w": beside} for text in distinct + again]
    assert list(map(id, dedupe(records, key))) == list(map(id, records[: len(distinct)]))


@given(values)
def test_plain_json_is_the_same_object_by_either_road(value):
    assert as_sent(value) is value
    assert as_sent((value,))[0] is value


def test_a_generator_is_read_once_wherever_it_stands():
    shared = (n for n in range(2))
    result = {"a": shared, "b": [shared], 1: map(iter, [[ID]])}
    assert as_sent(result) == {"a": [0, 1], "b": [[0, 1]], "1": [[str(ID)]]}


def test_an_endless_generator_is_refused(monkeypatch):
    monkeypatch.setattr(results, "MAX_INPUT_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over the limit"):
        as_sent({"items": itertools.count()})


def test_long_keys_count_towards_the_limit():
    with pytest.raises(InputError, match="over the limit"):
        as_sent([{"x" * 2**20: 1}] * 257)


def test_a_cursor_of_bare_tuples_gives_its_columns_names():
    with closing(sqlite3.connect(":memory:")) as database:
        assert as_sent({"rows": database.execute(QUERY)}) == {"rows": ROWS}
        assert dedupe(database.execute(QUERY)) == ROWS
        assert as_sent(database.execute("select 1 id, 2 id")) == [{"id": 1, "id_1": 2}]
        assert as_sent(database.execute("create table empty (id)")) == []


class Ticket:
    def __init__(self, title):
        self.title, self.unshown = title, "not for the model"

    def __repr__(self):
        return f"Ticket({self.title!r})"


def test_a_repr_is_never_sent():
    assert as_sent({"ticket": Ticket("Ask ann@example.com")}) == {"ticket": "<Ticket>"}


def test_the_repr_of_a_lazy_query_is_not_called():
    class LazyQuery:
        def __iter__(self):
            return iter(ROWS)

        def __repr__(self):
            raise AssertionError("it would run the query")

    assert sl.quarantine([{"rows": LazyQuery()}])
    assert as_sent(LazyQuery()) == ROWS
