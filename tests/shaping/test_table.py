import json

from hypothesis import given
from hypothesis import strategies as st

from sieveline import Policy, tokens
from sieveline.integrations.shaper import Call, Shaper
from tests.support.shaped_tools import hits


def tabling(*stages, **rule):
    return Policy.from_dict({"tools": [{"stages": list(stages), "format": "table", **rule}]})


def records_in(table):
    if type(table) is list:
        return table
    records = []
    for row in table["rows"]:
        if type(row) is dict:
            records.append(row)
            continue
        records.append({})
        for name, value in [
            *zip(table["columns"], row, strict=True),
            *table.get("all", {}).items(),
        ]:
            put(records[-1], name, value, table)
    return records


def put(record, name, value, table):
    if value is None and name in table.get("optional", ()):
        return
    if name in table.get("lists", ()):
        value = [dict(zip(table["lists"][name], row, strict=True)) for row in value]
    *parents, key = name.split(".")
    for parent in parents:
        record = record.setdefault(parent, {})
    record[key] = value


NOTES = [{"written_at": 1, "body": "a"}, {"written_at": 2, "body": None}]
cells = st.sampled_from(
    [NOTES, NOTES[:1], None, True, 1, 1.0, 0, "", "a,b", 'x"|\t\n', [], [1, None], {}]
)
names = st.sampled_from(["identifier", "description", "columns", "rows", "a.b", ""])
objects = st.dictionaries(names, cells | st.dictionaries(names, cells, max_size=2), max_size=3)


@given(objects, st.lists(objects, max_size=12))
def test_the_records_can_be_read_back_and_never_cost_more(common, differences):
    records = [{**common, "the_name_of_a_field": n, **own} for n, own in enumerate(differences)]
    shaped = tabling().shape(records)
    read_back = records_in(json.loads(shaped.text))
    assert json.dumps(read_back, sort_keys=True) == json.dumps(records, sort_keys=True)
    assert tokens.count(shaped.text) <= tokens.count(records)


def test_field_names_are_sent_once():
    records = [{"id": n, "state": "open", "user": {"login": f"u{n}"}} for n in range(5)]
    del records[4]["user"]
    assert tabling(records="items").shape({"total": 5, "items": records}).value == {
        "total": 5,
        "items": {
            "all": {"state": "open"},
            "optional": ["user.login"],
            "columns": ["id", "user.login"],
            "rows": [[0, "u0"], [1, "u1"], [2, "u2"], [3, "u3"], [4, None]],
        },
    }


def test_a_table_is_priced_as_it_is_sent():
    budget = {"use": "trim_to_budget", "max_tokens": 900}
    table = tabling(budget).shape(hits(300))
    listed = Policy.from_dict({"tools": [{"stages": [budget]}]}).shape(hits(300))
    assert len(table.value["rows"]) > 1.2 * len(listed.value)
    assert sum(map(tokens.count, table.blocks)) <= 900


def test_a_block_for_each_record_becomes_one_table():
    content = [{"type": "text", "text": json.dumps(row)} for row in hits()]
    for structured in {}, {"structuredContent": {"result": hits()}}:
        [block] = Shaper(tabling()).result({"content": content, **structured}, Call("t"))["content"]
        assert records_in(json.loads(block["text"])) == hits()


def test_the_objects_of_an_inner_list_are_rows_too():
    records = [{"id": n, "notes": NOTES * n} for n in range(5)]
    table = tabling().shape(records).value
    assert (table["lists"], table["rows"][1]) == (
        {"notes": ["written_at", "body"]},
        [1, [[1, "a"], [2, None]]],
    )
    assert records_in(table) == records
