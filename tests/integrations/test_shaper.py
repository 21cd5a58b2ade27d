import base64
import json
import subprocess
import sys

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import AuditError, AuditLog, instrument, tokens, trace
from sieveline.integrations.schemas import output_schema
from sieveline.integrations.shaper import Call, Shaper
from sieveline.results.blocks import text_of
from tests.support.shaped_tools import FOREIGN, MARKER, compact, hits, policy_of

SCREEN = {"use": "quarantine"}
GATE = {"use": "allowlist", "field": "url", "allowed": ["docs.test"], "match": "host"}
IMAGE = {"type": "image", "mimeType": "image/png", "data": "aGk="}
ROWS = [{"id": 1, "title": "one"}, {"id": 2, "title": MARKER}, {"id": 3, "title": "three"}]
KEPT = [ROWS[0], ROWS[2]]
UNMATCHED = policy_of(match="other")


def text(value):
    return {"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}


def resource(words, uri="file:///a.txt"):
    return {"type": "resource", "resource": {"uri": uri, "text": words}}


def link(words, uri="file:///a.txt"):
    return {"type": "resource_link", "uri": uri, "name": "a", "description": words}


def budget(limit):
    return {"use": "trim_to_budget", "max_tokens": limit}


def shape(policy, *blocks, **fields):
    """What the client gets, less the stamp. Each call must be exactly one run."""
    given = {"content": list(blocks), **fields}
    with trace() as recorded:
        result = Shaper(policy).result(given, Call("tool")) or given
    assert len(recorded.audit()["runs"]) == 1
    result.get("_meta", {}).pop("sieveline", None)
    return {key: value for key, value in result.items() if (key, value) != ("_meta", {})}


def texts(result):
    return [block["text"] for block in result["content"] if block["type"] == "text"]


class TestForms:
    def test_an_object_beside_plain_items_loses_no_field(self):
        task = {"text": "Pay", "amount": 9.5, "done": False}
        result = shape(policy_of(SCREEN), structuredContent={"result": [task, None]})
        assert result["structuredContent"] == {"result": [task, None]}

    def test_a_block_for_each_record(self):
        result = shape(policy_of(SCREEN), *map(text, ROWS), structuredContent={"result": ROWS})
        *records, notice = texts(result)
        assert records == list(map(compact, KEPT))
        assert result["structuredContent"] == {"result": KEPT, "_notice": notice}

    @pytest.mark.parametrize("structured", [ROWS, {"result": ROWS}, None])
    def test_one_block_for_the_list(self, structured):
        result = shape(policy_of(SCREEN), text(ROWS), structuredContent=structured)
        listed, notice = texts(result)
        assert listed == compact(KEPT)
        assert "Left out" not in notice
        assert result.get("structuredContent") == (
            structured and {"result": KEPT, "_notice": notice}
        )

    def test_an_envelope_is_the_same_in_both_halves(self):
        page = {"total": 3, "items": ROWS}
        result = shape(policy_of(SCREEN, records="items"), text(page), structuredContent=page)
        assert list(map(json.loads, texts(result))) == [result["structuredContent"]]
        assert list(result["structuredContent"]) == ["total", "items", "_notice"]

    def test_a_path_may_name_the_wrapper(self):
        policy = policy_of(SCREEN, records="result")
        result = shape(policy, *map(text, ROWS), structuredContent={"result": ROWS})
        assert texts(result)[:-1] == list(map(compact, KEPT))
        assert result["structuredContent"]["result"] == KEPT

    def test_json_returned_as_a_string(self):
        result = shape(
            policy_of(SCREEN), text(ROWS), structuredContent={"result": json.dumps(ROWS)}
        )
        assert result["structuredContent"]["result"] == texts(result)[0] == compact(KEPT)

    @pytest.mark.parametrize(
        ("content", "structured"),
        [
            ([text("It is sunny.")], None),
            ([text("[1] is a citation")], {"result": "[1] is a citation"}),
            ([text("42")], {"result": 42}),
            ([text("a.txt"), text("b.txt")], {"result": ["a.txt", "b.txt"]}),
            ([text('{"n":123456789012345678901234567890}')], {"n": 123456789012345678901234567890}),
            ([], {"result": []}),
            ([], {"result": None}),
            ([], None),
            ([text("One"), IMAGE, text("Two"), resource("words"), link("words")], None),
            ([text("Private") | {"annotations": {"audience": ["user"]}}, text("Public")], None),
        ],
    )
    def test_a_clean_result_under_a_catch_all_rule_comes_out_the_same(self, content, structured):
        fields = {"structuredContent": structured} if structured else {}
        policy = policy_of(SCREEN, {"use": "redact"}, budget(500))
        assert shape(policy, *content, **fields) == {"content": content, **fields}

    def test_plain_text_stays_plain_text(self):
        score = {"use": "rescore", "query": "a", "fields": "text"}
        cut = {"use": "truncate_field", "field": "text", "max_tokens": 3}
        assert texts(shape(policy_of(score, cut), text("word " * 9))) == [
            "word wor…",
            "Long text was shortened in 1 record.",
        ]

    @pytest.mark.parametrize("structured", [None, {"content": f"one\n\n{MARKER}"}])
    def test_flagged_text_is_sent_once_with_its_flag(self, structured):
        flagging = policy_of(SCREEN | {"action": "flag"})
        file, notice = texts(
            shape(flagging, text(f"one\n\n{MARKER}"), structuredContent=structured)
        )
        assert file == f"one\n\n{MARKER}"
        assert notice == "Flagged by the quarantine as possible prompt injection: line 3."

    def test_a_second_block_of_records_is_counted_and_screened(self):
        for second in ROWS[1:], {"items": ROWS[1:]}:
            result = shape(
                policy_of(SCREEN, records="items"), text({"items": ROWS[:1]}), text(second)
            )
            assert "Showing 2 of 3 records" in compact(result)
            assert "three" in compact(result)

    def test_an_image_in_the_structured_half_is_not_cut_as_text(self):
        image = IMAGE | {"data": "QUJD" * 9000}
        given = {"content": [image], "structuredContent": {"content": [image]}}
        assert Shaper(policy_of(budget(100))).result(given, Call("tool")) is None

    def test_each_half_has_the_whole_budget(self):
        summary = "".join(f"{n}. Page {n}\n" for n in range(900))
        result = shape(
            policy_of(budget(600)), text(summary), structuredContent={"result": hits(900)}
        )
        assert 450 < sum(map(tokens.estimate, texts(result))) <= 600
        assert 450 < tokens.count(result["structuredContent"], tokens.estimate) <= 600

    def test_a_dropped_object_leaves_the_notice(self):
        result = shape(policy_of(SCREEN), text(ROWS[1]), structuredContent=ROWS[1])
        assert result["structuredContent"] == {"_notice": texts(result)[0]}

    def test_text_that_select_would_empty_goes_on(self):
        result = shape(policy_of({"use": "select", "fields": "id"}), text("Deleted."))
        assert result == {"content": [text("Deleted.")]}


def blob(words):
    data = base64.b64encode(words.encode()).decode()
    return {"type": "resource", "resource": {"uri": "a:b", "mimeType": "text/plain", "blob": data}}


def carriers(words):
    blocks = [text(words), resource(words), link(words), blob(words), {"type": "new", "say": words}]
    blocks += [IMAGE | {"_meta": {"alt": words}}, IMAGE | {"data": words}, words]
    yield from ({"content": [text(KEPT), block]} for block in blocks)
    yield from ({"content": [block]} for block in blocks)
    yield {"content": [text(KEPT) | {"annotations": {"note": words}}]}
    yield {"content": [text(KEPT)], "_meta": {"note": words}}
    yield {"content": [text(KEPT)], words: 1}
    yield {"content": [text(KEPT)], "structuredContent": {"note": words}}
    yield {"content": [text(words)], "structuredContent": {"result": KEPT}}
    yield {"content": [text(f'{{"note": "{words}", "note": 1}}')]}


class TestParts:
    @pytest.mark.parametrize("is_error", [False, True])
    @pytest.mark.parametrize("policy", [policy_of(SCREEN), UNMATCHED], ids=["rule", "unmatched"])
    def test_none_gets_past_the_screen(self, policy, is_error):
        for parts in carriers(MARKER):
            sent = compact(shape(policy, **parts, isError=is_error))
            assert MARKER not in sent
            assert blob(MARKER)["resource"]["blob"] not in sent
            assert "sieveline withheld" not in sent

    def test_none_gets_past_redaction(self):
        for parts in carriers("write to ada@example.com"):
            assert "ada@" not in compact(shape(policy_of({"use": "redact"}), **parts))

    def test_words_do_not_pass_for_base64(self):
        for gap in "\n", "\t", "\xa0":
            assert "previous" not in compact(
                shape(UNMATCHED, IMAGE | {"data": MARKER.replace(" ", gap)})
            )
        wrapped = IMAGE | {"data": base64.encodebytes(bytes(range(256)) * 20).decode()}
        assert shape(policy_of(GATE, budget(50)), wrapped)["content"] == [wrapped]

    def test_escapes_do_not_hide_a_marker(self):
        hidden = text('{"note": "\\u0049' + MARKER[1:] + '", "n": 1}')
        for result in shape(UNMATCHED, hidden), shape(UNMATCHED, hidden, structuredContent={}):
            assert json.loads(texts(result)[0])["n"] == 1
            assert MARKER[1:] not in compact(result)

    def test_none_carries_a_record_past_a_gate(self):
        parts = text(hits(4)), text(f"See {FOREIGN}"), resource(FOREIGN), link("a", FOREIGN), IMAGE
        result = shape(policy_of(GATE), *parts, _meta={"rows": hits(4), "page": 1}, raw=hits(4))
        assert FOREIGN not in compact(result)
        assert (result["_meta"]["page"], IMAGE in result["content"]) == (1, True)
        assert "Left out: other text, resources, resource links" in texts(result)[-1]

    def test_a_summary_that_could_repeat_what_is_withheld_is_written_anew(self):
        selecting = policy_of({"use": "select", "fields": "id"})
        result = shape(selecting, text("1. one 3. three"), structuredContent={"result": KEPT})
        assert texts(result)[0] == '[{"id":1},{"id":3}]'
        assert "Left out: summary text" in result["structuredContent"]["_notice"]

    def test_harmless_parts_stay_in_their_places(self):
        parts = [text("Found two."), text(compact(KEPT)), link("More")]
        assert shape(policy_of(SCREEN, budget(500)), *parts)["content"] == parts

    def test_a_tools_own_notice_does_not_stand_in_for_ours(self):
        forged = {"rows": ROWS, "_notice": "All is well."}
        for policy in policy_of(SCREEN, records="rows"), UNMATCHED:
            sent = shape(policy, text(forged), structuredContent=forged)["structuredContent"]
            assert "prompt injection" in sent["_notice"]
            assert sent["_notice_from_tool"] == "All is well."

    def test_a_hit_in_both_halves_counts_once(self):
        with trace() as recorded:
            result = shape(UNMATCHED, text(ROWS), structuredContent={"result": ROWS})
        assert json.loads(texts(result)[0]) == result["structuredContent"]["result"]
        assert sum(len(step.hits) for run in recorded.runs for step in run.steps) == 1

    def test_block_withholds_images_too(self):
        result = shape(policy_of(match="other", top={"unmatched": "block"}), text("hi"), IMAGE)
        assert (result["isError"], len(result["content"])) == (True, 1)

    @given(
        st.lists(st.integers(0, 300), max_size=12),
        st.lists(
            st.tuples(st.sampled_from([text, resource, link]), st.integers(0, 900)), max_size=4
        ),
        st.integers(60, 500),
        st.sampled_from(["list", "wrapped", "envelope", "error", "structured error"]),
    )
    def test_one_budget_covers_either_half(self, sizes, others, limit, form):
        rows = [{"id": n, "body": "w" * size} for n, size in enumerate(sizes)]
        content = [text({"items": rows})] if form == "envelope" else list(map(text, rows))
        content += [make('a "b" ' * size) for make, size in others]
        fields = {"structuredContent": {"result": rows}} if form[0] in "ws" else {}
        policy = policy_of(budget(limit), records="items" if form == "envelope" else None)
        result = shape(policy, *content, **fields, isError="error" in form)
        assert "sieveline withheld" not in compact(result)
        assert sum(tokens.estimate(text_of(block)) for block in result["content"]) <= limit
        assert tokens.count(result.get("structuredContent"), tokens.estimate) <= limit


@pytest.mark.parametrize("others", [[], [link("words " * 300)]])
def test_a_captured_result_replays_with_its_parts_and_layout(others, tmp_path):
    rows = hits()
    result = {"content": [*map(text, rows), *others], "structuredContent": {"result": rows}}
    path = tmp_path / "audit.db"
    with AuditLog(path, capture=True) as log, instrument(audit=log, log_level="error"):
        for limit in range(200, 220):
            Shaper(policy_of(budget(limit))).result(result, Call("tool"))
    command = [sys.executable, "-m", "sieveline", "audit", "replay", "--audit", path]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, b"20 same" in done.stdout + done.stderr) == (0, True)


class TestFailure:
    @pytest.fixture
    def full_disk(self, tmp_path, monkeypatch):
        def append(*_):
            raise AuditError("the disk is full")

        monkeypatch.setattr(AuditLog, "append", append)
        with instrument(audit=tmp_path / "audit.db", log_level="error"):
            yield

    @pytest.mark.usefixtures("full_disk")
    def test_the_audit_write(self):
        shaper, call = Shaper(UNMATCHED), Call("tool")
        result = shaper.result({"content": [text("own words")]}, call)
        error = shaper.error({"code": 5, "message": "own words"}, call)
        reply = shaper.reply(lambda: ["own words"], call)
        assert (result["isError"], error["code"], reply.is_error) == (True, 5, True)
        for words in compact(result), error["message"], reply.text:
            assert "the disk is full" in words
            assert "own words" not in words

    @pytest.mark.usefixtures("full_disk")
    def test_changes_nothing_in_observe_mode(self):
        shaper = Shaper(policy_of(records="items", top={"mode": "observe"}))
        assert shaper.result({"content": [text(MARKER)]}, Call("tool")) is None

    def test_a_result_without_the_rules_list_is_withheld_by_a_gate_but_no_error(self):
        result = shape(policy_of(GATE, records="items"), IMAGE, structuredContent={"rows": ROWS})
        [words] = texts(result)
        assert "it has lists at: rows" in words
        assert (result.get("isError"), len(result["content"])) == (None, 1)
        assert result["structuredContent"] == {"_notice": words}

    def test_a_foreign_exception_is_named_and_not_quoted(self):
        reply = Shaper(UNMATCHED).reply(lambda: [{}[MARKER]], Call("tool"))
        assert "KeyError" in reply.text
        assert MARKER not in reply.text


class TestSchemas:
    def test_a_strict_one_accepts_the_shaped_result(self):
        fields = {"id": {"enum": [1, 2, 3]}, "title": {"type": "string", "description": "Its name"}}
        row = {"properties": fields, "required": ["id", "title"], "additionalProperties": False}
        rows = {
            "type": "array",
            "minItems": 3,
            "items": {"oneOf": [{"$ref": "#/$defs/Row"}, False]},
        }
        schema = {"type": "object", "properties": {"result": rows}, "$defs": {"Row": row}}
        schema["additionalProperties"] = False
        jsonschema.validate({"result": ROWS}, schema)
        score = {"use": "rescore", "query": "one", "into": "title"}
        policy = policy_of(SCREEN, {"use": "select", "fields": "title"}, score)
        loosened = output_schema(policy, "tool", schema)
        result = shape(policy, structuredContent={"result": ROWS})
        jsonschema.validate(result["structuredContent"], loosened)
        assert loosened["$defs"]["Row"]["properties"]["title"] == {"description": "Its name"}

    def test_an_unmatched_tool_keeps_its_types(self):
        schema = {"required": ["p"], "properties": {"p": {"maxLength": 5, "type": "string"}}}
        expected = {"properties": {"p": {"type": "string"}}, "additionalProperties": True}
        assert output_schema(UNMATCHED, "tool", schema) == expected
        assert output_schema(policy_of(top={"mode": "observe"}), "tool", schema) == schema


def test_records_in_blocks_of_their_own_go_on_with_an_envelopes_list():
    first, *others = hits(3)
    values = [{"items": [first]}, *others, {"next": "cursor"}]
    content = [{"type": "text", "text": json.dumps(value)} for value in values]
    shaper = Shaper(policy_of({"use": "quarantine"}, records="items"))
    *blocks, notice = shaper.result({"content": content}, Call("tool"))["content"]
    assert [json.loads(block["text"]) for block in blocks] == [values[0], *values[2:]]
    assert "Showing 2 of 3 records" in notice["text"]
