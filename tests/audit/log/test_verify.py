import pytest

from sieveline import AuditError, bind
from sieveline.audit.log import local
from sieveline.audit.log.chain import Checkpoint, sha256
from sieveline.audit.log.encoding import NewEntry
from sieveline.audit.log.keys import Key, writing_key
from sieveline.audit.log.prune import prune
from sieveline.audit.log.signing import signed
from sieveline.audit.log.verify import verify
from tests.support.audit_logs import DAY, entries, faults, reading, tamper, verdict, write_days

COLUMNS = "time_ns, run_id, tool, tenant, policy, prev, hash, body, agent, trace_id, "
COLUMNS += "shadow_of, hits, tool_error, key, signature"
SWAP = (
    "UPDATE entries SET seq = -1 WHERE seq = 2; UPDATE entries SET seq = 2 WHERE seq = 3;"
    "UPDATE entries SET seq = 3 WHERE seq = -1"
)
HIDE_FROM_INDEX = (
    "DROP INDEX by_user; CREATE INDEX by_user ON personal (user) WHERE user IS NULL;"
    "PRAGMA writable_schema = ON;"
    "UPDATE sqlite_master SET sql = replace(sql, 'IS NULL', 'IS NOT NULL') WHERE name = 'by_user'"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.db"


def copy_as(seq):
    return (
        f"INSERT INTO entries (seq, {COLUMNS}) SELECT {seq}, {COLUMNS} FROM entries WHERE seq = 1"
    )


def sign_again(path, key, first=1):
    """What someone with a key of their own can do after an edit: make the chain consistent."""
    found = entries(path)
    last = Checkpoint(found[0].log, first - 1, found[first - 1].prev)
    for entry in found[first - 1 :]:
        new = signed(last, key, NewEntry(None, entry.body, sha256(entry.body)))
        values = f"'{new.prev}', '{new.hash}', '{new.key}', '{new.signature}'"
        tamper(
            path,
            f"UPDATE entries SET (prev, hash, key, signature) = ({values}) WHERE seq = {new.seq}",
        )
        last = Checkpoint.parse(new.checkpoint)


@pytest.mark.parametrize("key", ["", "key"])
@pytest.mark.parametrize(
    ("script", "first_bad"),
    [
        ("UPDATE entries SET body = replace(body, 'low', 'owl') WHERE seq = 3", 3),
        ("UPDATE entries SET body = body || ' ' WHERE seq = 5", 5),
        ("UPDATE entries SET body = x'ff' WHERE seq = 2", 2),
        *[(f"UPDATE entries SET {c} = 7 WHERE seq = 3", 3) for c in COLUMNS.split(", ")],
        ("UPDATE entries SET run_id = NULL WHERE seq = 3", 3),
        ("UPDATE entries SET tool = CAST(tool AS BLOB) WHERE seq = 3", 3),
        ("UPDATE entries SET tool = CAST(x'ff' AS TEXT) WHERE seq = 3", 3),
        ("DELETE FROM entries WHERE seq = 1", 1),
        ("DELETE FROM entries WHERE seq = 3", 3),
        ("DELETE FROM entries WHERE seq = 3; UPDATE entries SET seq = seq - 1 WHERE seq > 3", 3),
        (copy_as(6), 6),
        (copy_as(0), 0),
        (copy_as(-4), -4),
        (SWAP, 2),
        ("UPDATE log SET id = CASE WHEN id < '8' THEN 'f' ELSE '0' END || substr(id, 2)", ...),
        ("UPDATE policies SET body = replace(body, '101', '999')", 3),
        ("DELETE FROM policies WHERE body LIKE '%101%'", 3),
        ("UPDATE policies SET body = (SELECT body FROM policies WHERE rowid = 1)", 3),
        ("INSERT INTO policies VALUES ('abc', '{}')", ...),
        ("UPDATE captures SET body = replace(body, 'two', 'six') WHERE seq = 4", 4),
        ("DELETE FROM captures WHERE seq = 4", 4),
        ("INSERT INTO captures VALUES (9, '{}')", ...),
        ("UPDATE personal SET body = replace(body, 'ann', 'bob') WHERE seq = 3", 3),
        ("UPDATE personal SET user = 'bob' WHERE seq = 3", 3),
        ("UPDATE personal SET session = 'other' WHERE seq = 3", 3),
        ("DELETE FROM personal WHERE seq = 3", 3),
        ("INSERT INTO personal VALUES (9, 'bob', NULL, '{}')", ...),
        ("UPDATE entries SET key = NULL, signature = NULL WHERE seq = 3", 3),
        ("DROP INDEX by_user", ...),
        (HIDE_FROM_INDEX, ...),
        ("CREATE INDEX shortcut ON entries (tool)", ...),
        ("ALTER TABLE entries RENAME TO real; CREATE VIEW entries AS SELECT * FROM real", ...),
        ("DROP TABLE policies", 1),
        ("DROP TABLE entries", ...),
    ],
)
def test_tampering_is_found(path, monkeypatch, key, script, first_bad):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", key)
    with bind(user="ann"):
        write_days(path, range(5), capture=True)
    assert faults(path) == []
    tamper(path, script)
    found = verdict(path)
    assert found.status == "altered"
    assert first_bad is ... or found.logs[0].faults[0].seq == first_bad


def test_a_removed_tail_is_found_against_a_checkpoint(path):
    checkpoints = write_days(path, range(6))
    tamper(path, "DELETE FROM entries WHERE seq = 6")
    assert verdict(path, *checkpoints[:5]).logs[0].confirmed == 5
    assert "entry 6 is missing from the end" in faults(path, checkpoints[5])[0]
    write_days(path, [7, 8])
    assert "entry 6 does not match its checkpoint" in faults(path, checkpoints[5])[0]


def test_a_removed_tail_is_found_by_a_cursor_that_passed_it(path):
    write_days(path, range(2))
    with reading(path) as store:
        store.set_cursor("export", 2)
    tamper(path, "DELETE FROM entries WHERE seq = 2")
    assert "cursor export has passed entry 2" in faults(path)[0]


def test_a_chain_that_its_own_writer_rewrote_is_found_only_by_a_checkpoint(path):
    checkpoints = write_days(path, range(3))
    tamper(path, "UPDATE entries SET body = replace(body, 'low', 'owl') WHERE seq = 2")
    sign_again(path, writing_key())
    assert faults(path, checkpoints[0]) == []
    assert "rewritten" in faults(path, checkpoints[2])[0]


@pytest.mark.parametrize(("first", "status"), [(1, "unchecked"), (2, "altered"), (3, "altered")])
def test_another_key_cannot_forge(path, first, status):
    write_days(path, range(3))
    tamper(path, "UPDATE entries SET body = replace(body, 'low', 'owl') WHERE seq = 3")
    sign_again(path, Key(b"forger"), first)
    with reading(path) as store:
        assert verify(store, public_keys=frozenset([writing_key().public])).status == status
        assert verify(store).status == "unchecked"


def test_a_log_with_every_row_deleted_is_empty(path):
    write_days(path, range(3))
    tamper(path, "DELETE FROM entries; DELETE FROM policies")
    assert (verdict(path).status, verdict(path).intact) == ("empty", False)


def test_a_truncated_file_does_not_verify(path):
    write_days(path, range(30))
    with path.open("r+b") as file:
        file.seek(-8192 * 2, 2)
        file.write(bytes(8192 * 2))
    assert faults(path)


def test_a_prune_during_the_check_is_no_alarm(path, monkeypatch):
    monkeypatch.setattr(local, "_BYTES_AT_A_TIME", 1)
    write_days(path, range(6))

    class Overtaken(local.LocalStore):
        def fault_in(self, entry, document):
            if entry.seq == 1:
                with reading(path) as other:
                    prune(other, 4 * DAY)
            return super().fault_in(entry, document)

    found = verify(Overtaken(path))
    assert (found.intact, found.logs[0].first_seq) == (True, 5)


@pytest.mark.parametrize("text", ["", "abc", "0" * 64, f"{'a' * 24}:1:{'b' * 63}"])
def test_a_malformed_checkpoint_is_refused(text):
    with pytest.raises(AuditError, match="not a checkpoint"):
        Checkpoint.parse(text)
