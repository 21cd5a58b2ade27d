import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import Policy, PolicyError, bind, tokens, trace
from sieveline.shaping.paging import EXPIRED, Pager
from tests.support.shaped_tools import MARKER, handle_in, hits, policy_of

SCREEN = {"use": "quarantine"}
GATE = {"use": "allowlist", "field": "url", "allowed": ["docs.test"], "match": "host"}
BUDGET = {"use": "trim_to_budget", "max_tokens": 200}


def pager_of(*stages, limits=None, **rule):
    policy = policy_of(*stages, paging=True, **rule)
    policy._pager = Pager(**limits or {})
    return policy


def pages(policy, result, **arguments):
    found = [policy.shape(result, "tool", arguments)]
    while "with handle" in (found[-1].notice or ""):
        found.append(policy.next_page(handle_in(found[-1].notice)))
        assert len(found) < 400
    return found


def ids(found):
    return [record["id"] for page in found for record in page.value]


@pytest.mark.parametrize("stages", [(GATE, SCREEN, BUDGET), (BUDGET, GATE, SCREEN)])
def test_pages_hold_all_that_the_gates_allow_and_nothing_else(stages):
    found = pages(pager_of(*stages), [*hits()[3:], *hits()[:3]])
    assert ids(found) == [*range(3, 40), 0]
    assert all(sum(map(tokens.estimate, page.blocks)) <= 200 for page in found)


def test_pages_keep_the_order_and_the_calls_arguments():
    cut = {"use": "truncate_field", "field": "title", "max_tokens": {"arg": "size"}}
    found = pages(pager_of({"use": "rank", "by": "id"}, BUDGET, cut), hits(), size=2)
    assert ids(found) == list(range(39, -1, -1))
    assert found[-1].value[-1]["title"] == "Page…"


def test_records_cut_by_either_of_two_budgets_come_back():
    assert ids(pages(pager_of(BUDGET | {"max_tokens": 300}, BUDGET), hits())) == list(range(40))


def test_an_envelope_goes_with_the_first_page_only():
    first, *rest = pages(pager_of(BUDGET, records="items"), {"total": 40, "items": hits()})
    assert first.value["total"] == 40
    assert [row["id"] for page in (first, *rest) for row in page.value["items"]] == list(range(40))
    assert not any("total" in page.value for page in rest)


@given(st.lists(st.integers(0, 900), max_size=15))
def test_every_record_is_reached_whatever_its_size(sizes):
    found = pages(pager_of(BUDGET), [{"id": n, "text": "w" * size} for n, size in enumerate(sizes)])
    records = [record for page in found for record in page.value]
    assert [record["id"] for record in records if "id" in record] == list(range(len(sizes)))
    assert sum(record["text"].count("w") for record in records) == sum(sizes)
    assert all(sum(map(tokens.estimate, page.blocks)) <= 200 for page in found)


def test_no_handle_when_only_gates_withheld_anything():
    assert "handle" not in pager_of(SCREEN, BUDGET).shape([{"title": MARKER}], "tool").notice


def test_each_page_is_a_run_that_names_its_records():
    pager = pager_of({"use": "select", "fields": "title"}, BUDGET, id_field="url")
    with trace() as recorded:
        found = pages(pager, hits(60))
    assert [run.id for run in recorded.runs] == [page.run_id for page in found]
    delivered = [url for run in recorded.runs for url in run.ids_at(run.delivered)]
    assert delivered == [row["url"] for row in hits(60)]
    assert recorded.runs[2].steps[0].details == {"after_run": found[1].run_id}


def test_a_handle_is_tied_to_the_bound_values_and_the_client():
    pager = pager_of(BUDGET)
    with bind(tenant="acme", sources=["a"]):
        handle = handle_in(pager.shape(hits(), "tool", client=1).notice)
        assert pager.next_page(handle, client=2).text == EXPIRED
    for values in {}, {"tenant": "other", "sources": ["a"]}, {"tenant": "acme", "sources": ["b"]}:
        with bind(**values):
            assert pager.next_page(handle, client=1).text == EXPIRED
    with bind(sources=["a"], tenant="acme"):
        page = pager.next_page(handle, client=1)
        assert page.value == pager.next_page(handle, client=1).value != EXPIRED


@pytest.mark.parametrize("limits", [{"max_results": 2}, {"max_bytes": 8000}, {"lifetime": 0}])
def test_the_store_is_bounded(limits):
    pager = pager_of(BUDGET, limits=limits)
    handles = [handle_in(pager.shape(hits(), "tool").notice) for _ in range(20)]
    assert len(set(handles)) == 20
    assert 0 < pager._pager.size <= 8000
    for handle in handles[0], handles[0], None, ["p1"]:
        expired = pager.next_page(handle)
        assert (expired.text, expired.is_error) == (EXPIRED, True)


def test_paging_is_off_by_default_and_part_of_the_fingerprint():
    plain = policy_of(BUDGET)
    assert "handle" not in plain.shape(hits(), "tool").notice
    assert plain.rules[0].fingerprint != policy_of(BUDGET, paging=True).rules[0].fingerprint


def test_the_tool_can_be_renamed():
    assert "call more " in pager_of(BUDGET, top={"page_tool": "more"}).shape(hits(), "t").notice
    with pytest.raises(PolicyError, match="page_tool"):
        pager_of(BUDGET, top={"page_tool": "two words"})


def test_paging_needs_a_budget():
    with pytest.raises(PolicyError, match="trim_to_budget"):
        pager_of(SCREEN)


FILE = "".join(f"line {n} of the file\n" for n in range(1, 1021))


def numbers_in(text):
    return [int(number) for number in re.findall(r"line (\d+) of the file", text)]


@pytest.mark.parametrize("wrap", [str, lambda text: {"exit_code": 1, "stdout": text}])
@pytest.mark.parametrize(
    "policy",
    [Policy.default(900), pager_of({"use": "trim_lines", "field": "*", "max_tokens": 900})],
    ids=["default", "trim_lines"],
)
def test_the_pages_of_a_text_hold_each_line_once_and_keep_its_form(policy, wrap):
    found = pages(policy, wrap(FILE))
    assert sorted(numbers_in("".join(page.blocks[0] for page in found))) == list(range(1, 1021))
    assert {type(page.value) for page in found} == {type(wrap(""))}
    count = policy.settings.tokenizer
    assert all(sum(map(count, page.blocks)) <= 900 for page in found)


def test_lines_and_words_choose_a_page():
    policy = Policy.default(900)
    handle = handle_in(policy.shape(FILE).notice)
    assert numbers_in(policy.next_page(f"{handle}.", lines="500-503").text) == [500, 501, 502, 503]
    assert numbers_in(policy.next_page(handle, words="LINE 777 of").text) == list(range(775, 780))
    assert "no such lines" in policy.next_page(handle, lines="5000-5001").text
    assert "holds those words" in policy.next_page(handle, words="absent").text
    assert "takes a range" in policy.next_page(handle, lines="all").text


def test_words_find_a_record_that_was_cut():
    policy = Policy.default(300)
    handle = handle_in(policy.shape({"rows": hits(200)}).notice)
    assert policy.next_page(handle, words="page 177").value == {"rows": [hits(200)[177]]}


def test_no_page_gives_what_a_mask_or_a_redaction_withheld():
    key = "ghp_" + "a1B2c3" * 6
    policy = Policy.default(900)
    text = f"{FILE}\n{MARKER}\n\ntoken {key}\n{FILE}"
    found = pages(policy, text)
    handle = handle_in(found[0].notice)
    found += [policy.next_page(handle, words=words) for words in (MARKER, key)]
    found.append(policy.next_page(handle, lines="1020-1025"))
    assert "[withheld: possible prompt injection]" in found[-1].text
    assert not any(MARKER in page.text or key in page.text for page in found)


def test_a_text_that_is_cut_before_its_screen_is_not_offered():
    shaped = pager_of(BUDGET, SCREEN).shape(f"{FILE}{MARKER}\n{FILE}", "tool")
    assert "handle" not in shaped.notice


def test_names_stay_names_on_every_page():
    names = [f"file{n}.py" for n in range(300)]
    assert [name for page in pages(pager_of(BUDGET), names) for name in page.value] == names


def test_what_is_cut_deep_inside_a_record_can_be_reached():
    tree = [{"name": "src", "children": [{"name": f"f{n}.py"} for n in range(300)]}]
    text = "".join(page.blocks[0] for page in pages(Policy.default(400), tree))
    assert re.findall(r"f(\d+)\.py", text) == [str(n) for n in range(300)]


def test_pages_of_json_that_came_as_text_are_text():
    found = pages(Policy.default(400), json.dumps(hits(60)[3:]))
    assert [row["id"] for page in found for row in json.loads(page.value)] == list(range(3, 60))


@pytest.mark.parametrize("first", [400, 600])
def test_two_budgets_cut_a_text_once_and_reach_the_end(first):
    lines = {"use": "trim_lines", "field": "*", "max_tokens": first}
    policy = pager_of(lines, BUDGET | {"max_tokens": 400})
    text = "".join(page.blocks[0] for page in pages(policy, FILE))
    assert sorted(numbers_in(text)) == list(range(1, 1021))
    assert set(re.findall(r"of (\d+) omitted", text)) == {"1020"}
    rows = [row for page in pages(policy, {"rows": hits(99)}) for row in page.value["rows"]]
    assert rows == hits(99)


def test_a_record_that_no_page_can_hold_is_skipped():
    rows = [{"id": 0}, {"k " * 900: 1}, {"id": 2}]
    assert ids(pages(pager_of(BUDGET), rows)) == [0, 2]


def test_pages_of_an_error_skip_the_stages_for_records():
    policy = pager_of(BUDGET, {"use": "select", "fields": "id"})
    first = policy.shape(hits()[3:], "tool", is_error=True)
    assert "title" in policy.next_page(handle_in(first.notice)).value[0]


@pytest.mark.parametrize(("action", "words"), [("flag", "Flagged"), ("mask", "Masked")])
def test_a_later_page_tells_what_was_replaced_in_it(action, words):
    names = [*(f"file{n}.py" for n in range(200)), MARKER, "ann@example.com"]
    *earlier, last = pages(pager_of(SCREEN | {"action": action}, {"use": "redact"}, BUDGET), names)
    assert not any(words in page.notice for page in earlier)
    assert words in last.notice
    assert f"of record {len(last.value) - 1}" in last.notice
    assert "Redacted: 1 value" in last.notice


def test_lines_come_from_each_text_the_longest_first():
    policy = Policy.default(600)
    result = {"stderr": FILE[:9000].replace("file", "error"), "stdout": FILE}
    page = policy.next_page(handle_in(policy.shape(result).notice), lines="200")
    assert numbers_in(page.value["stdout"]) == [200]
    assert "line 200 of the error" in policy.next_page(handle_in(page.notice)).value["stderr"]


def test_no_page_is_offered_where_the_offer_would_overrun():
    assert tokens.count(Policy.default(30).shape(FILE).text) <= 30


def test_groups_in_a_map_go_with_their_records():
    groups = {f"k{n}": [{"id": n}] for n in range(500)}
    found = pages(pager_of(BUDGET, records="groups"), {"groups": groups})
    assert all(tokens.estimate(page.text) <= 200 for page in found)
    assert {k: v for page in found for k, v in page.value["groups"].items()} == groups


def test_the_audit_has_the_line_ranges_of_every_page():
    with trace() as recorded:
        pages(Policy.default(900), FILE)
    ranges = [run.steps[-1].details["line_ranges"][0]["kept"] for run in recorded.runs]
    kept = [n for page in ranges for first, last in page for n in range(first, last + 1)]
    assert sorted(kept) == list(range(1, 1021))


def test_a_group_without_records_is_not_lost_when_others_are_cut():
    orders = [{"order": n, "lines": [{"id": n}] * (n % 3)} for n in range(90)]
    found = pages(pager_of(BUDGET, records="orders.lines"), {"orders": orders})
    assert {order["order"] for page in found for order in page.value["orders"]} == set(range(90))
    assert all(tokens.estimate(page.text) <= 200 for page in found)


def test_pages_of_trimmed_lines_keep_the_keys_and_lists_around_them():
    policy = pager_of({"use": "trim_lines", "field": "*", "max_tokens": 900})
    for page in pages(policy, {"build logs": [FILE]}):
        [text] = page.value["build logs"]
        assert numbers_in(text)


def test_a_group_with_a_long_text_of_its_own_still_shows_its_records():
    groups = [{"about": "word " * 400 * n, "rows": [{"id": n}]} for n in range(3)]
    found = pages(pager_of(BUDGET, records="groups.rows"), {"groups": groups})
    shown = [row for p in found for group in p.value["groups"] for row in group.get("rows", ())]
    assert shown == [{"id": n} for n in range(3)]
