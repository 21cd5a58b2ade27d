"""Signatures as users meet them: `key`, `verify --public-key`, `rotate` and exports of evidence."""

import json
import stat

import pytest

import sieveline as sl
from sieveline.audit.audit_log import AuditLog
from sieveline.engine.secret import secret_file
from tests.support.audit_logs import entries, recording, traced, write_days
from tests.support.people import ANN, BOB, write_people

LINK = "https://example.com/?token=abc"

pytestmark = pytest.mark.usefixtures("new_machine")


@pytest.fixture
def public_key(audit, tmp_path_factory):
    def save():
        file = tmp_path_factory.mktemp("public") / "key.pub"
        file.write_text("\ufeff" + audit("key"), newline="\r\n")
        return file

    return save


def write_link(path):
    with recording(path):
        sl.dedupe([{"id": LINK}])


def test_with_no_set_up_a_log_is_signed_with_a_private_key_kept_elsewhere(audit, path):
    write_days(path, [1])
    assert entries(path)[0].key == audit("key", "--json")["key"]
    assert path.parent not in secret_file().parents
    assert stat.S_IMODE(secret_file().stat().st_mode) == 0o600
    assert "the signed chain is intact" in audit("verify")


def test_the_kept_secret_can_be_moved_to_the_variable(audit, path, new_machine, monkeypatch):
    write_link(path)
    secret = secret_file().read_text().strip()
    new_machine()
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", secret)
    assert audit("verify", "--json")["intact"] and len(audit("why", LINK, "--json")) == 1


def test_an_outsider_needs_the_public_key_alone(audit, path, public_key, new_machine):
    checkpoints = write_days(path, [1, 2], capture=True)
    key = public_key()
    new_machine()
    assert audit("verify", "--public-key", key, "--json")["status"] == "intact"
    assert audit("verify", "--checkpoint", checkpoints[0], "--json")["status"] == "intact"
    assert not secret_file().exists()
    for options in ([], ["--public-key", public_key()]):
        said = audit("verify", *options, status=2)
        assert "Could not check" in said and "FAILED" not in said and "intact" not in said


@pytest.mark.parametrize(
    "text", ["", "a secret", "-----BEGIN PUBLIC KEY-----\nAA\n-----END PUBLIC KEY-----"]
)
def test_a_file_that_is_no_public_key_is_refused(audit, path, tmp_path, text):
    write_days(path, [1])
    (tmp_path / "key").write_text(text)
    assert "not an Ed25519 public" in audit("verify", "--public-key", tmp_path / "key", status=2)


def test_a_log_with_no_entries_is_empty(audit, path):
    AuditLog(path).close()
    said = audit("verify", status=2)
    assert "is empty" in said and "intact" not in said


def test_a_writer_that_lost_its_key_carries_on(audit, path, public_key, new_machine):
    write_link(path)
    old = public_key()
    new_machine()
    write_days(path, [1])
    assert "the key changed at entry 2, with no handover" in audit("verify")
    assert "entry 2 is signed with" in audit("verify", "--public-key", old, status=1)
    assert "Could not check" in audit("verify", "--public-key", public_key(), status=2)
    audit("verify", "--public-key", old, "--public-key", public_key())
    assert "SIEVELINE_AUDIT_KEY is not set" in audit("why", LINK, status=2)


def test_a_home_that_cannot_be_written_is_a_warning(audit, path, tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "file"))
    write_days(path, [1])
    assert "sieveline.audit_key_not_kept" in capsys.readouterr().err
    assert entries(path)[0].has_own_signature
    assert "set SIEVELINE_AUDIT_KEY" in audit("key", status=2)


def test_live_writers_and_other_logs_follow_a_rotation(audit, path, public_key, tmp_path):
    other = tmp_path / "other.db"
    write_link(other)
    write_link(path)
    old = public_key()
    with AuditLog(path) as log:
        rotated = audit("rotate", "--reason", "yearly", "--json")
        log.append(*traced())
    write_days(other, [1])
    assert audit("key", "--json")["key"] == rotated["new"] != rotated["old"]
    for log in (path, other):
        assert [e.key for e in entries(log)] == [rotated["old"]] * 2 + [rotated["new"]] * 2
        for key in (old, public_key()):
            assert "handed over at entry 3" in audit("verify", "--audit", log, "--public-key", key)
        assert len(audit("why", LINK, "--json", "--audit", log)) == 1


def test_rotating_the_variable(audit, path, tmp_path, monkeypatch):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "the old secret")
    write_link(path)
    assert "--new-secret" in audit("rotate", status=2)
    with AuditLog(path) as log:
        audit("rotate", "--new-secret", tmp_path / "next.key")
        for use in (lambda: log.append(*traced()), lambda: AuditLog(path)):
            with pytest.raises(sl.AuditError, match="was retired at entry 2"):
                use()
    assert b"the old secret" not in path.read_bytes()
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", (tmp_path / "next.key").read_text().strip())
    write_days(path, [1])
    assert audit("verify", "--json")["intact"] and len(audit("why", LINK, "--json")) == 1


def test_a_retired_key_can_sign_no_more(audit, path, tmp_path, public_key, monkeypatch):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "leaked")
    write_days(path, [1])
    audit("rotate", "--new-secret", tmp_path / "next.key")
    monkeypatch.setattr("sieveline.audit.log.signing.Signer.check", lambda *_: None)
    write_days(path, [2])
    assert "was retired at entry 2" in audit("verify", "--public-key", public_key(), status=1)


def test_evidence_shows_one_users_runs_and_answers_with_no_secret(
    audit, path, tmp_path, public_key, new_machine
):
    sent = write_people(path, [ANN, BOB], capture=True)
    key = public_key()
    audit("rotate")
    write_people(path, [BOB, ANN])
    evidence = tmp_path / "ann.evidence"
    audit("export", "--user", ANN, "-o", evidence)
    text = evidence.read_text()
    assert "bob" not in text and "private notes" not in text
    for run in audit("list", "--user", BOB, "--json"):
        assert run["run_id"] not in text
    evidence.write_text("\ufeff" + text + "\n", newline="\r\n")
    new_machine()
    assert "2 runs" in audit("verify", "--audit", evidence, "--public-key", key)
    assert "Could not check" in audit("verify", "--audit", evidence, status=2)
    assert [run["user"] for run in audit("list", "--audit", evidence, "--json")] == [ANN, ANN]
    for user, status, runs in [(ANN, 0, 2), (BOB, 1, 0)]:
        (tmp_path / "sent").write_text(sent[user])
        found = audit("match", tmp_path / "sent", "--audit", evidence, "--json", status=status)
        assert len(found) == runs


@pytest.mark.parametrize("line", ["[]", "7", "{", '{"log":1}', '{"signed_by":[]}'])
def test_a_damaged_export_fails_with_no_traceback(audit, path, tmp_path, public_key, line):
    write_people(path)
    evidence = tmp_path / "all.evidence"
    lines = audit("export", "--format", "evidence").splitlines()
    assert json.loads(lines[0])["filters"] == {}
    evidence.write_text("\n".join([*lines[:2], line, *lines[2:]]))
    assert "FAILED" in audit("verify", "--audit", evidence, "--public-key", public_key(), status=1)
