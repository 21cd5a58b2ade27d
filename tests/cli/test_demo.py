import shlex

from tests.support.exports import command, record


def test_the_demo_ends_with_a_report_of_its_own_run_and_a_command_that_works(tmp_path):
    log = tmp_path / "my log.db"
    record(log, ["not-the-demo", "b"])
    lines = command("demo", "--audit", log, cwd=tmp_path).stdout.decode().splitlines()
    report = tmp_path / "sieveline-report.html"
    assert lines[-2].endswith(str(report)) and len(lines) < 45
    assert b"wiki-31" in report.read_bytes() and b"not-the-demo" not in report.read_bytes()
    assert b"quarantined" in command(*shlex.split(lines[-1].partition("sieveline")[2])).stdout


def test_the_report_can_go_elsewhere(tmp_path):
    command("demo", "--report", "other.html", cwd=tmp_path)
    assert [path.name for path in tmp_path.glob("*.html")] == ["other.html"]
