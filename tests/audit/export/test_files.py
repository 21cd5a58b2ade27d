import csv
import io
import json
import os
import subprocess

import pytest

from sieveline.audit.export.batches import MAX_REQUEST_BYTES
from tests.support.audit_logs import faults, tamper, write_days
from tests.support.exports import AWKWARD_IDS, COMMAND, command, record
from tests.support.fortnight import write_fortnight


@pytest.fixture
def log(tmp_path):
    return tmp_path / "default-audit.db"


def test_a_json_line_tells_each_fate(log, tmp_path):
    record(log, AWKWARD_IDS)
    record(log, mode="observe")
    path = tmp_path / "runs.jsonl"
    path.touch(0o644)
    assert command("audit", "export", "-o", path).returncode == 0
    enforced, observed = map(json.loads, path.read_bytes().splitlines())
    assert [row["id"] for row in enforced["records"]][::12] == AWKWARD_IDS[::12]
    first = [(r["records"][0]["fate"], r["records"][0]["reason"]) for r in (enforced, observed)]
    assert first == [("dropped", "quarantined"), ("delivered", "quarantined")]
    assert b"private words" not in path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o600


def test_csv_cells_stay_text(log):
    record(log, AWKWARD_IDS, tool="+tool")
    text = command("audit", "export", "--format", "csv").stdout.decode()
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["id"] for row in rows[4:10]] == [
        *("'=1+1", "' @SUM(A1)", "'＝1+1", "a;=1+1", "\\t-2"),
        "red\\x1b[31m\\x9b\\u202e\\nline",
    ]
    assert len(rows) == len(AWKWARD_IDS) and rows[0]["tool"] == "'+tool"
    assert '"a;=1+1"' in text and all(line.isprintable() for line in text.split("\r\n"))


def test_long_exports_come_in_short_lines_and_survive_a_closed_pipe(log):
    write_fortnight(log, 300)
    lines = command("audit", "export", "--format", "otlp-json").stdout.splitlines()
    assert len(lines) > 1 and max(map(len, lines)) <= MAX_REQUEST_BYTES
    scopes = [g["scopeSpans"][0] for line in lines for g in json.loads(line)["resourceSpans"]]
    assert sum(span["name"] == "sieveline.run" for s in scopes for span in s["spans"]) == 300
    for name in "export", "report":
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen([*COMMAND, "audit", name, "-o", "-"], **pipes) as process:
            process.stdout.read(10)
            process.stdout.close()
            assert process.stderr.read() == b""


def test_a_terminal_gets_no_control_characters(log):
    record(log, AWKWARD_IDS[9:10])
    ours, theirs = os.openpty()
    with subprocess.Popen([*COMMAND, "audit", "export", "-o", "-"], stdout=theirs):
        os.close(theirs)
        with open(ours, encoding="utf-8") as terminal:
            line = terminal.readline().strip()
    assert line.isprintable() and json.loads(line)["records"][0]["id"] == AWKWARD_IDS[9]


def test_damage_is_told_and_the_rest_is_exported(log):
    write_days(log, [1, 2, 3])
    tamper(log, "UPDATE entries SET body = '[]' WHERE seq = 1")
    tamper(log, "UPDATE entries SET body = replace(body, 'kept', 'held') WHERE seq = 2")
    done = command("audit", "export", "-o", "-")
    assert done.returncode == 1 and "entry 1" in done.stderr
    assert [json.loads(line)["altered"] for line in done.stdout.splitlines()] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("export", "say where"),
        ("export -o runs.txt", "give --format"),
        ("export -o no/such/runs.csv", "cannot write"),
        ("export -o runs.csv --follow", "not for files"),
        ("export --to runs.csv", "is a URL"),
        ("export -o default-audit.db --format csv", "audit log"),
        ("export -o default-audit.db-wal --format csv", "audit log"),
        ("report -o default-audit.db", "audit log"),
    ],
)
def test_bad_usage(log, tmp_path, arguments, cause):
    record(log)
    done = command("audit", *arguments.split(), cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr
    assert faults(log) == []
