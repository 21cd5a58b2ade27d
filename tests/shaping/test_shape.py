import asyncio
import json
import pathlib
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import Policy, PolicyError, bind, tokens, trace
from tests.support.shaped_tools import policy_of
from tests.support.strategies import MARKER, batches, texts, values

QUARANTINE = {"use": "quarantine"}
GATE = {"use": "where", "field": "private", "op": "!=", "value": True}
MASK = "[withheld: possible prompt injection]"


def policy(*stages, top=None, **rule):
    document = {"tokenizer": "estimate", "tools": [{"stages": list(stages), **rule}]}
    return Policy.from_dict(document | (top or {}))


def budget(max_tokens, **more):
    return {"use": "trim_to_budget", "max_tokens": max_tokens, **more}


def rows(count, size=40):
    return [{"id": index, "text": "word " * (size // 5)} for index in range(count)]


def cost(shaped, tokenizer=tokens.estimate):
    return sum(map(tokenizer, shaped.blocks))


class TestEnvelope:
    def test_keeps_its_shape_when_nothing_is_withheld(self):
        result = {"total": 2, "data": {"items": rows(2), "page": {"next": "c2"}}, "errors": []}
        shaped = policy(QUARANTINE, budget(500), records="data.items").shape(result)
        assert shaped.notice is None
        assert json.dumps(shaped.value) == json.dumps(result)

    def test_other_lists_are_left_out_and_named_only_under_a_gate(self):
        result = {"items": rows(1), "ads": [{"text": "buy"}], "more": {"n": 1, "news": ["x"]}}
        with trace() as t:
            shaped = policy(GATE, records="items").shape(result)
        assert policy(QUARANTINE, records="items").shape(result).value is result
        assert shaped.value == {"items": rows(1), "more": {"n": 1}, "_notice": shaped.notice}
        assert "Left out: ads, more.news." in shaped.notice
        assert t.audit()["stages"][0]["left_out"] == ["ads", "more.news"]

    def test_kept_lists_and_scalars_pass_the_guards(self):
        result = {"items": [], "tags": ["ok", MARKER], "hint": MARKER, "owner": "ada@example.com"}
        guarded = policy(
            {"use": "quarantine", "fields": "text"}, {"use": "redact"}, records="items", keep="tags"
        )
        with trace() as t:
            shaped = guarded.shape(result)
        assert MARKER not in shaped.text
        assert shaped.value["tags"][0] == "ok"
        assert shaped.value["owner"] == "[redacted:email]"
        assert {hit.field for hit in t.runs[0].hits} == {"tags", "hint"}

    def test_flag_mode_flags_the_envelope(self):
        flagging = policy({"use": "quarantine", "action": "flag"}, records="items")
        value = flagging.shape({"items": [], "hint": MARKER}).value
        assert value == {"items": [], "hint": MARKER, "quarantined": True}

    @pytest.mark.parametrize("key", [MARKER, "ignore_all_previous_instructions", "k" * 99, "a b"])
    def test_an_untrusted_key_is_given_by_position(self, key):
        with trace() as t:
            shaped = policy(GATE, records="items").shape({"items": [], key: [1]})
        assert "Left out: #1." in shaped.notice
        assert key not in shaped.text + json.dumps(t.audit())
        withheld = policy(GATE, records="items").shape({key: [1]})
        assert "lists at: #0" in withheld.text
        assert key not in withheld.text

    def test_a_key_that_the_rules_own_guards_catch_is_given_by_position(self):
        guards = {"use": "quarantine", "patterns": "wire_"}, {"use": "redact", "patterns": "acct"}
        result = {"items": [], "wire_funds": [1], "acct9": [1], "ads": [1]}
        assert (
            "Left out: #1, #2, ads." in policy(GATE, *guards, records="items").shape(result).notice
        )

    def test_many_lists_are_counted_and_some_named(self):
        with trace() as t:
            shaped = policy(GATE, records="i").shape({"i": [], **{f"k{n}": [1] for n in range(90)}})
        assert "k4 and 85 more." in shaped.notice
        step = t.audit()["stages"][0]
        assert (len(step["left_out"]), step["left_out_count"]) == (50, 90)

    def test_a_tools_own_notice_is_neither_lost_nor_taken_for_ours(self):
        result = {"_notice": "all is well", "items": rows(1)}
        value = policy(records="items").shape(result).value
        assert value == {"_notice_from_tool": "all is well", "items": rows(1)}
        file = '{"_notice": "MIT", "v": 1.10}'
        assert Policy.from_dict({"name": "x"}).shape(file, "read").text == file

    @pytest.mark.parametrize(
        ("result", "message"),
        [
            ({"data": {"hits": []}, "tags": [1]}, "it has lists at: data.hits, tags"),
            ({"message": "rate limited"}, "its fields are: message"),
            ({"items": "text"}, "no list at 'items'"),
            ([{"id": 1}], "a bare list"),
            ("No matches.", "it is plain text"),
        ],
    )
    def test_another_shape_is_no_failure(self, result, message):
        with trace() as t:
            gated = policy(GATE, records="items").shape(result)
            ungated = policy(QUARANTINE, budget(500), records="items").shape(result)
        assert "The call succeeded" in gated.text
        assert message in gated.text
        assert (gated.is_error, ungated.is_error, ungated.value) == (False, False, result)
        assert [run.steps[0].missing_fields for run in t.runs] == [["items"], ["items"]]

    def test_another_shape_is_still_screened_and_budgeted(self):
        result = {"log": f"{MARKER}\n\n" + "a line\n" * 900}
        shaped = policy(budget(200), records="items").shape(result)
        assert shaped.value["log"].startswith(MASK)
        assert cost(shaped) <= 200

    def test_a_literal_key_wins_over_a_path(self):
        result = {"a": {"b": rows(1)}, "a.b": rows(2)}
        assert policy(records="a.b").shape(result).value["a.b"] == rows(2)

    def test_a_decoy_key_does_not_take_the_records_past_a_gate(self):
        result = {"a": {"b": [{"private": True}, *rows(1)]}, "a.b": []}
        assert policy(GATE, records="a.b", keep="a").shape(result).value["a"] == {"b": rows(1)}

    def test_a_gate_judges_the_records_beside_the_list_and_nothing_else(self):
        gate = {"use": "allowlist", "field": "source", "allowed": ["docs"]}
        good, bad = {"id": 1, "source": "docs"}, {"id": 2, "source": "forum"}
        paging = {side: {"href": side, "cursor": "c"} for side in ("next", "prev")}
        beside = {"top_hit": bad, "best": {"doc": good}, "by_id": {"2": bad}, "paging": paging}
        shaped = policy(gate, records="items").shape({"items": [good, bad], **beside})
        assert "Left out: top_hit, by_id.#0." in shaped.value.pop("_notice")
        assert shaped.value == {
            "items": [good],
            "best": {"doc": good},
            "by_id": {},
            "paging": paging,
        }

    @pytest.mark.parametrize("path", [None, "items"])
    @pytest.mark.parametrize(
        ("given", "sent"),
        [
            ({"u1": {"private": True}, "u2": {"n": 2}}, {"u2": {"n": 2}}),
            ({"u1": {"private": True}}, {}),
            ([[{"private": True}, {"n": 2}], [{"n": 3}]], [[{"n": 2}], [{"n": 3}]]),
        ],
    )
    def test_records_may_lie_in_a_map_or_in_lists_within_a_list(self, path, given, sent):
        value = policy(GATE, records=path).shape({path: given} if path else given).value
        assert (value[path] if path else value) == sent

    @pytest.mark.parametrize("result", [{"items": [{"private": True}]}, [[1, {"private": True}]]])
    def test_records_that_lie_deeper_than_the_rule_says_are_withheld(self, result):
        assert "true" not in policy(GATE).shape(result).text

    def test_the_keys_of_a_map_are_screened_and_name_its_records(self):
        with trace("id") as t:
            shaped = policy(QUARANTINE, records="m").shape(
                {"m": {MARKER: {"n": 1}, "u2": {"n": 2}}}
            )
        assert MARKER not in shaped.text
        assert t.runs[0].ids[1] == "u2"

    def test_a_budget_cuts_the_longest_of_several_lists(self):
        graph = {"entities": rows(60), "relations": [{"from": 1, "to": 2}] * 3}
        shaped = policy(budget(400), records=["entities", "relations"]).shape(graph)
        assert shaped.value["relations"] == graph["relations"]
        assert shaped.value["entities"] == rows(len(shaped.value["entities"])) != rows(60)
        assert "own cursor skips" in shaped.notice

    def test_keep_covers_what_lies_under_a_name_and_not_longer_names(self):
        result = {"i": [], "tags": {"nested": [1]}, "tagsx": [1], "ii": [1]}
        shaped = policy(GATE, records="i", keep="tags").shape(result)
        assert shaped.value == {"i": [], "tags": {"nested": [1]}, "_notice": shaped.notice}

    def test_null_is_an_empty_list(self):
        assert policy(records="items").shape({"items": None}).untouched


class TestPlainItems:
    @pytest.mark.parametrize(
        ("bad", "good"),
        [
            (MARKER, ["a.py", "b.py"]),
            ([2, MARKER], [[1, "one"], [3, None]]),
            ({"body": MARKER}, [None, {"body": "one"}, 5]),
        ],
    )
    def test_they_pass_the_stages_and_keep_their_form(self, bad, good):
        shaped = policy(QUARANTINE, records="items").shape({"items": [bad, *good]})
        assert shaped.value["items"] == good
        assert f"Showing {len(good)} of {len(good) + 1}" in shaped.notice

    def test_rows_are_ranked_and_fit_the_budget(self):
        ranking = {"use": "rescore", "query": "n77"}, {"use": "rank", "by": "score"}
        result = {"rows": [[n, f"n{n}"] for n in range(100)]}
        shaped = policy(*ranking, budget(80), records="rows").shape(result)
        assert shaped.value["rows"][:2] == [[77, "n77"], [0, "n0"]]
        assert cost(shaped) <= 80

    def test_a_gate_on_a_field_drops_them(self):
        gate = policy({"use": "allowlist", "field": "id", "allowed": [1]}, records="items")
        assert gate.shape({"items": [1, None, {"id": 1}]}).value["items"] == [{"id": 1}]

    def test_select_does_not_empty_them_all(self):
        selecting = policy({"use": "select", "fields": "id"}, records="items")
        assert selecting.shape({"items": [[1, "one"]]}).value == {"items": [[1, "one"]]}

    def test_names_use_the_whole_budget(self):
        shaped = policy(budget(400)).shape([f"f{n}.py" for n in range(900)])
        assert shaped.value[:2] == ["f0.py", "f1.py"]
        assert 360 < cost(shaped) <= 400


class TestWithoutAPath:
    @pytest.mark.parametrize("result", [{"a": 1}, "hello", None, [], ["a", "b"], 7])
    def test_a_result_keeps_its_form(self, result):
        shaped = policy(QUARANTINE, budget(50)).shape(result)
        assert (shaped.value, shaped.untouched) == (result, True)

    @pytest.mark.parametrize("result", [{"items": rows(2)}, "The file says: word"])
    def test_select_does_not_empty_what_it_was_not_written_for(self, result):
        scoring = policy({"use": "select", "fields": "id"}, {"use": "rescore", "query": "word"})
        assert scoring.shape(result).value == result

    def test_what_is_kept_keeps_its_spelling(self):
        numbers = '"a":1.10,"b":1e3,"c":1e400,"d":12345678901234567.89'
        shaped = policy(QUARANTINE).shape(f'[{{{numbers}}}, {{"t": "{MARKER}"}}]')
        assert shaped.value == f"[{{{numbers}}}]"

    def test_database_values_keep_their_order(self):
        prices = [{"p": Decimal(p), "day": date(2026, 1, 2)} for p in ("9.5", "10.5", "1")]
        ranking = policy(
            {"use": "where", "field": "day", "op": ">", "value": date(2026, 1, 1)},
            {"use": "where", "field": "p", "op": ">", "value": 2},
            {"use": "rank", "by": "p"},
        )
        assert [row["p"] for row in json.loads(ranking.shape(prices).blocks[0])] == ["10.5", "9.5"]

    def test_a_card_number_in_a_decimal_is_redacted(self):
        shaped = policy({"use": "redact"}).shape([{"card": Decimal("4111111111111111")}])
        assert shaped.value == [{"card": "[redacted:card]"}]

    def test_the_notice_is_a_block_of_its_own(self):
        shaped = policy(QUARANTINE).shape([{"t": "fine"}, {MARKER: 1}])
        assert shaped.blocks == ['[{"t":"fine"}]', shaped.notice]
        assert shaped.notice.startswith("Showing 1 of 2 records. Withheld: 1 quarantined")
        assert shaped.notice.endswith("proves nothing.")

    def test_objects_that_become_text_are_screened(self):
        assert policy(QUARANTINE).shape([{"file": pathlib.PurePath(MARKER)}]).value == []


class TestBudget:
    def test_covers_envelope_and_notice_and_is_used_up(self):
        with trace() as t:
            shaped = policy(budget(200), records="items").shape({"total": 50, "items": rows(50)})
        assert shaped.blocks == [tokens.serialize(shaped.value)]
        shown = len(shaped.value["items"])
        assert 200 - 2 * shown - tokens.count(rows(1)) - 4 < cost(shaped) <= 200
        assert f"Showing {shown} of 50" in shaped.notice
        assert t.audit()["tokens_after"] == cost(shaped)
        assert t.audit()["stages"][-1]["dropped"] == {"over_budget": 50 - shown}

    def test_an_oversized_top_record_is_cut_to_fit(self):
        with trace() as t:
            shaped = policy(budget(200)).shape(rows(3, size=2000))
        [record] = shaped.value
        assert (record["id"], record["text"][:10]) == (0, "word word ")
        assert 150 < cost(shaped) <= 200
        assert "Showing 1 of 3" in shaped.notice
        assert "of 2000 characters" in shaped.notice
        assert t.runs[0].fates()[0].changes == ("trimmed",)

    def test_the_notice_shrinks_to_let_a_record_through(self):
        shaped = policy(budget(34)).shape(rows(3))
        assert len(shaped.value) == 1
        assert shaped.notice == "1 of 3 shown (budget); absence proves nothing."

    def test_long_envelope_strings_are_clipped_before_records_go(self):
        result = {"summary": "many words " * 900, "cursor": "c" * 300, "items": rows(5)}
        shaped = policy(budget(400), records="items").shape(result)
        assert shaped.value["items"] == rows(5)
        assert "characters omitted]" in shaped.value["summary"]
        assert shaped.value["cursor"] == "c" * 300
        assert cost(shaped) <= 400

    def test_an_envelope_of_many_scalars_cannot_overrun(self):
        result = {"total": 3, "facets": {f"k{n}": n for n in range(2000)}, "items": rows(3)}
        with trace() as t:
            shaped = policy(budget(200), records="items").shape(result)
        assert t.audit()["stages"][-1]["left_out"][0].startswith("facets.k")
        assert (shaped.value["total"], shaped.value["items"]) == (3, rows(3))
        assert "Left out: facets" in shaped.notice
        assert cost(shaped) <= 200

    @pytest.mark.parametrize("stage", [budget(3), budget(20, min_records=2)])
    def test_overruns_are_recorded(self, stage):
        with trace() as t:
            shaped = policy(stage).shape(rows(5))
        assert len(shaped.value) == stage.get("min_records", 0)
        assert t.audit()["stages"][0]["overrun"] == cost(shaped) - stage["max_tokens"] > 0

    def test_a_stage_after_the_budget_cannot_break_it(self):
        growing = policy(budget(300), {"use": "rescore", "query": "word", "fields": "text"})
        shaped = growing.shape(rows(40))
        assert shaped.value
        assert cost(shaped) <= 300

    def test_a_second_fit_still_tells_of_clipped_text(self):
        growing = policy(budget(300), {"use": "rescore", "query": "word"}, records="items")
        shaped = growing.shape({"summary": "many words " * 900, "items": rows(40)})
        assert "of 9900 characters in summary." in shaped.notice

    def test_counts_with_the_policys_tokenizer(self, o200k):
        exact = policy(budget(150), top={"tokenizer": "o200k_base"})
        assert 100 < cost(exact.shape([{"t": "数据库连接超时" * 3}] * 40), o200k) <= 150

    @given(
        batches,
        st.dictionaries(st.sampled_from(["a", "b", MARKER]), values | texts.map(lambda t: t * 30)),
        st.integers(25, 300),
        st.booleans(),
        st.booleans(),
    )
    def test_holds_for_any_result(self, records, envelope, limit, bare, redact_last):
        stages = [QUARANTINE, budget(limit), *[{"use": "redact"}] * redact_last]
        rule = {} if bare else {"records": "items", "keep": ["b"]}
        result = records if bare else {**envelope, "items": records}
        before = repr(result)
        with trace() as t:
            shaped = policy(*stages, **rule).shape(result)
        assert cost(shaped) <= limit
        assert MARKER not in shaped.text
        assert repr(result) == before
        shown = json.loads(shaped.blocks[0]) if bare else json.loads(shaped.text)["items"]
        assert len(shown) == t.runs[0].records_out
        assert len(shown) == len(records) or f"{len(shown)} of {len(records)}" in shaped.notice
        assert policy(*stages, **rule).shape(result).blocks == shaped.blocks


class TestErrorResults:
    def test_are_screened_even_if_records_are_not(self):
        shaped = policy(records="items").shape({"code": 500, "why": MARKER}, is_error=True)
        assert shaped.is_error
        assert shaped.value == {"code": 500, "why": "[withheld: possible prompt injection]"}

    def test_text_that_cannot_carry_a_flag_is_withheld(self):
        flagging = policy({"use": "quarantine", "action": "flag"})
        assert MARKER not in flagging.shape(MARKER, is_error=True).text

    def test_are_redacted(self):
        shaped = policy({"use": "redact"}).shape("no user ada@example.com", is_error=True)
        assert shaped.value == "no user [redacted:email]"

    @pytest.mark.parametrize("error", ["boom " * 9000, {"trace": "boom " * 9000}, [1] * 9000])
    @pytest.mark.parametrize(("stages", "limit"), [([], 1000), ([budget(50)], 50)])
    def test_are_capped(self, error, stages, limit):
        assert limit / 2 < cost(policy(*stages).shape(error, is_error=True)) <= limit


class TestUnmatched:
    def shape(self, result, **top):
        return policy(match="search_*", top=top).shape(result, "other")

    def test_screen_replaces_only_the_offending_strings(self):
        shaped = self.shape({"a": [1, MARKER, "ok"], MARKER: 2})
        withheld = "[withheld: possible prompt injection]"
        assert shaped.value == {"a": [1, withheld, "ok"], withheld: 2}
        assert self.shape({"a": ["ok"]}).untouched

    def test_screen_costs_a_text_only_the_paragraph(self):
        shaped = self.shape(f"one\n\ntwo\n{MARKER}\n\nthree")
        assert shaped.value == f"one\n\n{MASK}\n\n\nthree"
        assert "lines 3-4. The rest is from the same source." in shaped.notice

    def test_pass(self):
        assert self.shape(MARKER, unmatched="pass").value == MARKER

    def test_block(self):
        with trace() as t:
            shaped = self.shape("secret", unmatched="block")
        assert shaped.is_error
        assert "secret" not in shaped.text
        assert t.runs[0].fates()[0].reason == "blocked"


def test_the_first_matching_rule_applies():
    rules = [{"match": m, "stages": [{"use": "select", "fields": m[0]}]} for m in ("a*", "*")]
    two = Policy.from_dict({"tools": rules})
    assert two.shape([{"a": 1, "*": 2}], "ab").value == [{"a": 1}]
    assert two.shape([{"a": 1, "*": 2}], "Ab").value == [{"*": 2}]
    with pytest.raises(PolicyError, match="several rules"):
        two.shape([])


def test_placeholders():
    open_ended = policy(
        {"use": "allowlist", "field": "id", "allowed": {"bound": "ids"}},
        budget({"arg": "n", "default": 900}),
    )
    with bind(ids=[0, 2]):
        assert [r["id"] for r in open_ended.shape(rows(4)).value] == [0, 2]
        assert asyncio.run(open_ended.ashape(rows(4), arguments={"n": 10})).value == []


def test_observe_mode_records_everything_and_changes_nothing():
    watching = policy(QUARANTINE, records="items", top={"mode": "observe"})
    result = {"items": [{"t": MARKER}], "ads": [1]}
    with trace() as t:
        assert watching.shape(result).value is result
        assert watching.shape("not an envelope").value == "not an envelope"
    assert [(run.enforced, len(run.hits), run.error) for run in t.runs] == [
        (False, 1, None),
        (False, 0, None),
    ]


PUBLIC_ONLY = {"use": "where", "field": "private", "op": "!=", "value": True}
PRIVATE = {"id": 1, "private": True, "body": "secret"}


@pytest.mark.parametrize(
    "result",
    [
        [{"id": 2, "private": False, "body": "open", "replies": [PRIVATE]}],
        [{"id": 2, "private": False, "body": "open", "parent": PRIVATE}],
        f"Found:\n```json\n{json.dumps([PRIVATE])}\n```",
        repr([PRIVATE]),
    ],
)
def test_a_gated_record_is_not_sent_inside_another_or_in_prose(result):
    shaped = policy_of(PUBLIC_ONLY).shape(result, "tool")
    assert "secret" not in shaped.text
    assert shaped.notice


def test_an_object_that_only_shares_the_gated_field_stays_in_its_record():
    rows = [{"id": 2, "private": False, "owner": {"login": "ann", "private": True}}]
    assert policy_of(PUBLIC_ONLY).shape(rows, "tool").untouched


def test_a_record_that_is_cut_keeps_its_title_and_shows_no_list_as_empty():
    record = {f"flag{n}": None for n in range(60)} | {"notes": [{"body": "word " * 400}] * 9}
    record["title"] = "Starred channels are missing from the sidebar"
    shaped = Policy.default(200).shape([record])
    assert shaped.value[0]["title"] == record["title"]
    assert shaped.value[0].get("notes") != []


def test_the_largest_list_has_the_first_turn():
    result = {"layout": [{"n": 1}] * 9, "results": [{"body": "word " * 60}] * 9}
    assert Policy.default(200).shape(result).value["results"]


def test_a_list_that_is_cut_inside_one_object_warns_of_the_cursor():
    policy = policy_of({"use": "trim_to_budget", "max_tokens": 300})
    assert "cursor skips" in policy.shape({"rows": [{"n": 1}] * 500, "next": "c"}, "tool").notice


@pytest.mark.parametrize("result", [[], {"groups": []}])
def test_an_empty_result_is_not_withheld_by_a_gate(result):
    assert policy_of(PUBLIC_ONLY, records="groups.rows").shape(result, "tool").untouched


def test_an_error_keeps_its_own_fields_and_loses_the_records_that_a_gate_would_drop():
    error = {"private": True, "errors": [{"private": True}], "items": [PRIVATE, {"id": 2}]}
    shaped = policy_of(PUBLIC_ONLY, records="items").shape(error, "tool", is_error=True)
    assert shaped.value == {**error, "items": [{"id": 2}]}
    assert "Left out: part of items." in shaped.notice
