"""Logs of format 1 must open in every later version. Never write these files again."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sieveline.audit.queries import answers
from sieveline.audit.replay import replay
from tests.support.audit_logs import entries, faults, reading, tamper, write_days

HERE = Path(__file__).parent
HEADS = {
    "format-1.db": (
        "1ba42e74b05734ee0a9131b7:5:"
        "830b521fc44a4552eb0e9383c4292b87b71939cb26912de9cf07b2f045376370"
    ),
    "format-1-keyed.db": (
        "6591effc2963072b54712895-k5cc2a0e0:5:"
        "c73c4c57648cd7891b8a5cdbe04f31796a63b66ba1b7f853558075da8bf26db8"
    ),
}


@pytest.fixture(params=HEADS)
def path(request, tmp_path, monkeypatch):
    if "keyed" in request.param:
        monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "fixture")
    return Path(shutil.copy(HERE / "data" / request.param, tmp_path))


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


def test_the_documented_script_agrees(path):
    page = (HERE.parents[1] / "docs" / "audit-format.md").read_text()
    script = re.search(r'title="check_log.py"\n(.*?)```', page, re.DOTALL)[1]

    def check():
        return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)

    assert check().stdout.strip() == HEADS[path.name]
    tamper(path, "UPDATE entries SET body = replace(body, 'low', 'owl') WHERE seq = 3")
    assert "entry 3" in check().stderr
