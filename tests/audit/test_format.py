"""Logs of each format must open in every later version. Never write these files again."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from sieveline.audit.locations import open_store
from sieveline.audit.log.acts import Author
from sieveline.audit.log.chain import Checkpoint, sha256
from sieveline.audit.log.encoding import NewEntry
from sieveline.audit.log.keys import Key, as_pem, read_public_keys, writing_key
from sieveline.audit.log.query import Query
from sieveline.audit.log.rotate import rotate
from sieveline.audit.log.signing import signed
from sieveline.audit.log.verify import verify
from sieveline.audit.queries import answers, texts
from sieveline.audit.replay import replay
from tests.support.audit_logs import (
    DATA,
    FORMAT_1_HEADS,
    entries,
    faults,
    reading,
    tamper,
    verdict,
    write_days,
)
from tests.support.people import BOB

HEADS = FORMAT_1_HEADS
FORMAT_2_HEAD = (
    "b09eb2d070da76fc97ed1eb3:10:6d5c1a4489e1993c9565a6429fc30b85fb946c070b2c6d32d9bf61efdd0901a8"
)
PUBLIC_KEY = DATA / "format-2.pub"


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    page = (DATA.parents[2] / "docs" / "audit-format.md").read_text()
    file = tmp_path_factory.mktemp("script") / "check_log.py"
    file.write_text(re.search(r'title="check_log.py"\n(.*?)```', page, re.DOTALL)[1])

    def check(keys, log):
        """What it printed. It can import nothing of ours."""
        done = subprocess.run(
            [sys.executable, "-I", file, keys, log], capture_output=True, text=True
        )
        assert (done.returncode == 0) == (done.stderr == "")
        return done.stdout.strip() or f"FAILED: {done.stderr}"

    return check


@pytest.fixture
def format_2(tmp_path, new_machine):
    """It was rotated, pruned and erased from, and this machine has none of its secrets."""
    for name in ("format-2.db", "format-2.evidence"):
        shutil.copy(DATA / name, tmp_path)
    return tmp_path / "format-2.db"


def status(path):
    with closing(open_store(path)) as store:
        return verify(store, public_keys=read_public_keys([PUBLIC_KEY])).status


@pytest.fixture(params=HEADS)
def path(request, tmp_path, monkeypatch):
    if "keyed" in request.param:
        monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "fixture")
    return Path(shutil.copy(DATA / request.param, tmp_path))


def test_it_verifies_and_takes_new_entries(path):
    assert faults(path, HEADS[path.name]) == []
    assert faults(path, HEADS[path.name], *write_days(path, [1])) == []


def test_it_answers_and_replays(path):
    def why(record_id):
        return [(a["fate"], a["reason"], a["changes"]) for a in answers.why(store, record_id)]

    with reading(path) as store:
        assert [reason for _, reason, _ in why("copy")] == ["duplicate", "duplicate", "rebuilt"]
        assert why(str(2**70)) == [("dropped", "quarantined", [])]
        assert why("https://example.com/?token=abc") == [("delivered", None, ["clipped"])]
        assert replay(store, entries(path)[0]).outcome == "same"


def test_the_documented_script_agrees(path, script, tmp_path):
    assert script(os.devnull, path) == HEADS[path.name]
    (tmp_path / "key.pub").write_text(as_pem(writing_key().public))
    assert "not signed" in script(tmp_path / "key.pub", path)
    [head] = write_days(path, [1])
    assert script(tmp_path / "key.pub", path) == head
    tamper(path, "UPDATE entries SET body = replace(body, 'low', 'owl') WHERE seq = 3")
    assert "entry 3" in script(tmp_path / "key.pub", path)
    assert "entry 3" in faults(path)[0]


def test_a_keyed_log_of_format_1_is_unchecked_without_its_key(tmp_path, monkeypatch):
    path = shutil.copy(DATA / "format-1-keyed.db", tmp_path)
    for key in ("", "wrong"):
        monkeypatch.setenv("SIEVELINE_AUDIT_KEY", key)
        assert verdict(path).status == "unchecked"
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "fixture")
    with reading(path) as store:
        rotate(store, Author(), tmp_path / "next.key")
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", (tmp_path / "next.key").read_text().strip())
    assert verdict(path, HEADS["format-1-keyed.db"]).intact


def test_format_2_is_checked_from_its_first_public_key_alone(format_2, script):
    assert (script(PUBLIC_KEY, format_2), status(format_2)) == (FORMAT_2_HEAD, "intact")
    evidence = format_2.with_suffix(".evidence")
    assert "FAILED" not in script(PUBLIC_KEY, evidence) and status(evidence) == "intact"


def test_format_2_answers_with_its_secret_and_takes_new_entries(format_2, monkeypatch):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "second fixture")
    with reading(format_2) as store:
        [found] = answers.why(store, "https://example.com/?token=abc")
        assert (found["user"], found["fate"], found["altered"]) == (BOB, "delivered", False)
        [sent] = texts.match(store, b'[{"id":"https://example.com/?token=abc"}]', Query())
        assert sent["run_id"] == found["run_id"]
        places = texts.spread(
            store, texts.digests_of_file(store, b"A page that all can read"), Query()
        )
        assert [place["user"] for place in places] == [None, BOB, BOB]
    assert faults(format_2, FORMAT_2_HEAD, *write_days(format_2, [1])) == []


def add_with_another_key(path):
    write_days(path, [1])


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE entries SET body = replace(body, 'bad-', 'good-') WHERE seq = 3",
        "UPDATE personal SET body = replace(body, 'bob', 'eve')",
        "DELETE FROM personal WHERE seq = 3",
        "DELETE FROM entries WHERE seq = 3",
        "DELETE FROM entries WHERE seq = 2",
        "UPDATE entries SET seq = -seq WHERE seq IN (3, 4);"
        "UPDATE entries SET seq = 7 + seq WHERE seq < 0",
        add_with_another_key,
    ],
)
def test_a_changed_log_fails_both_checks(format_2, script, change):
    change(format_2) if callable(change) else tamper(format_2, change)
    assert script(PUBLIC_KEY, format_2).startswith("FAILED: entry")
    assert status(format_2) == "altered"


def with_a_forged_entry(lines):
    line, key = json.loads(lines[-2]), Key(b"forger")
    before = Checkpoint(line["log"], line["seq"] - 1, line["prev"])
    forged = signed(before, key, NewEntry(None, b"", sha256(line["body"].encode())))
    line |= {"key": forged.key, "hash": forged.hash, "signature": forged.signature}
    return signed_again([*lines[:-2], json.dumps(line), lines[-1]], Key(b"second fixture"))


def signed_again(lines, key):
    digest = sha256("".join(line + "\n" for line in lines[:-1]).encode())
    signature = key.sign(f"sieveline-evidence-2 {digest}".encode())
    return [*lines[:-1], json.dumps({"signed_by": key.public, "signature": signature})]


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [line.replace("bad-", "good-") for line in lines],
        lambda lines: [*lines[:-2], lines[-1]],
        lambda lines: lines[:-1],
        lambda lines: [*lines[:-3], lines[-2], lines[-3], lines[-1]],
        lambda lines: signed_again([*lines[:-2], lines[-1]], Key(b"forger")),
        lambda lines: signed_again([*lines[:-2], lines[-1]], Key(b"fixture")),  # it was retired
        with_a_forged_entry,
    ],
)
def test_a_changed_export_fails_both_checks(format_2, script, change):
    evidence = format_2.with_suffix(".evidence")
    evidence.write_text("\n".join(change(evidence.read_text().splitlines())))
    said = script(PUBLIC_KEY, evidence)
    assert said.startswith("FAILED") and "Traceback" not in said
    assert status(evidence) == "altered"
