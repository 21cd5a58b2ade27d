import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from sieveline import AuditError
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.locations import open_store
from sieveline.audit.log import database, local
from sieveline.audit.log.store import Query
from tests.support.audit_logs import DAY, faults, reading, tamper, traced, write_days


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_BYTES_AT_A_TIME", 2000)
    write_days(tmp_path / "audit.db", range(1, 8))
    with reading(tmp_path / "audit.db") as store:
        yield store


@pytest.mark.parametrize(
    ("query", "found"),
    [
        (Query(), [1, 2, 3, 4, 5, 6, 7]),
        (Query(since_ns=3 * DAY, until_ns=5 * DAY), [3, 4]),
        (Query(tool="search", tenant="acme", since_ns=7 * DAY), [7]),
        (Query(tool="sea"), []),
        (Query(tenant="\udcff"), []),
        (Query(run_prefix="%"), []),
        (Query(record_id="only-on-6"), [6]),
        (Query(record_id="only-on"), []),
        (Query(record_id="acme"), []),
        (Query(record_id="kept", since_ns=4 * DAY), [4, 5, 6, 7]),
    ],
)
def test_find(store, query, found):
    assert [entry.seq for entry in store.find(query)] == found
    assert [entry.seq for entry in store.find(query, newest_first=True)] == found[::-1]


def test_a_change_of_storage_type_hides_no_entry(store):
    tamper(store.path, "UPDATE entries SET body = CAST(body AS BLOB)")
    assert len(list(store.find(Query(record_id="kept")))) == 7


def test_entries_resume_from_a_cursor(store):
    [log] = store.logs()
    assert store.cursor("export") == 0
    store.set_cursor("export", 4, log)
    assert [entry.seq for entry in store.entries(log, store.cursor("export"))] == [5, 6, 7]
    assert store.head(log).seq == 7


def test_a_cursor_is_not_carried_over_to_a_new_log(store):
    [log] = store.logs()
    store.path.unlink()
    write_days(store.path, [1])
    with pytest.raises(AuditError, match="no longer log"):
        store.set_cursor("export", 7, log)
    assert store.cursors() == {}


def test_reading_creates_nothing(tmp_path):
    with pytest.raises(AuditError, match="no such file"):
        open_store(tmp_path / "typo.db")
    assert list(tmp_path.iterdir()) == []


def test_reading_leaves_what_a_crash_left_as_it_is(tmp_path):
    with AuditLog(tmp_path / "live" / "audit.db") as log:
        checkpoint = log.append(*traced())
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    files = [tmp_path / "crashed" / name for name in ("audit.db", "audit.db-wal")]
    before = [file.read_bytes() for file in files]
    assert faults(files[0], checkpoint) == []
    assert [file.read_bytes() for file in files] == before


def test_the_file_is_complete_once_its_writer_has_closed_even_under_a_reader(tmp_path):
    with AuditLog(tmp_path / "audit.db") as log, reading(log.path):
        checkpoint = log.append(*traced())
        log.close()
    assert faults(shutil.copy(log.path, tmp_path / "copy.db"), checkpoint) == []


def test_a_locked_log_is_an_error(tmp_path, monkeypatch):
    write_days(tmp_path / "audit.db", [1])
    monkeypatch.setattr(database, "READER_PATIENCE_SECONDS", 0)
    with closing(sqlite3.connect(tmp_path / "audit.db")) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        with pytest.raises(AuditError, match="cannot be read: database is locked"):
            open_store(tmp_path / "audit.db")


def test_a_read_only_copy_is_read_and_left_as_it_is(tmp_path, monkeypatch):
    checkpoints = write_days(tmp_path / "audit.db", [1, 2])
    (tmp_path / "audit.db-head").unlink()
    monkeypatch.setattr(os, "access", lambda _, mode: mode == os.R_OK)  # root may write to anything
    with reading(tmp_path / "audit.db"):
        assert os.listdir(tmp_path) == ["audit.db"]
    assert faults(tmp_path / "audit.db", *checkpoints) == []
    with pytest.raises(AuditError, match="may not write"):
        AuditLog(tmp_path / "audit.db")


def test_a_read_only_copy_of_a_live_log_includes_its_journal(tmp_path, monkeypatch):
    with AuditLog(tmp_path / "live" / "audit.db") as log:
        checkpoint = log.append(*traced())
        shutil.copytree(tmp_path / "live", tmp_path / "copy")
    monkeypatch.setattr(os, "access", lambda _, mode: mode == os.R_OK)
    assert faults(tmp_path / "copy" / "audit.db", checkpoint) == []
