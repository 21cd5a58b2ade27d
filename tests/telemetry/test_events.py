import pytest
import structlog

import sieveline
from sieveline import bind, instrument, stage, tokens
from sieveline.telemetry.alerts import MAX_IDS
from tests.support.telemetry import MARKER, RECORDS, events_in, tool


@pytest.fixture
def configured():
    structlog.configure(processors=[structlog.dev.ConsoleRenderer(colors=False)])


def test_events_go_to_stderr_with_their_ids(capsys):
    with instrument(), bind(tenant="acme"), sieveline.trace() as traced:
        tool()()
    [(run, receipt)] = traced.recorded
    out, err = capsys.readouterr()
    outcome, hit = events_in(err)
    ids = {"run_id": run.id, "trace_id": receipt.trace_id, "span_id": receipt.span_id}
    common = ids | {"tool": "search", "tenant": "acme", "enforced": True}
    counts = {"records_in": 3, "records_out": 1, "hits": 1}
    found = {"rule": run.hits[0].rule, "field": "snippet", "record_ids": ["b"]}
    assert outcome.items() >= (common | counts | {"event": "sieveline.run"}).items()
    assert hit.items() >= (common | found | {"level": "warning"}).items()
    assert out == "" and "private" not in err


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        ("info", ["info", "warning", "error"]),
        ("warning", ["warning", "error"]),
        ("error", ["error"]),
    ],
)
def test_log_level(level, expected, capsys):
    with instrument(log_level=level):
        tool()()
        with pytest.raises(sieveline.InputError):
            sieveline.dedupe("private")
    assert [event["level"] for event in events_in(capsys.readouterr().err)] == expected


def test_the_applications_set_up_is_followed_and_gets_no_control_character(configured, capsys):
    with instrument(), bind(tenant="t\x1b[2J"):
        tool("a\x1b]0;b\nforged")([{"id": "\x1b[31m\u202e", "snippet": MARKER}])
    out, err = capsys.readouterr()
    assert err == ""
    assert [line.isprintable() for line in out.splitlines()] == [True, True]


def test_stderr_can_be_forced(configured, capsys):
    with instrument(log_to_stderr=True), instrument():
        tool()()
    out, err = capsys.readouterr()
    assert (out, len(events_in(err))) == ("", 2)


def test_a_flood_of_hits_is_one_short_event(capsys):
    with instrument(log_level="warning"):
        tool()([{"id": number, "snippet": MARKER} for number in range(1000)])
    [event] = events_in(capsys.readouterr().err)
    assert (event["hits"], len(event["record_ids"])) == (1000, MAX_IDS)


def test_a_plain_trace_logs_only_what_could_pass_unseen(capsys):
    stages = [
        stage(sieveline.pin, field="id", values=["a"]),
        stage(sieveline.select, fields=["id", "title"]),
        stage(sieveline.trim_to_budget, max_tokens=1, tokenizer=len),
    ]
    with sieveline.trace():
        tool()()
        with tokens.scoped(tokenizer=lambda text: 1 / 0):
            sieveline.pipeline(stages)(RECORDS)
    assert [(e["event"], e["level"], e["stage"]) for e in events_in(capsys.readouterr().err)] == [
        ("sieveline.count_error", "warning", "pin"),
        ("sieveline.missing_field", "warning", "select"),
        ("sieveline.pinned_lost", "warning", "trim_to_budget"),
    ]
