import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import PolicyError, bind, tokens, trace
from sieveline.policy.paging import EXPIRED, Pager
from tests.support.shaped_tools import MARKER, handle_in, hits, policy_of

SCREEN = {"use": "quarantine"}
GATE = {"use": "allowlist", "field": "url", "allowed": ["docs.test"], "match": "host"}
BUDGET = {"use": "trim_to_budget", "max_tokens": 200}


def pager_of(*stages, limits=None, **rule):
    return Pager(policy_of(*stages, paging=True, **rule), **limits or {})


def pages(pager, result, **arguments):
    found = [pager.shape(result, "tool", arguments)]
    while "with handle" in (found[-1].notice or ""):
        found.append(pager.next_page(handle_in(found[-1].notice)))
        assert len(found) < 100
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
    assert [row["id"] for row in first.value["items"]] + ids(rest) == list(range(40))


@given(st.lists(st.integers(0, 900), max_size=15))
def test_every_page_makes_progress(sizes):
    found = pages(pager_of(BUDGET), [{"id": n, "text": "w" * size} for n, size in enumerate(sizes)])
    assert len(found) <= len(sizes) + 1
    assert ids(found) == sorted(set(ids(found)))
    assert {n for n, size in enumerate(sizes) if size < 550} <= set(ids(found))
    assert not any(page.is_error for page in found)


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


@pytest.mark.parametrize("limits", [{"max_handles": 2}, {"max_bytes": 8000}, {"lifetime": 0}])
def test_the_store_is_bounded(limits):
    pager = pager_of(BUDGET, limits=limits)
    handles = [handle_in(pager.shape(hits(), "tool").notice) for _ in range(20)]
    assert len(set(handles)) == 20
    assert 0 < pager.size <= 8000
    for handle in handles[0], handles[0], None, ["p1"]:
        expired = pager.next_page(handle)
        assert (expired.text, expired.is_error) == (EXPIRED, True)


def test_paging_is_off_by_default_and_part_of_the_fingerprint():
    plain = policy_of(BUDGET)
    assert "handle" not in Pager(plain).shape(hits(), "tool").notice
    assert plain.rules[0].fingerprint != policy_of(BUDGET, paging=True).rules[0].fingerprint


def test_the_tool_can_be_renamed():
    assert "call more " in pager_of(BUDGET, top={"page_tool": "more"}).shape(hits(), "t").notice
    with pytest.raises(PolicyError, match="page_tool"):
        pager_of(BUDGET, top={"page_tool": "two words"})


def test_paging_needs_a_budget():
    with pytest.raises(PolicyError, match="trim_to_budget"):
        pager_of(SCREEN)
