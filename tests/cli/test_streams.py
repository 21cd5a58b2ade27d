import json
import os
import shlex
import signal
import subprocess

import pytest

from tests.support.exports import COMMAND, command, record
from tests.support.servers import receiving


@pytest.fixture(autouse=True, params=["", "1"], ids=["buffered", "unbuffered"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", request.param)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.toml").write_text("[[tools]]\nstages = []")
    (tmp_path / "rows.json").write_text(json.dumps([{"id": n} for n in range(1000)]))
    record(tmp_path / "default-audit.db", ["数据", "b"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ulimit -f 1; {} run policy.toml rows.json --no-audit > out", "too large"),
        ("ulimit -f 0; {} check policy.toml > out", "too large"),
        ("{} run policy.toml rows.json >&-", "stdout is closed"),
        ("{} run policy.toml <&-", "stdin is closed"),
        ("{} init rows.json --tool $(printf '\\377')", "can't encode"),
    ],
)
def test_a_stream_that_cannot_be_used_is_one_line_of_error(line, cause):
    done = subprocess.run(
        line.format(shlex.join(COMMAND)), shell=True, capture_output=True, text=True
    )
    [message] = done.stderr.splitlines()
    assert done.returncode == 2 and cause in message


def test_a_reader_that_leaves_is_not_a_failed_check():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run([*COMMAND, "audit", "verify"], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_not_a_failed_check():
    os.mkfifo("slow")
    with subprocess.Popen(
        [*COMMAND, "check", "slow"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a job may ignore it
    ) as process:
        with open("slow", "w"):  # returns once the command has opened it too
            process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read().strip()) == (130, b"")


def test_text_that_the_locale_lacks_is_spelled_out(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    assert rb"\u6570\u636e" in command("audit", "why", "absent").stdout


def test_a_stopped_shipper_says_why_it_has_not_ended_yet():
    with receiving(lambda *request: None) as url:
        ship = [*COMMAND, "audit", "ship", "--follow", "--audit", "later.db", "--to", f"{url}/a"]
        with subprocess.Popen(ship, stderr=subprocess.PIPE, text=True) as process:
            assert "waiting for" in process.stderr.readline()
            process.terminate()
            assert "shipping what is left" in process.stderr.read()
