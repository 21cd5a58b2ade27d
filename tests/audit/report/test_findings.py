import json
import sqlite3
from contextlib import closing, suppress
from functools import cache

import pytest

import sieveline as sl
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.store import Query
from sieveline.audit.report import page
from sieveline.audit.report.charts import chart
from sieveline.audit.report.differences import differences
from sieveline.audit.report.findings import gather
from sieveline.audit.report.page import render
from sieveline.audit.report.totals import MOST_BARS, Sums, Timeline
from tests.support.audit_logs import DAY, entries, reading, tamper, write_days
from tests.support.exports import Several, record


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.db"


def found_in(log, **options):
    with reading(log) as store:
        return gather(store, Query(), **{"detail": 2000, **options})


def test_only_enforced_runs_that_succeed_save_tokens(log):
    record(log)
    run = entries(log)[0].document()
    record(log, mode="observe")
    with suppress(sl.InputError):
        record(log, "abc", score="high")
    sums = found_in(log).totals.all
    assert sums.tokens_saved == run["tokens_before"] - run["tokens_after"] != 0
    assert (sums.runs, sums.observed, sums.failed, sums.hits) == (3, 1, 1, 3)
    assert (sums.records, sums.withheld) == (7, 1 + 0 + 3)


def test_an_old_hit_is_embedded_beside_the_latest_runs(log):
    record(log)
    write_days(log, range(9))
    found = found_in(log, detail=4)
    assert [entry.seq for entry in found.embedded] == [10, 9, 8, 1]
    assert found.totals.all.runs == 10


def test_a_run_too_large_to_embed_does_not_push_out_the_others(log):
    record(log)
    record(log, [f"{n:1000}" for n in range(2100)])
    found = found_in(log, detail=4)
    assert ([entry.seq for entry in found.embedded], found.totals.all.runs) == ([1], 2)


def test_a_change_is_seen_across_logs(tmp_path):
    paths = tmp_path / "old.db", tmp_path / "new.db"
    record(paths[0], mode="observe")
    record(paths[1])
    with closing(Several(*paths)) as store:
        found = gather(store, Query(), 10)
    [switch] = found.totals.switches.values()
    assert (switch.old[1], switch.new[1]) == (False, True)
    assert b"All 2 chains are intact" in render(found)


def test_a_run_that_came_after_the_check_is_left_out(log):
    record(log)
    with reading(log) as store:
        store.faults = lambda: record(log) or []  # the last thing that `verify` calls
        assert gather(store, Query(), 10).totals.all.runs == 1
    assert len(entries(log)) == 2


def test_status(log, monkeypatch):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "key")
    checkpoints = [Checkpoint.parse(write_days(log, [1, 2])[-1])]
    assert found_in(log, checkpoints=checkpoints).status == "intact"
    tamper(log, "DELETE FROM entries WHERE seq = 2")
    assert found_in(log, checkpoints=checkpoints).status == "broken"
    monkeypatch.delenv("SIEVELINE_AUDIT_KEY")
    found = found_in(log)
    assert (found.status, found.totals.all.runs) == ("unverified", 1)
    assert b"is intact" not in render(found)


def test_the_page_comes_out_whatever_an_altered_entry_holds(log, monkeypatch):
    monkeypatch.setattr(page, "_templates", cache(page._templates))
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
                assert b"The chain is broken" in render(found_in(log)), (key, wrong)
            holder[key] = right


def test_a_timeline_widens_and_loses_nothing():
    timeline = Timeline()
    for day in range(0, 4000, 7):
        timeline.add(day * DAY, Sums(tokens_saved=day - 1000))
    drawn = chart(timeline, lambda sums: sums.tokens_saved)
    assert len(drawn.bars) <= MOST_BARS
    assert sum(bar.value for bar in drawn.bars) == sum(day - 1000 for day in range(0, 4000, 7))
    assert all((bar.y < drawn.zero) == (bar.value > 0) for bar in drawn.bars)


def test_differences():
    gate = {"use": "allowlist", "allowed": ["a", "b"]}
    old = {"tokenizer": "x", "stages": [gate, {"use": "rank"}, {"use": "quarantine"}]}
    new = {"tokenizer": "y", "stages": [{"use": "rank"}, gate | {"allowed": ["b", "c"]}]}
    assert differences(old, new) == [
        'tokenizer went from "x" to "y"',
        "quarantine was removed",
        "the order is now rank, allowlist",
        'allowlist: allowed now has "c" and no longer has "a"',
    ]
