import pytest

from sieveline import AuditError
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.log import prune as retention
from sieveline.audit.log.acts import PRUNE, Author, encode_act
from sieveline.audit.log.chain import Checkpoint
from tests.support.audit_logs import DAY, entries, faults, reading, tamper, verdict, write_days


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.db"


def prune(path, day, **options):
    with reading(path) as store:
        return retention.prune(store, day * DAY, **options)


@pytest.mark.parametrize("key", ["", "key"])
def test_the_rest_verifies_and_the_prune_is_recorded(path, monkeypatch, key):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", key)
    checkpoints = write_days(path, range(1, 7))
    pruned = prune(path, 4)
    assert pruned.removed == 3
    assert [(e.seq, e.document()["kind"]) for e in entries(path)][2:] == [(6, "run"), (7, "prune")]
    found = verdict(path, *checkpoints[2:], pruned.checkpoint)
    assert (found.intact, found.logs[0].pruned.last_seq) == (True, 3)
    assert "cannot be confirmed, because that was pruned" in faults(path, checkpoints[1])[0]
    tamper(path, "DELETE FROM entries WHERE seq = 4")
    assert "no prune accounts" in faults(path)[0]


def test_everything_can_go_in_several_transactions_and_the_log_goes_on(path, monkeypatch):
    monkeypatch.setattr(retention, "MOST_ENTRIES", 2)
    write_days(path, range(5))
    assert prune(path, 100_000).removed == 5
    assert prune(path, 100_000).removed == 3
    assert faults(path, *write_days(path, [9])) == []


def test_what_was_pruned_is_gone_from_the_disk(path):
    with AuditLog(path):  # a live writer keeps the journal in place
        write_days(path, [*range(100, 140), 200], capture=True)
        assert prune(path, 200).is_erased
        left = b"".join(file.read_bytes() for file in path.parent.iterdir())
    assert b"only-on-200" in left
    assert b"secret-of-200" in left
    for gone in (b"only-on-1", b"secret-of-1", b'"max_tokens":100'):
        assert gone not in left


def test_a_clock_that_stepped_back_costs_no_newer_entry(path):
    write_days(path, [1, 9, 2, 9])
    assert prune(path, 5)[:3] == (1, 1, None)
    assert faults(path) == []


def test_what_has_yet_to_be_shipped_stays(path):
    write_days(path, range(5))
    with reading(path) as store:
        store.set_cursor("export:slow", 0)
        store.set_cursor("ship:a", 4)
        store.set_cursor("ship:b", 2)
    assert prune(path, 9)[:3] == (2, 3, "ship:b")


def test_a_dry_run_or_nothing_to_remove_changes_nothing(path):
    write_days(path, [5, 6])
    assert prune(path, 6, dry_run=True).removed == 1
    assert prune(path, 5).removed == 0
    assert [entry.seq for entry in entries(path)] == [1, 2]


def test_pruning_does_not_hide_tampering(path):
    write_days(path, range(4))
    tamper(path, "DELETE FROM entries WHERE seq = 2")
    with pytest.raises(AuditError, match="does not verify: entry 2 is missing"):
        prune(path, 9)
    assert len(entries(path)) == 3


def test_a_prune_record_forged_without_the_key_fails(path, monkeypatch):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "key")
    first = Checkpoint.parse(write_days(path, range(2))[0])
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "another")
    with reading(path) as store:
        facts = {"before": "1970-01-02", "last_seq": 1, "last_hash": first.hash}
        store.record(first.log, encode_act(PRUNE, Author(), **facts))
    tamper(path, "DELETE FROM entries WHERE seq = 1")
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "key")
    assert verdict(path).status == "altered"
    assert "entry 3 is signed with the key" in faults(path)[0]


def test_captures_can_go_sooner_than_entries(path):
    checkpoints = write_days(path, [1, 9, 2, 9], capture=True)
    with reading(path) as store:
        assert retention.prune_captures(store, 5 * DAY, dry_run=True).removed == 2
        assert retention.prune_captures(store, 5 * DAY, Author("kim", "rule 4")).removed == 2
    left = b"".join(file.read_bytes() for file in path.parent.iterdir())
    assert [b"secret-of-%d" % day in left for day in (1, 2, 9)] == [False, False, True]
    assert faults(path, *checkpoints) == []
    record = entries(path)[-1].document()
    assert (record["kind"], record["by"], record["reason"]) == ("prune_captures", "kim", "rule 4")
    tamper(path, "DELETE FROM captures WHERE seq = 2")
    assert faults(path) == ["entry 2: its captured input was changed or removed"]
