import asyncio
import inspect
import uuid

import pytest

from sieveline import (
    InputError,
    PolicyError,
    arg,
    dedupe,
    pipeline,
    quarantine,
    shaped,
    stage,
    tokens,
    trace,
    trim_to_budget,
)

ROWS = [{"id": 1}, {"id": 1}, {"id": 2}]
UNIQUE = [{"id": 1}, {"id": 2}]


def test_signature_and_docstring_survive():
    def search(q: str, limit: int = 3) -> list[dict]:
        """Searches."""
        return ROWS

    tool = shaped(pipeline([dedupe]))(search)
    assert tool("x") == UNIQUE
    assert inspect.signature(tool) == inspect.signature(search)
    assert (tool.__name__, tool.__doc__) == ("search", "Searches.")


def test_every_kind_of_tool():
    async def coroutine():
        return ROWS

    def generator():
        yield from ROWS

    async def async_generator():
        for row in ROWS:
            yield row

    async def drain(rows):
        return [row async for row in rows]

    shape = shaped([dedupe])
    assert inspect.iscoroutinefunction(shape(coroutine))
    assert asyncio.run(shape(coroutine)()) == UNIQUE
    assert asyncio.run(shape(lambda: coroutine())()) == UNIQUE
    assert shape(generator)() == UNIQUE
    assert asyncio.run(drain(shape(async_generator)())) == UNIQUE


@pytest.mark.usefixtures("with_estimate")
def test_arg_is_the_tools_argument():
    @shaped([stage(trim_to_budget, max_tokens=arg("n"))], name="lookup")
    def tool(q, n=4):
        return ROWS

    with trace() as t:
        assert [len(tool("x")), len(tool("x", 8)), len(tool("x", n=99))] == [1, 2, 3]
    assert {run.tool for run in t.runs} == {"lookup"}
    with pytest.raises(PolicyError, match="arg\\('n'\\) has no value"):
        tool("x", None)


def test_an_envelope():
    pipe = pipeline([dedupe, quarantine])
    result = {"total": 3, "items": ROWS, "ads": [1], "tags": ["a"]}
    with trace() as t:
        value = shaped(pipe, records="items", keep=["tags"])(lambda: result)()
    assert "Showing 2 of 3" in value.pop("_notice")
    assert value == {"total": 3, "items": UNIQUE, "ads": [1], "tags": ["a"]}
    assert t.audit()["policies"] == [pipe.fingerprint]


def test_an_envelope_without_a_path_is_refused():
    with pytest.raises(InputError, match='records="items"'):
        shaped([dedupe])(lambda: {"items": ROWS})()


def test_shaped_without_a_pipeline_says_so():
    @shaped
    def tool(q):
        return ROWS

    with pytest.raises(PolicyError, match="a pipeline or a list of stages"):
        tool("x")


@pytest.mark.parametrize(
    ("custom", "told"),
    [
        (lambda rs: [dict(r) for r in rs[:1]], "Showing 1 of 3 records. Withheld: 2 filtered out."),
        (lambda rs: dedupe(rs, "n"), "Showing 1 of 3 records. Withheld: 2 filtered out."),
        (lambda rs: [{"part": n} for n in range(99)], " of 99 records."),
    ],
)
def test_the_notice_is_true_of_a_custom_stage_traced_or_not(custom, told):
    @shaped([custom, stage(trim_to_budget, max_tokens=90)], records="items")
    def tool():
        return {"items": [{"id": n, "n": 0} for n in range(3)]}

    with trace("id"):
        traced = tool()
    assert traced == tool()
    assert told in traced["_notice"]


@pytest.mark.parametrize("result", [["a", "b"], {"id": 1}, "hello"])
def test_names_one_object_and_text_keep_their_form(result):
    assert shaped([quarantine])(lambda: result)() == result


def test_a_text_carries_its_notice():
    text = shaped([stage(trim_to_budget, max_tokens=200)])(lambda: "a line\n" * 900)()
    assert "of 900 omitted]" in text
    assert text.endswith("Narrow the call for more.")


def test_a_top_record_over_the_budget_is_cut_to_fit():
    tool = shaped([stage(trim_to_budget, max_tokens=100)])(
        lambda: [{"id": 7, "body": "word " * 400, "url": "https://a.test/7"}, {"id": 8}]
    )
    with trace("id") as t:
        [record] = tool()
    assert (record["id"], record["url"]) == (7, "https://a.test/7")
    assert 80 < tokens.count(record) <= 98
    assert [fate.fate for fate in t.runs[0].fates().values()] == ["delivered", "dropped"]
    assert tool() == [record]


def test_the_records_of_an_envelope_keep_their_types():
    row = {"id": uuid.UUID(int=1)}
    assert shaped([dedupe], records="items")(lambda: {"items": [row, row]})()["items"] == [row]
