import io
import re
from contextlib import redirect_stderr

import pytest

import sieveline as sl
from sieveline.audit.audit_log import AuditLog
from sieveline.cli.audit import audit as commands
from sieveline.cli.audit import progress
from tests.support.audit_logs import PIPE, ROWS, reading, recording, tamper, write_days
from tests.support.servers import receiving

HOSTILE = "\x1b]0;title\x07\x9b2J\u202e[bold]\r\nFAKE ROW"


def test_list(audit, path):
    write_days(path, range(4))
    runs = audit("list", "--json")
    assert [run["time"][:10] for run in runs] == [f"1970-01-0{day}" for day in range(1, 5)]
    assert audit("list", "--json", "--since", "1970-01-02", "--until", "1970-01-03") == runs[1:3]
    assert audit("list", "--json", "--limit", 2, "--tool", "search") == runs[2:]
    assert audit("list", "--json", "--tenant", "other") == []
    table = audit("list", "--limit", 3)
    assert [run["run_id"][:12] in table for run in runs] == [False, True, True, True]
    assert "latest 3" in table
    assert "No run" in audit("list", "--since", "7d")


def test_why_and_show(audit, path):
    write_days(path, [1, 2])
    first, _ = audit("why", "copy", "--json")
    promised = {"run_id", "time", "tool", "fingerprint", "fate", "stage", "reason", "enforced"}
    assert first.keys() >= promised
    assert "dropped  dedupe: duplicate of kept" in audit("why", "copy")
    assert audit("why", "nobody", "--json") == []
    assert "No matching run" in audit("why", "nobody")
    run = audit("show", first["run_id"][:12], "--json")
    assert [record["reason"] is None for record in run["records"]] == [True, False, False, True]
    assert run["policy"]["description"]["stages"][1]["max_tokens"] == 100
    assert first["checkpoint"] in audit("show", first["run_id"])
    assert "several runs" in audit("show", "", status=2)
    assert "no run" in audit("show", "xyz", status=2)


def test_an_answer_from_an_altered_entry_says_so(audit, path):
    write_days(path, [1])
    tamper(path, "UPDATE entries SET body = replace(body, 'duplicate\"', 'other\"')")
    for command in (["why", "copy"], ["list"], ["show", ""]):
        assert "cannot be trusted" in audit(*command, status=1)
    assert "does not match its hash" in audit("export", "--format", "csv", status=1)
    with receiving(lambda *_: None) as url:
        assert "does not match its hash" in audit("export", "--to", url, status=1)


def test_why_shows_what_ids_the_runs_have_instead(audit, path):
    write_days(path, [1])
    assert "from the field id, such as kept" in audit("why", "nobody")
    with recording(path):
        sl.dedupe([{"url": "nobody"}])
    assert "which none of its records had" in audit("why", "nobody")


@pytest.mark.parametrize("key", ["", "another"])
def test_why_needs_the_key_for_a_cleaned_id_and_says_so(audit, path, monkeypatch, key):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "right")
    with recording(path):
        sl.redact([{"id": "ada@example.com"}, {"id": "plain"}])
    [answer] = audit("why", "ada@example.com", "--json")
    assert " hmac:" in answer["id"]
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", key)
    assert "SIEVELINE_AUDIT_KEY is not" in audit("why", "ada@example.com", status=2)
    shown = audit("why", "plain")
    assert "delivered" in shown and "SIEVELINE_AUDIT_KEY is not" in shown


def test_a_reader_with_a_key_finds_cleaned_ids_in_an_unkeyed_log(audit, path, monkeypatch):
    with recording(path):
        sl.redact([{"id": "ada@example.com"}])
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "of another log")
    assert len(audit("why", "ada@example.com", "--json")) == 1


def test_checkpoints_come_from_a_file(audit, path, tmp_path):
    file = tmp_path / "checkpoints.txt"
    file.write_text("\r\n\r\n".join(write_days(path, [1, 2])), "utf-8-sig")
    assert "2 checkpoints confirmed" in audit("verify", "--checkpoint", file)


@pytest.mark.parametrize(
    "command", ["verify", "list", "replay", "prune --before 1d", "report -o -", "export -o -"]
)
def test_a_long_job_shows_progress_on_a_terminal(audit, path, monkeypatch, command):
    write_days(path, [1, 2], capture=True)
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    with redirect_stderr(terminal):
        assert "entries read" not in audit(*command.split())
    assert "entries read" in terminal.getvalue()


def test_each_command_has_examples_of_options_that_it_takes(audit):
    for name in commands.list_commands(None):
        examples, _, options = audit(name, "--help").partition("Examples:")[2].partition("Options:")
        assert f"sieveline audit {name}" in examples
        assert all(option in options for option in re.findall(r"--\w[\w-]+", examples))


def test_an_altered_policy_is_not_shown_as_the_one_that_ran(audit, path):
    write_days(path, [1])
    tamper(path, "UPDATE policies SET body = replace(body, '100', '999')")
    assert audit("show", "", "--json", status=1)["policy"]["description"] is None


def test_an_entry_too_mangled_to_print_is_no_crash(audit, path):
    write_days(path, [1])
    tamper(
        path, "UPDATE entries SET body = json_set(body, '$.policy.name', 1, '$.tokens_after', '')"
    )
    for command in (["why", "copy"], ["list"], ["show", ""]):
        assert "cannot be trusted" in audit(*command, status=1)


def test_checkpoint_verify_and_prune(audit, path):
    written = write_days(path, range(4))
    head = audit("checkpoint")
    assert head == written[-1] + "\n"
    assert "2 checkpoints confirmed" in audit(
        "verify", "--checkpoint", f"\ufeff{head}", "--checkpoint", written[0]
    )
    assert "Would remove 2 entries" in audit("prune", "--before", "1970-01-03", "--dry-run")
    assert audit("prune", "--before", "1970-01-03", "--json")["removed"] == 2
    assert "entries up to 2, from before 1970-01-03" in audit("verify")
    tamper(path, "DELETE FROM entries WHERE seq = 4")
    assert "entry 4 is missing" in audit("verify", status=1)
    assert audit("verify", "--json", status=1)["logs"][0]["faults"][0]["seq"] == 4


def test_a_cursor_can_be_forgotten(audit, path):
    write_days(path, range(2))
    with reading(path) as store:
        store.set_cursor("ship:gone", 0)
    assert "Kept 2 older entries: the cursor ship:gone" in audit("prune", "--before", "1d")
    assert "Removed 2" in audit("prune", "--before", "1d", "--forget", "ship:gone")


def test_an_empty_log_has_a_checkpoint(audit, path):
    AuditLog(path).close()
    checkpoint = audit("checkpoint")
    write_days(path, [1])
    assert "1 checkpoint confirmed" in audit("verify", "--checkpoint", checkpoint)


def test_replay(audit, path, tmp_path):
    write_days(path, [1])
    assert "capture=True" in audit("replay", status=2)
    write_days(path, [2], capture=True)
    assert "1 not captured, 1 same" in audit("replay")
    policy = tmp_path / "policy.toml"
    policy.write_text("[[tools]]\nstages = []")
    assert "let in    copy: was dropped" in audit("replay", "--policy", policy)
    [run] = audit("replay", "--policy", policy, "--json")
    assert [(r["id"], r["change"]) for r in run["records"]] == [
        ("copy", "let_in"),
        ("low", "let_in"),
    ]
    with AuditLog(path, capture=True) as log, recording(log):
        sl.pipeline([lambda records: records])(ROWS)
    assert "1 refused" in audit("replay", status=1)
    assert "custom code" in audit("replay", audit("list", "--json")[-1]["run_id"], status=2)


def test_a_plain_call_replays_with_its_query(audit, path):
    with AuditLog(path, capture=True) as log, recording(log):
        sl.rescore(ROWS, "one", "text")
    assert "1 same" in audit("replay", "--arg", "query=one")


def test_hostile_text_stays_text(audit, path, tmp_path):
    rows = [{"id": HOSTILE, "text": "a", "n": 1}, {"id": HOSTILE, "text": "a", "n": 1}]
    tool = sl.shaped(sl.pipeline([PIPE], name=HOSTILE), name=HOSTILE)(lambda: rows)
    with AuditLog(path, capture=True) as log, recording(log), sl.bind(tenant=HOSTILE):
        tool()
    policy = tmp_path / "policy.toml"
    policy.write_text("[[tools]]\nstages = []")
    asks = (
        ["list"],
        ["show", ""],
        ["why", HOSTILE],
        ["why", HOSTILE * 2],
        ["replay", "--policy", policy],
    )
    for command in asks:
        shown = audit(*command)
        assert "\\x1b]0;title" in shown
        assert shown.replace("\n", "").isprintable()
        assert "\nFAKE" not in shown
    assert audit("why", HOSTILE, "--json")[0]["id"] == HOSTILE


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["list", "--since", "tuesday"], "is not a time"),
        (["list", "--since", "1d", "--until", "2d"], "later than"),
        (["verify", "--checkpoint", "abc"], "not a checkpoint"),
        (["verify", "--checkpoint", ""], "is empty"),
        (["verify", "--audit", "no-such.db"], "no such file"),
        (["prune", "--before", "1d", "--forget", "x"], "no cursor 'x'"),
        (["prune", "--before", "1d", "--audit", "http://127.0.0.1/audit"], "local log"),
        (["replay", "--bind", "q=1"], "goes with --policy"),
        (["verify", "--audit", ""], "--audit is empty"),
        (["list", "--audit", "~no-such-user/a.db"], "path cannot be used"),
        (["list", "--audit", "opensearch://127.0.0.1/audit"], "URL reads"),
        (["export", "-o", ""], "give --format"),
    ],
)
def test_bad_usage_is_explained(audit, path, arguments, cause):
    write_days(path, [1])
    assert cause in audit(*arguments, status=2)
