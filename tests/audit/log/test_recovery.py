"""A log that is moved, deleted or overwritten loses no acknowledged entry, or raises an alert."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from benchmarks import audit_upheaval
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.log import database
from tests.support.audit_logs import entries, faults, traced, write_days

KILLED = """
import os, signal, sys
import sieveline as sl

sl.instrument(audit=sys.argv[1], log_level="error")
for number in range(int(sys.argv[2])):
    sl.dedupe([{"id": number}])
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs" / "a.db"


@pytest.fixture(scope="module")
def killed_logs(tmp_path_factory):
    """By the number of calls: few enough to be in the journal alone, and more."""
    logs = {calls: tmp_path_factory.mktemp("killed") / "a.db" for calls in (20, 100)}
    for calls, log in logs.items():
        subprocess.run([sys.executable, "-c", KILLED, log, str(calls)])
    return logs


@pytest.fixture(params=[20, 100])
def calls(request, killed_logs, path):
    """Leaves at `path` what a writer that was killed after that many calls left."""
    shutil.copytree(killed_logs[request.param].parent, path.parent)
    return request.param


@pytest.fixture
def alerts(capsys):
    """Returns the text of each alert so far."""
    said = []

    def so_far():
        said.extend(map(json.loads, capsys.readouterr().err.splitlines()))
        return [line["loss"] for line in said if line["event"] == "sieveline.audit_log_replaced"]

    return so_far


def append(log, times):
    recorded = traced()
    return [log.append(*recorded) for _ in range(times)]


def back_up(path, backup, how):
    with closing(sqlite3.connect(path)) as source:
        if how == "vacuum":
            source.execute("VACUUM INTO ?", (str(backup),))
        else:
            with closing(sqlite3.connect(backup)) as target:
                source.backup(target)


def test_a_copy_of_a_killed_writers_folder_carries_on(path, alerts, calls):
    write_days(path, [1])
    assert (len(entries(path)), faults(path), alerts()) == (calls + 1, [], [])


@pytest.mark.parametrize("name", ["old.db", "archive/a.db"])
def test_a_log_moved_after_a_kill_gets_its_journal_back(path, alerts, calls, name):
    moved = path.parent / name
    moved.parent.mkdir(exist_ok=True)
    path.rename(moved)
    write_days(path, [1])
    assert (len(entries(moved)), faults(moved), alerts()) == (calls, [], [])
    assert (len(entries(path)), faults(path)) == (1, [])


def test_the_journal_of_a_log_moved_far_is_kept_and_the_alert_says_how_to_use_it(
    path, alerts, calls
):
    moved = path.rename(path.parents[1] / "far.db")
    write_days(path, [1])
    [kept], [alert] = path.parent.glob("*-kept-*"), alerts()
    assert kept.name in alert and f":{calls}:" in alert
    kept.rename(f"{moved}-wal")
    assert (len(entries(moved)), faults(moved)) == (calls, [])


def test_a_journal_deleted_after_a_kill_is_an_alert(path, alerts, calls):
    os.remove(f"{path}-wal")
    write_days(path, [1])
    assert [f":{calls}:" in alert for alert in alerts()] == [True]


@pytest.mark.parametrize("how", ["backup", "vacuum"])
@pytest.mark.parametrize("restore", [shutil.copyfile, os.replace])
@pytest.mark.parametrize("since", [3, 70, 150])
def test_a_restore_under_live_writers(path, alerts, tmp_path, how, restore, since):
    with AuditLog(path) as first, AuditLog(path) as second:
        backed_up = append(first, 70)
        back_up(path, tmp_path / "backup.db", how)
        overwritten = append(second, since)
        restore(tmp_path / "backup.db", path)
        later = append(first, 2) + append(second, 2)
    assert faults(path, *backed_up, *later) == []
    is_lost = overwritten[-1] not in [entry.checkpoint for entry in entries(path)]
    assert [overwritten[-1] in alert for alert in alerts()] == [True] * is_lost


def test_a_restore_is_not_spoiled_by_a_writer_that_only_closes(path, alerts, tmp_path):
    with AuditLog(path) as log:
        backed_up = append(log, 5)
        back_up(path, tmp_path / "backup.db", "backup")
        append(log, 150)
        shutil.copyfile(tmp_path / "backup.db", path)
    assert (len(entries(path)), faults(path, *backed_up), len(alerts())) == (5, [], 1)


def test_a_restore_while_nothing_runs_is_an_alert(path, alerts, tmp_path):
    write_days(path, [1])
    shutil.copyfile(path, tmp_path / "backup.db")
    [lost] = write_days(path, [2])
    shutil.copyfile(tmp_path / "backup.db", path)
    write_days(path, [3])
    assert [lost in alert for alert in alerts()] == [True]


@pytest.mark.parametrize("before", [5, 100])
def test_copy_and_truncate_loses_nothing(path, alerts, before):
    copy = path.with_name("a.db.1")
    with AuditLog(path) as first, AuditLog(path) as second:
        old = append(first, before) + append(second, 1)
        shutil.copyfile(path, copy)
        os.truncate(path, 0)
        new = append(second, 2) + append(first, 2)
    assert [entry.checkpoint for entry in entries(copy)] == old
    assert [entry.checkpoint for entry in entries(path)] == new
    assert faults(copy) == faults(path) == alerts() == []


@pytest.mark.parametrize("delete", [os.remove, lambda path: shutil.rmtree(path.parent)])
def test_a_deleted_log_is_one_alert(path, alerts, delete):
    with AuditLog(path) as log:
        [lost] = append(log, 1)
        delete(path)
        later = append(log, 2)
    assert [lost in alert for alert in alerts()] == [True]
    assert faults(path, *later) == []


def test_a_file_that_was_only_touched_is_no_alert(path, alerts):
    with AuditLog(path) as log:
        written = append(log, 70)
        os.utime(path, (1, 1))
        written += append(log, 1)
    assert (faults(path, *written), alerts()) == ([], [])


def test_a_flush_makes_the_file_whole_without_its_journal(path, tmp_path):
    with AuditLog(path) as log:
        written = append(log, 3)
        log.flush()
        subprocess.run(["cp", path, tmp_path / "copy.db"], check=True)
    assert faults(tmp_path / "copy.db", *written) == []


def test_sqlite_syncs_in_full_and_never_folds_by_itself(path):
    with closing(database.Database(path, on_loss=pytest.fail)) as opened:
        for name, value in {"synchronous": 2, "fullfsync": 1, "wal_autocheckpoint": 0}.items():
            assert opened.read(lambda c: c.execute(f"PRAGMA {name}").fetchall()) == [(value,)]  # noqa: B023


def test_writers_through_kills_a_full_disk_rotations_moves_and_restores(path, new_machine):
    outcome = audit_upheaval.trial(path, writers=4, rounds=1)
    assert outcome.acknowledged > 0 and outcome.refused > 0
    assert (outcome.lost_silently, outcome.faults) == (0, [])
