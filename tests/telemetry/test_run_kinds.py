"""Who a run was for, a tool's own error, exceptions in use, and shadow runs."""

from pathlib import Path

import pytest

import sieveline
from sieveline import AuditError, bind, instrument
from sieveline.engine import listeners
from sieveline.engine.run import ALLOWED
from tests.support.telemetry import Memory, events_in, tool

WHO = {"user": "ada", "session": "chat-7", "agent": "helpdesk", "call": "call_1"}


@pytest.fixture
def run():
    with sieveline.trace("id") as traced:
        tool()()
    return traced.runs[0]


def published(run, **options):
    memory, alerts = Memory(), []
    with instrument(*memory.providers, on_quarantine=alerts.append, **options):
        listeners.publisher.publish(run)
    return memory, alerts


def test_identity_reaches_spans_logs_and_alerts_but_no_label(monkeypatch, capsys):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "support")
    memory, alerts = Memory(), []
    with instrument(*memory.providers, on_quarantine=alerts.append), bind(**WHO):
        tool()()
    [span], [alert] = memory.spans("sieveline.run"), alerts
    assert {
        "user.id": "ada",
        "session.id": "chat-7",
        "gen_ai.conversation.id": "chat-7",
        "gen_ai.agent.name": "helpdesk",
        "gen_ai.tool.call.id": "call_1",
    }.items() <= span.attributes.items()
    for said in [alert.as_dict(), *events_in(capsys.readouterr().err)]:
        assert (WHO | {"service": "support"}).items() <= said.items()
    points = [point for metric in memory.metrics().values() for point in metric.data.data_points]
    assert not {*WHO.values()} & {value for p in points for value in p.attributes.values()}


def test_a_hit_has_its_lines_and_digest_and_never_its_passage(run, capsys):
    memory, [alert] = published(run)
    [hit], [place] = run.hits, alert.findings[0].places
    assert (place.record_id, place.lines, place.digest) == ("b", (1, 1), hit.digest)
    [stage], [root] = memory.spans("sieveline.quarantine"), memory.spans("sieveline.run")
    assert stage.attributes["sieveline.quarantine.digests"] == (hit.digest,)
    assert root.attributes["output.value"].startswith(f"1 QUARANTINE HIT ({hit.rule}); sent 1 ")
    logged = capsys.readouterr().err
    assert hit.digest in logged
    assert "private" not in f"{logged} {alert} {[span.to_json() for span in memory.spans()]}"


def test_a_tools_error_shows_and_is_not_our_error(run, capsys):
    memory, _ = published(run._replace(tool_error=True))
    [root] = memory.spans("sieveline.run")
    assert (root.status.is_ok, root.attributes["error.type"]) == (False, "tool_error")
    assert (memory.total("tool.errors"), memory.total("errors")) == (1, 0)
    assert events_in(capsys.readouterr().err)[0]["tool_error"] is True


def test_an_exception_in_use_is_counted_apart_and_pages_nobody(run, capsys):
    screen, *others = run.steps
    excepted = screen._replace(hits=[hit._replace(action=ALLOWED) for hit in screen.hits])
    memory, alerts = published(run._replace(steps=[excepted, *others]))
    assert (memory.total("quarantine.allowed"), memory.series("quarantine.last_hit")) == (1, {})
    for span in memory.spans("sieveline.run") + memory.spans("sieveline.quarantine"):
        assert span.attributes["sieveline.quarantine.allowed"] == 1
        assert span.attributes["sieveline.quarantine.hits"] == 0
    events = {event["event"]: event["level"] for event in events_in(capsys.readouterr().err)}
    assert (events, alerts) == (
        {"sieveline.run": "info", "sieveline.quarantine_allowed": "info"},
        [],
    )


def test_a_shadow_run_is_counted_apart_pages_nobody_and_fails_no_call(run, capsys):
    class FullLog:
        path, best_effort, capture = Path("a.db"), False, False

        def append(self, *_):
            raise AuditError("disk full")

        def flush(self):
            pass

    memory, alerts = published(run._replace(shadow_of="real"), audit=FullLog())
    assert {name: memory.total(name.removeprefix("sieveline.")) for name in memory.metrics()} == {
        "sieveline.shadow.runs": 1,
        "sieveline.shadow.hits": 1,
        "sieveline.shadow.errors": 1,
        "sieveline.shadow.records.out": 1,
        "sieveline.shadow.tokens.after": run.tokens_after,
    }
    [span] = memory.spans()
    assert (span.name, span.attributes["sieveline.shadow.of"]) == ("sieveline.shadow_run", "real")
    assert not any("quarantine" in name for name in span.attributes)
    [event] = events_in(capsys.readouterr().err)
    assert (event["event"], event["level"], alerts) == ("sieveline.shadow_run", "info", [])


def test_a_spans_kind_goes_by_its_stages_role_and_not_by_its_name():
    def quarantine(records):
        return records

    @sieveline.gate
    def is_public(record):
        return None

    stages = [quarantine, is_public, sieveline.stage(sieveline.rank, by="id")]
    memory = Memory()
    with instrument(*memory.providers):
        sieveline.pipeline(stages)([{"id": 1}])
    namesake, gate, rank, _ = (span.attributes for span in memory.spans())
    kinds = [attributes["openinference.span.kind"] for attributes in (namesake, gate, rank)]
    assert kinds == ["CHAIN", "GUARDRAIL", "RERANKER"]
    assert "sieveline.quarantine.hits" not in namesake
