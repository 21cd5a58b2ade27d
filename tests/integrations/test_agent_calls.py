"""What holds for every agent framework, checked on the text that its model gets."""

import datetime
import json
import random
import re
import sqlite3
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd
import pytest
import sqlalchemy
from click.testing import CliRunner
from opentelemetry import baggage, context
from pydantic import BaseModel

from sieveline import Policy, SievelineError, bind, tokens
from sieveline.cli.main import app
from sieveline.integrations.agent_calls import require_members
from sieveline.shaping.paging import EXPIRED
from tests.support.conversations import AGENT_NAME, CHATS, UNSHAPED
from tests.support.shaped_tools import (
    MARKER,
    PAGE_TOOL,
    handle_in,
    hits,
    policy_of,
    runs_in,
)

KEY = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
SETTINGS = f"name = demo\ntoken = {KEY}\ndebug = false\n"
LOG = "\n".join(f"step {n} of the build wrote part-{n * 7919:x}" for n in range(1, 601))
CLEAN = [{"id": 1, "title": "Café", "open": True, "owner": None}, {"id": 2, "title": "Tea"}]


@pytest.fixture(params=CHATS)
def chat_with(request):
    return request.param


class Page(BaseModel):
    id: int
    title: str
    url: str


@dataclass
class Price:
    id: int
    amount: Decimal


def database_of(rows):
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.execute("create table pages (id, title, url)")
    database.executemany("insert into pages values (:id, :title, :url)", rows)
    database.commit()
    return database


def cursor_over(rows):
    database = database_of(rows)
    database.row_factory = sqlite3.Row
    return database.execute("select * from pages")


def bare_cursor_over(rows):
    return database_of(rows).execute("select * from pages")


def sqlalchemy_rows(rows):
    engine = sqlalchemy.create_engine("sqlite://", creator=lambda: database_of(rows))
    with engine.connect() as connection:
        return connection.execute(sqlalchemy.text("select * from pages")).all()


TABLES = {
    "frame": pd.DataFrame,
    "generator": lambda rows: (row for row in rows),
    "cursor": cursor_over,
    "bare cursor": bare_cursor_over,
    "sqlite rows": lambda rows: cursor_over(rows).fetchall(),
    "sqlalchemy rows": sqlalchemy_rows,
}
FORMS = TABLES | {
    "dicts": list,
    "models": lambda rows: [Page(**row) for row in rows],
    "dated": lambda rows: [row | {"day": datetime.date(2030, 1, 1)} for row in rows],
    "json text": json.dumps,
}


def without_handle(text):
    return re.sub(r"p\d{30}", "HANDLE", text)


def test_no_argument_is_the_default_policy(chat_with):
    chat = chat_with({"read": lambda: f"{SETTINGS}\n{MARKER}\n\nThe end"})
    text = chat.call("read")
    assert KEY not in text
    assert MARKER not in text
    assert "debug = false" in text


@pytest.mark.parametrize("form", FORMS)
def test_the_same_answer_as_policy_shape(chat_with, policy, form):
    text = chat_with({"search": lambda: FORMS[form](hits())}, policy).call("search")
    expected = Policy.load(policy).shape(FORMS[form](hits()), "search").text
    assert "Showing" in text
    assert without_handle(text) == without_handle(expected)


@pytest.mark.parametrize(
    "value",
    [["ada", MARKER, "lin"], {"items": hits(), "total": 40}, {"exit": 1, "stdout": LOG}, LOG],
    ids=["names", "envelope", "text field", "text"],
)
def test_other_forms_get_the_same_answer_too(chat_with, value):
    text = chat_with({"get": lambda: value}, Policy.default(300)).call("get")
    assert without_handle(text) == without_handle(Policy.default(300).shape(value, "get").text)


def test_decimals_are_ranked_as_numbers(chat_with):
    prices = [Price(1, Decimal("9.50")), Price(2, Decimal("10.10"))]
    text = chat_with({"get": lambda: prices}, policy_of({"use": "rank", "by": "amount"})).call(
        "get"
    )
    assert [row["id"] for row in json.loads(text)] == [2, 1]


@pytest.mark.parametrize("form", TABLES)
def test_a_table_is_sent_as_data_even_if_nothing_changes(chat_with, form):
    rows = hits(80)[3:]
    assert json.loads(chat_with({"get": lambda: TABLES[form](rows)}).call("get")) == rows


def test_a_generator_that_fails_is_withheld(chat_with):
    def rows():
        yield from CLEAN
        raise OSError(KEY)

    text = chat_with({"get": lambda: rows()}).call("get")
    assert text == "The tool was called, but sieveline withheld its result. OSError."


UNCHANGED = [
    CLEAN,
    "Words\r\n",
    '{ "n": 1.10 }',
    ["ada", "lin"],
    [],
    None,
    7,
    {"day": datetime.date(2030, 1, 1)},
    [Page(id=1, title="Tea", url="https://docs.test")],
    Price(1, Decimal("9.50")),
]


def test_an_unchanged_result_is_sent_as_the_framework_would(chat_with):
    tools = {"get": lambda n: UNCHANGED[int(n)]}
    plain, shaped = chat_with(tools, UNSHAPED), chat_with(tools)
    for n in range(len(UNCHANGED)):
        assert shaped.call("get", {"n": n}) == plain.call("get", {"n": n})


def test_the_budget_holds_for_the_frameworks_own_text(chat_with):
    """Compact JSON would fit these budgets where a repr, or JSON with spaces, does not."""
    rows = [{"a": n, "b": n} for n in range(20)]
    for budget in range(80, 125, 15):
        policy = policy_of({"use": "trim_to_budget", "max_tokens": budget})
        assert tokens.estimate(chat_with({"get": lambda: rows}, policy).call("get")) <= budget


def random_data(rng, depth):
    if depth == 0:
        return rng.choice([1, 2.5, None, True, "Café", "it's", KEY, MARKER, LOG[:900], "a\nb"])
    items = [random_data(rng, rng.randrange(depth)) for _ in range(rng.randrange(1, 6))]
    return items if rng.random() < 0.5 else dict(zip("abcde", items, strict=False))


def test_any_data_is_sent_as_it_came_or_as_policy_shape_has_it(chat_with):
    """Within the budget. At its edge, one string and separate blocks are priced a token apart."""
    rng, values = random.Random(1), []
    tools = {"get": lambda: values[-1]}
    plain, shaped = chat_with(tools, UNSHAPED), chat_with(tools)
    tight = chat_with(tools, Policy.default(300))
    for _ in range(40):
        values.append(random_data(rng, 3))
        plain.history, shaped.history, tight.history = [], [], []
        expected = Policy.default().shape(values[-1], "get")
        allowed = [expected.text, plain.call("get")] if expected.untouched else [expected.text]
        assert shaped.call("get") in allowed
        assert tokens.count(tight.call("get")) <= 300


def test_a_result_is_shaped_once(chat_with, policy, audit):
    chat = chat_with({"search": hits, "other": lambda: "Words"}, policy)
    for tool in "search", "other", "other":
        chat.call(tool)
    assert [run["tool"] for run in runs_in(audit)] == ["search", "other", "other"]


def test_the_page_tool_takes_lines_and_words(chat_with):
    chat = chat_with({"log": lambda: LOG}, Policy.default(300))
    handle = handle_in(chat.call("log"))
    assert chat.page_schema()["required"] == ["handle"]
    assert chat.page_schema()["properties"].keys() == {"handle", "lines", "words"}
    lines = chat.call(PAGE_TOOL, {"handle": handle, "lines": "300-301"})
    assert re.findall(r"step (\d+) ", lines) == ["300", "301"]
    assert "step 444 " in chat.call(PAGE_TOOL, {"handle": handle, "words": "step 444"})


def test_a_handle_is_for_its_user_and_session(chat_with):
    chat = chat_with({"log": lambda: LOG}, Policy.default(300))
    page = {"handle": handle_in(chat.call("log", user="ada", session="s1"))}
    assert chat.call(PAGE_TOOL, page, user="lin", session="s1") == EXPIRED
    assert chat.call(PAGE_TOOL, page, user="ada", session="s2") == EXPIRED
    assert "of the build" in chat.call(PAGE_TOOL, page, user="ada", session="s1")


def file_tools(path):
    def write(text: str):
        path.write_text(text)
        return "Written"

    def edit(old: str, new: str):
        return write(path.read_text().replace(old, new))

    return {"read": lambda: path.read_text(), "write": write, "edit": edit}


@pytest.mark.parametrize("next_turn", ["with history", "without history", "on a new agent"])
@pytest.mark.parametrize("session", [None, "s1"])
def test_a_file_that_holds_a_key_is_never_damaged(chat_with, tmp_path, next_turn, session):
    path = tmp_path / "settings.ini"
    path.write_text(SETTINGS)
    chat = chat_with(file_tools(path))
    shown = chat.call("read", session=session)
    assert KEY not in shown
    if next_turn == "without history":
        chat.history = []
    elif next_turn == "on a new agent":
        chat.build(file_tools(path), ())
    answer = chat.call("write", {"text": shown.replace("false", "true")}, session=session)
    assert "The tool was not called" in answer
    assert chat.is_error is not False
    assert path.read_text() == SETTINGS
    assert chat.call("edit", {"old": "false", "new": "true"}, session=session) == "Written"
    assert path.read_text() == SETTINGS.replace("false", "true")


def test_a_mark_that_a_sub_agent_repeats_is_refused(chat_with, tmp_path):
    path = tmp_path / "settings.ini"
    path.write_text(SETTINGS)
    inner = chat_with(file_tools(path))
    chat = chat_with(file_tools(path) | {"ask": lambda: inner.call("read").splitlines()[1]})
    assert "The tool was not called" in chat.call("write", {"text": chat.call("ask")})
    assert path.read_text() == SETTINGS


def test_a_mark_that_we_never_sent_may_be_written(chat_with, tmp_path):
    path = tmp_path / "settings.ini"
    path.write_text(SETTINGS)
    chat = chat_with(file_tools(path))
    mark = re.search(r"\[redacted:.*?\]", chat.call("read", user="ada"))[0]
    chat.history = []
    path.write_text(f"Secrets are shown as {mark}")
    assert chat.call("write", {"text": chat.call("read", user="lin")}, user="lin") == "Written"


def test_a_watched_policy_is_pinned_for_each_call(chat_with, tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text('mode = "observe"\nunmatched = "default"')

    def read(next_mode: str):
        path.write_text(f'mode = "{next_mode}"\nunmatched = "default"')
        return SETTINGS

    chat = chat_with({"read": read}, Policy.load(path, watch=True))
    assert KEY in chat.call("read", {"next_mode": "enforce"})
    assert KEY not in chat.call("read", {"next_mode": "observe"})


def names_of(run):
    return [run.get(name) for name in ("user", "session", "agent", "call")]


def test_a_run_says_whose_it_is(chat_with, audit):
    chat = chat_with({"get": lambda: CLEAN})
    chat.call("get", user="ada", session="s1")
    with bind(user="lin", agent="desk"):
        chat.call("get", user="ada", session="s1")
    carried = baggage.set_baggage("session.id", "s2", baggage.set_baggage("user.id", "bo"))
    token = context.attach(carried)
    try:
        chat.call("get")
    finally:
        context.detach(token)
    assert list(map(names_of, runs_in(audit))) == [
        ["ada", "s1", AGENT_NAME, "call-1"],
        ["lin", "s1", "desk", "call-2"],
        ["bo", "s2", AGENT_NAME, "call-3"],
    ]


def test_a_sub_agents_call_has_its_own_id_in_the_same_session(chat_with, audit):
    inner = chat_with({"get": lambda: CLEAN})
    inner.ids = iter(["inner-1"])
    chat_with({"ask": lambda: inner.call("get")}).call("ask", user="ada", session="s1")
    assert list(map(names_of, runs_in(audit))) == [
        ["ada", "s1", AGENT_NAME, "inner-1"],
        ["ada", "s1", AGENT_NAME, "call-1"],
    ]


def test_the_audit_finds_what_the_model_got(chat_with, audit):
    values = [*UNCHANGED, SETTINGS, hits(), pd.DataFrame(CLEAN), LOG]
    chat = chat_with({"get": lambda n: values[int(n)]}, Policy.default(300))
    texts = [chat.call("get", {"n": n}, session=f"s{n}") for n in range(len(values))]
    last_session = f"s{len(values) - 1}"
    page = chat.call(PAGE_TOOL, {"handle": handle_in(texts[-1])}, session=last_session)

    def sessions_sent(text):
        command = ["audit", "match", "-", "--audit", str(audit), "--json"]
        found = CliRunner().invoke(app, command, input=text.encode())
        return [run["session"] for run in json.loads(found.stdout)]

    for n, text in enumerate(texts):
        if text:  # an empty text has no digest
            assert f"s{n}" in sessions_sent(text), text
        assert sessions_sent(f"{text[:-1]}#") == []
    assert sessions_sent(page) == [last_session]


def test_a_missing_member_is_named():
    with pytest.raises(SievelineError, match=r"Frame has no Price\.total.*upgrade sieveline"):
        require_members("Frame", {Price: ("amount", "total")})
