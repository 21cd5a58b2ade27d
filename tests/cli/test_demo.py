import os
import shlex
import subprocess

from tests.support.exports import command, record


def test_the_demo_ends_with_a_report_of_its_own_run_and_a_command_that_works(tmp_path):
    log = tmp_path / "my log.db"
    record(log, ["not-the-demo", "b"])
    as_under_make = {"cwd": tmp_path, "env": {**os.environ, "PATH": str(tmp_path)}}
    lines = command("demo", "--audit", log, **as_under_make).stdout.decode().splitlines()
    report = tmp_path / "sieveline-report.html"
    assert lines[-2].endswith(str(report)) and len(lines) < 70
    assert "  E   assert 99 == 100" in lines
    assert b"wiki-31" in report.read_bytes() and b"not-the-demo" not in report.read_bytes()
    suggested = shlex.split(lines[-1].removeprefix("Now try:"))
    assert b"quarantined" in subprocess.check_output(suggested, **as_under_make)


def test_the_report_can_go_elsewhere(tmp_path):
    command("demo", "--report", "other.html", cwd=tmp_path)
    assert [path.name for path in tmp_path.glob("*.html")] == ["other.html"]
    assert "takes a file" in command("demo", "--report", "-", cwd=tmp_path).stderr
