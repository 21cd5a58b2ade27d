import os
import shutil
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from benchmarks import audit_trials
from sieveline import AuditError
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.log import database
from tests.support.audit_logs import (
    PIPE,
    ROWS,
    entries,
    faults,
    reading,
    recording,
    tamper,
    traced,
    verdict,
    write_days,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder?" / "audit#1.db"


def test_the_entry_is_there_when_the_call_returns(path):
    with recording(path):
        PIPE(ROWS)
        [entry] = entries(path)
    assert entry.document()["ids"] == ["kept", "copy", "low"]


def test_a_policy_is_stored_once(path):
    write_days(path, range(4))
    with reading(path) as store:
        assert store.rows("SELECT count(*) FROM policies") == [(2,)]


@pytest.mark.parametrize("exists", [False, True])
def test_the_files_are_private(tmp_path, exists):
    path = tmp_path / "audit.db"
    if exists:
        path.touch(0o644)
    with AuditLog(path) as log:
        log.append(*traced())
        modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes == dict.fromkeys(
        [f"audit.db{end}" for end in ("", "-wal", "-shm", "-head")], 0o600
    )


def test_a_log_that_is_shared_with_a_group_stays_so(path):
    write_days(path, [1])
    path.chmod(0o660)
    write_days(path, [2])
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o660}


def test_threads_each_get_their_own_entry(path):
    run, receipt = traced()
    with AuditLog(path) as log, ThreadPoolExecutor(8) as pool:
        given = list(pool.map(lambda n: log.append(run._replace(id=str(n)), receipt), range(200)))
    stored = {entry.document()["run_id"]: entry.checkpoint for entry in entries(path)}
    assert [stored[str(n)] for n in range(200)] == given
    assert verdict(path, *given).intact


def test_processes_that_start_together_lose_nothing(path):
    assert audit_trials.start_together(path, processes=8, runs=160) == (160, 0, True)


def test_every_call_that_returned_survives_a_kill(path):
    returned, lost, intact = audit_trials.kill_at_random(path, kills=5)
    assert (returned >= 5, lost, intact) == (True, 0, True)


def test_a_full_disk_is_an_error_and_leaves_the_log_intact(path):
    returned, lost, intact = audit_trials.fill_the_disk(path, limit=300_000)
    assert (returned > 0, lost, intact) == (True, 0, True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_goes_on_writing_after_its_parent_has_closed(path):
    run, receipt = traced()
    log = AuditLog(path)
    log.append(run, receipt)
    (from_child, to_parent), (from_parent, to_child) = os.pipe(), os.pipe()
    if (child := os.fork()) == 0:
        try:
            log.append(run, receipt)
            os.write(to_parent, b".")
            os.read(from_parent, 1)
            log.append(run, receipt)
        finally:
            os._exit(0)
    os.close(to_parent)
    os.read(from_child, 1)
    log.append(run, receipt)
    log.close()
    os.write(to_child, b".")
    os.waitpid(child, 0)
    assert (len(entries(path)), faults(path)) == (4, [])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_among_writing_threads_repeat_no_entry(path):
    run, receipt = traced()
    log, done = AuditLog(path), threading.Event()

    def keep_writing(_):
        written = 0
        while not done.wait(0.001):
            written += bool(log.append(run, receipt))
        return written

    with ThreadPoolExecutor(3) as pool:
        counts = pool.map(keep_writing, range(3))
        for _ in range(5):
            if (child := os.fork()) == 0:
                try:
                    log.append(run, receipt)
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
        done.set()
        assert sum(counts) + 5 == len(entries(path))
    assert faults(path) == []


def test_a_moved_log_keeps_its_entries_and_a_new_one_begins(path):
    run, receipt = traced()
    moved = path.with_name("old.db")
    with AuditLog(path) as first, AuditLog(path) as second:
        old = [first.append(run, receipt), second.append(run, receipt)]
        path.rename(moved)
        new = [first.append(run, receipt), second.append(run, receipt)]
    assert [entry.checkpoint for entry in entries(moved)] == old
    assert [entry.checkpoint for entry in entries(path)] == new
    assert faults(moved) == faults(path) == []


def test_a_deleted_log_begins_again(path):
    with AuditLog(path) as log:
        old = log.append(*traced())
        shutil.rmtree(path.parent)
        new = log.append(*traced())
        assert faults(path, new) == []
        assert "removed or replaced" in faults(path, old)[0]


def test_a_deleted_journal_loses_nothing(path):
    with AuditLog(path) as log:
        first = log.append(*traced())
        os.remove(f"{path}-wal")
        second = log.append(*traced())
        assert faults(path, first, second) == []


def test_a_log_that_stays_locked_is_an_error(path, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0.05)
    with AuditLog(path) as log, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(AuditError, match="locked"):
            log.append(*traced())
        other.rollback()
        assert ":1:" in log.append(*traced())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("my notes, " * 20), "not a database"),
        (lambda path: tamper(path, "CREATE TABLE mine (x)"), "another program"),
        (lambda path: (write_days(path, [1]), tamper(path, "PRAGMA user_version=3")), "upgrade"),
    ],
)
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, make, cause):
    path = tmp_path / "file"
    make(path)
    before = path.read_bytes(), path.stat().st_mode
    for use in (AuditLog, reading):
        with pytest.raises(AuditError, match=cause):
            use(path)
    assert (path.read_bytes(), path.stat().st_mode) == before


def test_an_unusable_path_fails_at_set_up(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "audit.db", "a\0b", 3):
        with pytest.raises(AuditError):
            AuditLog(path)
    with pytest.raises(AuditError, match="ship_to") as refusal:
        AuditLog("https://user:hunter2@localhost/audit", best_effort=True)
    assert "hunter2" not in str(refusal.value)


def test_best_effort_goes_on_and_recovers(path):
    path.parent.touch()
    with AuditLog(path, best_effort=True) as log, recording(log):
        assert PIPE(ROWS) == ROWS[:1]
        with pytest.raises(AuditError):
            log.append(*traced())
        path.parent.unlink()
        PIPE(ROWS)
    assert len(entries(path)) == 1


def test_an_unknown_kind_of_capture_is_refused(path):
    with pytest.raises(AuditError, match="hits"):
        AuditLog(path, capture="hit")
