import json
import sqlite3
from contextlib import closing
from functools import cache

import sieveline as sl
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.store import Query
from sieveline.audit.report import page as page_module
from sieveline.audit.report.findings import gather
from sieveline.audit.report.page import render
from sieveline.audit.report.policy_text import what_changed
from tests.support.audit_logs import (
    DAY,
    ROWS,
    entries,
    reading,
    recording,
    tamper,
    traced,
    write_days,
)
from tests.support.exports import record


def found_in(log, query=None, **options):
    with reading(log) as store:
        return gather(store, query or Query(), **{"detail": 2000, **options})


def entries_with_detail(found):
    return [Checkpoint.parse(run["checkpoint"]).seq for run in found.details.runs]


def test_an_old_hit_has_detail_beside_the_latest_runs(log):
    record(log)
    write_days(log, range(9))
    found = found_in(log, detail=4)
    assert (entries_with_detail(found), found.table.runs) == ([1, 8, 9, 10], 10)


def test_a_run_too_large_for_detail_does_not_push_out_the_others(log):
    record(log)
    record(log, [f"{n:1000}" for n in range(2100)])
    found = found_in(log, detail=4)
    assert (entries_with_detail(found), found.table.runs) == ([1], 2)


def test_a_custom_stage_may_have_the_name_of_a_step_of_ours(log):
    def page(records):
        return records[:1]

    with recording(log):
        sl.pipeline([page])(ROWS)
    found = found_in(log)
    assert found.status == "intact" and ("withheld", "filtered") in found.table.legend()["names"]


def write_turns(log, turns):
    """Each turn is a time in seconds, a tenant, and how many records its policy keeps."""
    with AuditLog(log) as writer:
        for seconds, tenant, kept in turns:
            keep = sl.stage(sl.where, field="id", op="in", value=[r["id"] for r in ROWS[:kept]])
            tool = sl.shaped(sl.pipeline([keep]), name="search")(list)
            with sl.bind(tenant=tenant):
                run, receipt = traced(lambda tool=tool: tool(ROWS))
            writer.append(run._replace(start_ns=seconds * 10**9), receipt)


def test_tenants_with_steady_policies_of_their_own_show_no_change(log):
    write_turns(log, [(0, "a", 1), (1, "b", 2), (2, "a", 1), (3, "b", 2)])
    assert list(found_in(log).changes.listed()) == []


def test_a_change_at_the_first_run_of_the_period_has_its_earlier_effect(log):
    write_turns(log, [(0, "a", 3), (1, "a", 1), (2, "a", 1), (3, "b", 2), (DAY // 10**9, "a", 2)])
    found = found_in(log, Query(since_ns=DAY))
    [change] = found.changes.listed()
    assert (found.table.runs, change["time"]) == (1, DAY // 10**9)
    assert [(change[s]["runs"], change[s]["withheld"]) for s in ("before", "after")] == [
        *[(2, 4), (1, 1)]
    ]


def test_a_rolling_deploy_is_one_change_and_its_later_undoing_another(log):
    deploy = [(second, "a", 1 + second % 2) for second in range(6)]
    write_turns(log, [*deploy, (5000, "a", 1)])
    first, second = found_in(log).changes.listed()
    assert (first["time"], first["mixed"]) == (1, {"until": 5, "wentBack": False})
    assert (second["time"], second["new"], "mixed" in second) == (5000, first["old"], False)


def test_a_run_that_came_after_the_check_is_left_out(log):
    record(log)
    with reading(log) as store:
        store.faults = lambda: record(log) or []  # the last thing that `verify` calls
        assert gather(store, Query(), 10).table.runs == 1
    assert len(entries(log)) == 2


def test_status(log, monkeypatch):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "key")
    checkpoints = [Checkpoint.parse(write_days(log, [1, 2])[-1])]
    assert found_in(log, checkpoints=checkpoints).status == "intact"
    tamper(log, "DELETE FROM entries WHERE seq = 2")
    assert found_in(log, checkpoints=checkpoints).status == "altered"
    monkeypatch.delenv("SIEVELINE_AUDIT_KEY")
    found = found_in(log)
    assert (found.status, found.table.runs) == ("unchecked", 1)
    assert b"is intact" not in render(found)


def test_the_page_comes_out_whatever_an_altered_entry_holds(log, monkeypatch):
    monkeypatch.setattr(page_module, "_templates", cache(page_module._templates))
    record(log)
    record(log)
    document = entries(log)[1].document()
    step = next(step for step in document["steps"] if "hits" in step)
    holders = document, document["policy"], step, step["hits"][0], step["drops"][0]
    with closing(sqlite3.connect(log, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        for holder, key, right in [(h, *pair) for h in holders for pair in h.items()]:
            for wrong in -(10**30), 10**15, [{}], "\ud83d":
                holder[key] = wrong
                database.execute(
                    "UPDATE entries SET body = ? WHERE seq = 2", [json.dumps(document)]
                )
                assert b"The log was altered" in render(found_in(log)), (key, wrong)
            holder[key] = right


def test_what_changed():
    gate = {"use": "allowlist", "allowed": ["a", "b"]}
    old = {"tokenizer": "x", "stages": [gate, {"use": "rank"}, {"use": "dedupe", "key": "url"}]}
    new = {"stages": [{"use": "rank"}, gate | {"allowed": ["b", "c"]}, {"use": "pin", "n": 1}]}
    assert what_changed(old, new) == [
        'tokenizer went from "x" to not set',
        'dedupe was removed; it had key = "url"',
        "pin was added, with n = 1",
        "the order is now rank, allowlist, pin",
        'allowlist: allowed now has "c" and no longer has "a"',
    ]
