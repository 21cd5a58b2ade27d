"""The rules that hold for a result of any form, through every way in."""

import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from sieveline import Policy, pipeline, shaped, tokens
from sieveline.audit.replay import _recorded
from sieveline.cli.samples import read_sample
from sieveline.integrations.shaper import Call, Shaper
from sieveline.results.blocks import is_binary, text_block, text_of
from sieveline.results.mcp import McpResult
from sieveline.shaping.shape import Request
from tests.support.shaped_tools import MARKER

CALL = Call("tool")
GATE = {"use": "where", "field": "private", "op": "!=", "value": True}
GUARDS = [{"use": "quarantine", "action": "mask"}, {"use": "redact"}]
PRIVATE = "for our eyes only"
IMAGE = {"type": "image", "mimeType": "image/png", "data": "aGk="}

words = st.sampled_from(["alpha", "数据库", "naïve", '"', "\\", "\n", "\n\n", "{", "1.10", "🇩🇪"])
clean_texts = st.builds(
    lambda some, times: " ".join(some) * times,
    st.lists(words, max_size=9),
    st.sampled_from([1, 1, 40]),
)
texts = clean_texts | st.sampled_from([MARKER, f"one\n\n{MARKER}\n\ntwo", "ada@example.com"])


def data_of(texts, record_fields=None):
    leaves = (
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | texts
    )
    values = st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
        max_leaves=4,
    )
    records = st.fixed_dictionaries({"id": st.integers(0, 9)}, optional={"body": values})
    if record_fields is not None:
        records |= record_fields
    lists = st.lists(records, max_size=9)
    maps = st.dictionaries(st.sampled_from(["u1", "u2", "u3"]), records)
    collections = lists | maps | st.lists(lists, max_size=3) | st.lists(leaves, max_size=30)
    beside = {"top_hit": records, "more": collections, "total": leaves}
    return collections | records | st.fixed_dictionaries({"items": collections}, optional=beside)


@st.composite
def mcp_results(draw, data, texts):
    """Each way in which servers write one value."""
    value = draw(data | texts)
    indent = draw(st.sampled_from([None, 2, 4]))
    text = value if type(value) is str else json.dumps(value, indent=indent)
    content = [text_block(text)]
    if type(value) is list and draw(st.booleans()):
        content = [text_block(item if type(item) is str else json.dumps(item)) for item in value]
    wrapped = value if type(value) is dict else {"result": value}
    structured = draw(st.sampled_from([None, None, wrapped, {"content": text}]))
    if structured and "content" in structured:
        content = [text_block(text)]
    others = st.one_of(
        st.just(IMAGE),
        texts.map(text_block),
        data.map(json.dumps).map(text_block),
        texts.map(lambda text: {"type": "resource", "resource": {"uri": "a:b", "text": text}}),
    )
    result = {"content": content + draw(st.lists(others, max_size=2))}
    return result | ({"structuredContent": structured} if structured else {})


paths = st.sampled_from([None, "items", "*", ["items", "more"]])
budgets = st.integers(60, 600)


def policy_of(*stages, records=None, budget=None):
    stages += ({"use": "trim_to_budget", "max_tokens": budget},) if budget else ()
    return Policy.from_dict({"tools": [{"stages": list(stages), "records": records}]})


def sent(policy, result):
    return Shaper(policy).result(result, CALL) or result


@given(mcp_results(data_of(clean_texts), clean_texts), paths)
def test_a_result_that_no_stage_changes_goes_on_as_it_came(result, records):
    policy = policy_of(*GUARDS, records=records, budget=100_000)
    assert Shaper(policy).result(result, CALL) is None
    for block in filter(lambda block: block["type"] == "text", result["content"]):
        assert policy.shape(block["text"]).blocks == [block["text"]]


@given(data_of(texts), paths, budgets, st.booleans())
def test_every_way_in_gives_one_answer(tmp_path, data, records, budget, is_gated):
    policy = policy_of(*[GATE] * is_gated, *GUARDS, records=records, budget=budget)
    text = tokens.serialize(data)
    direct = policy.shape(data)
    result = {"content": [text_block(text)]}
    proxied = [block["text"] for block in sent(policy, result)["content"]]
    if "succeeded" in (direct.notice or ""):
        assert proxied == [direct.notice]
        return
    assert proxied == direct.blocks == policy.shape(text).blocks
    (tmp_path / "saved.json").write_text(json.dumps(result))
    saved = read_sample(tmp_path / "saved.json", policy.rules[0])
    assert policy.apply(Request(saved.form, saved.received, CALL)).sent.blocks == proxied
    reply = Shaper(policy).reply(lambda: [text], CALL)
    assert (reply.text if reply else text) == direct.text
    if records == "items" and type(data) is dict and "items" in data:
        tool = shaped(pipeline(policy.rules[0].pipeline.stages), records="items")(lambda: data)
        assert tool() == direct.value


GATED = {"id": 1, "private": True, "body": PRIVATE}
gated_data = data_of(clean_texts, st.just(GATED))


@settings(max_examples=300)
@given(mcp_results(gated_data, clean_texts), paths, st.none() | budgets)
@example({"content": [text_block("[]"), text_block(json.dumps(GATED))]}, "items", None)
def test_a_gated_record_appears_nowhere(result, records, budget):
    result["_meta"] = {"copy": result.get("structuredContent")}
    assert PRIVATE not in json.dumps(sent(policy_of(GATE, records=records, budget=budget), result))


@settings(max_examples=300)
@given(mcp_results(data_of(texts), texts), paths, budgets, st.booleans())
def test_the_budget_and_the_screen_hold_for_either_half(result, records, budget, is_error):
    result["isError"] = is_error
    shaped = sent(policy_of(*GUARDS, records=records, budget=budget), result)
    blocks = [text_of(block) for block in shaped["content"] if not is_binary(block)]
    assert sum(map(tokens.count, blocks)) <= budget
    assert tokens.count(shaped.get("structuredContent")) <= budget
    assert MARKER not in json.dumps(shaped)
    assert shaped.get("isError") is is_error


@given(st.lists(mcp_results(data_of(texts), texts), min_size=2, max_size=4), paths, budgets)
def test_the_digests_cover_all_that_came_and_all_that_was_sent(results, records, budget):
    policy = policy_of(*GUARDS, records=records, budget=budget)
    for result in results:
        outcomes = []
        request = Request(McpResult, result, CALL)
        run, _ = _recorded(lambda: outcomes.append(policy.apply(request)))  # noqa: B023
        written = outcomes[0].sent.value
        assert json.loads(run.payloads.received) == result
        if run.payloads.delivered_whole:
            assert json.loads(run.payloads.delivered_whole) == written
        else:
            assert written.keys() <= {"content", "resultType"}
            assert run.payloads.delivered.decode() == "\n".join(map(text_of, written["content"]))
