import asyncio
import itertools
from pathlib import Path

import pytest
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import sieveline
from sieveline import AuditError, PolicyError, bind, instrument, stage
from sieveline.engine import listeners
from sieveline.observe.publisher import answering
from tests.support.audit_logs import entries
from tests.support.telemetry import RECORDS, Memory, events_in, run_script, tool


class Log:
    """An audit log that keeps its entries in a list, or fails."""

    def __init__(self, name="a.db", best_effort=False, error=None):
        self.path, self.best_effort, self.error = Path(name), best_effort, error
        self.entries, self.flushes, self.closed, self.capture = [], 0, False, False

    def append(self, run, receipt):
        if self.error:
            raise self.error
        self.entries.append((run, receipt))
        return f"{len(self.entries)}:hash"

    def flush(self):
        self.flushes += 1

    def close(self):
        self.closed = True


def test_a_run_is_a_tree_under_the_callers_span():
    memory = Memory()
    tracer = memory.providers[0].get_tracer("app")
    with instrument(*memory.providers), tracer.start_as_current_span("turn"), bind(tenant="acme"):
        assert tool()() == RECORDS[:1]
    quarantine, dedupe, run, turn = memory.spans()
    assert run.parent == turn.context
    assert quarantine.parent == dedupe.parent == run.context
    assert quarantine.attributes["sieveline.dropped.ids"] == ("b",)
    assert run.attributes["sieveline.tenant"] == "acme"
    assert run.attributes["sieveline.quarantine.hits"] == 1


def test_an_answer_waits_for_its_entry_and_any_alert_and_a_flush_gets_the_rest(tmp_path):
    memory, alerts, path = Memory(), [], tmp_path / "audit.db"
    with instrument(*memory.providers, audit=path, on_quarantine=alerts.append) as handle:
        with answering():
            sieveline.dedupe(RECORDS)
            assert (len(entries(path)), memory.spans("sieveline.run")) == (1, [])
            handle.flush()  # as at a stop, while a client that does not read holds the answer up
            assert len(memory.spans("sieveline.run")) == 1
            tool()()
            assert len(alerts) == 1
            sieveline.dedupe(RECORDS)
        assert (len(memory.spans("sieveline.run")), memory.total("runs")) == (3, 3)


def test_importing_the_module_loads_no_telemetry_library():
    body = """
        import sieveline.observe.instrumentation, sieveline.telemetry.webhook
        print([name for name in sys.modules if name.startswith(("opentelemetry", "structlog"))])
    """
    assert run_script(body, {}).stdout == "[]\n"


def test_global_providers_are_used_even_if_set_later():
    body = """
        from opentelemetry import metrics, trace
        from sieveline.telemetry import sdk
        from tests.support.telemetry import Memory
        export, provider = sdk.module("sdk.logs.export"), sdk.module("sdk.logs").LoggerProvider()
        logged = export.InMemoryLogRecordExporter()
        provider.add_log_record_processor(export.SimpleLogRecordProcessor(logged))
        sieveline.instrument()
        tool()()
        memory = Memory()
        trace.set_tracer_provider(memory.providers[0])
        metrics.set_meter_provider(memory.providers[1])
        sdk.logs.set_logger_provider(provider)
        tool()()
        sieveline.instrument()
        tool()()
        print(len(memory.spans()), memory.total("runs"), len(logged.get_finished_logs()))
    """
    assert run_script(body, {"PYTHONPATH": str(Path(__file__).parents[2])}).stdout == "6 2 4\n"


def test_id_field_is_for_runs_that_name_none():
    memory = Memory()
    rows = [{"n": 1, "url": "u"}, {"n": 1, "url": "u"}]
    with instrument(*memory.providers, id_field="url"), instrument():
        sieveline.dedupe(rows)
        sieveline.pipeline([sieveline.dedupe], id_field="n")(rows)
    ids = [span.attributes["sieveline.dropped.ids"] for span in memory.spans("sieveline.dedupe")]
    assert ids == [("u",), ("1",)]


def test_a_second_call_doubles_nothing(capsys):
    memory, log, alerts = Memory(), Log(), []
    options = {"audit": log, "on_quarantine": alerts.append}
    with (
        instrument(*memory.providers, **options),
        instrument(*memory.providers, **options),
        sieveline.trace(),
    ):
        tool()()
    assert (len(memory.spans()), memory.total("runs")) == (3, 1)
    assert (len(log.entries), len(alerts), len(events_in(capsys.readouterr().err))) == (1, 1, 2)


def test_a_second_call_switches_nothing_off():
    memory, log, other_log, alerts = Memory(), Log(), Log("b.db"), []
    with (
        instrument(*memory.providers, log, on_quarantine=alerts.append),
        instrument(audit=other_log),
    ):
        tool()()
    assert (len(log.entries), len(other_log.entries), len(alerts)) == (1, 1, 1)
    assert (len(memory.spans()), memory.total("quarantine.hits")) == (3, 1)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_newest_open_handle_gives_the_providers(order):
    memories = [Memory() for _ in order]
    handles = {at: instrument(*memory.providers) for at, memory in enumerate(memories)}
    expected = [0, 0, 0]
    for at in order:
        tool()()
        expected[max(handles)] += 1
        handle = handles.pop(at)
        handle.close()
        handle.close()
    assert listeners.publisher is None
    assert [memory.total("runs") for memory in memories] == expected
    assert [len(memory.spans("sieveline.run")) for memory in memories] == expected


def test_the_entry_has_the_span_ids_and_the_span_has_the_checkpoint():
    memory, log = Memory(), Log()
    with instrument(*memory.providers, log):
        assert listeners.publisher.audits
        tool()()
    [(run, receipt)] = log.entries
    *stages, root = memory.spans()
    assert run.payloads
    assert receipt.span_id == f"{root.context.span_id:016x}"
    assert receipt.step_span_ids == [f"{span.context.span_id:016x}" for span in stages]
    assert root.attributes["sieveline.audit.checkpoint"] == "1:hash"
    assert (log.flushes, log.closed) == (1, False)


@pytest.mark.parametrize("error", [AuditError("disk full"), OSError("private")])
def test_a_failed_entry_withholds_the_output_and_still_alerts(error, capsys):
    memory, alerts = Memory(), []
    with (
        instrument(*memory.providers, Log(error=error), on_quarantine=alerts.append),
        pytest.raises(AuditError),
    ):
        tool()()
    [root] = memory.spans("sieveline.run")
    assert not root.status.is_ok
    assert root.attributes["sieveline.audit.error"] == type(error).__name__
    assert root.attributes["sieveline.records.out"] == memory.total("records.out") == 0
    assert memory.total("errors") == memory.total("audit.failures") == len(alerts) == 1
    assert list(memory.series("problem.last_seen")) == [("audit_failed", "enforce", "search")]
    logged = capsys.readouterr().err
    assert "sieveline.audit_failed" in logged and "private" not in logged


def test_best_effort_delivers_and_counts_the_failure():
    memory = Memory()
    with (
        instrument(*memory.providers, Log(best_effort=True, error=AuditError())),
        sieveline.trace() as traced,
    ):
        assert tool()() == RECORDS[:1]
    assert traced.recorded[0][1].audit_error == "AuditError"
    assert memory.spans("sieveline.run")[0].status.is_ok
    assert (memory.total("errors"), memory.total("audit.failures")) == (0, 1)


def test_best_effort_in_one_handle_does_not_relax_another():
    strict, relaxed = Log(error=AuditError()), Log(best_effort=True, error=AuditError())
    with instrument(audit=strict), instrument(audit=relaxed), pytest.raises(AuditError):
        tool()()


def test_of_two_logs_on_one_file_the_one_that_captures_is_used():
    plain, capturing = Log(), Log()
    capturing.capture = True
    with instrument(audit=plain), instrument(audit=capturing), instrument(audit=plain):
        tool()()
    assert (len(plain.entries), len(capturing.entries)) == (0, 1)


def test_a_path_opens_a_real_log(tmp_path):
    with instrument(audit=tmp_path / "audit.db"), sieveline.trace() as traced:
        tool()()
    assert traced.recorded[0][1].checkpoint
    assert (tmp_path / "audit.db").exists()


def test_an_alert_needs_no_sampled_span_and_holds_no_text():
    memory, alerts = Memory(sampler=ALWAYS_OFF), []
    with (
        instrument(*memory.providers, on_quarantine=alerts.append),
        bind(tenant="acme"),
        sieveline.trace() as traced,
    ):
        tool(action="flag")()
        tool()(RECORDS[:1])
    [alert] = alerts
    run, receipt = traced.recorded[0]
    assert (alert.run_id, alert.trace_id) == (run.id, receipt.trace_id)
    assert (alert.tool, alert.tenant, alert.enforced, alert.hits) == ("search", "acme", True, 1)
    assert [(f.field, f.action, f.record_ids) for f in alert.findings] == [
        ("snippet", "flag", ("b",))
    ]
    assert "private" not in repr(alert)
    assert (memory.spans(), memory.total("quarantine.hits")) == ([], 1)


def test_observe_mode_and_hits_outside_the_records_alert():
    memory, alerts = Memory(), []
    rule = {"records": "items", "stages": [{"use": "quarantine"}]}
    policy = sieveline.Policy.from_dict({"name": "p", "mode": "observe", "tools": [rule]})
    with instrument(*memory.providers, on_quarantine=alerts.append):
        policy.shape({"items": [], "hint": RECORDS[1]["snippet"]}, "search")
    [alert] = alerts
    assert (alert.enforced, alert.findings[0].record_ids) == (False, ())
    assert list(memory.series("quarantine.hits")) == [("mask", "observe", alert.rules[0], "search")]


def test_a_hit_alerts_even_if_a_later_stage_raises():
    alerts = []
    pipe = sieveline.pipeline([stage(sieveline.quarantine), lambda records: 1 / 0])
    with instrument(on_quarantine=alerts.append), pytest.raises(ZeroDivisionError):
        pipe(RECORDS)
    assert len(alerts) == 1


def test_an_async_callback_runs_with_or_without_a_loop():
    alerts = []

    async def remember(alert):
        alerts.append(alert)

    async def call():
        tool()()
        await asyncio.sleep(0)

    with instrument(on_quarantine=remember):
        tool()()
        asyncio.run(call())
    assert len(alerts) == 2


def test_an_async_callback_stays_on_the_callers_loop_while_the_audit_is_written():
    loops = []

    async def page(_):
        loops.append(asyncio.get_running_loop())

    @sieveline.shaped([sieveline.quarantine])
    async def search():
        return RECORDS

    async def call():
        await search()
        return asyncio.get_running_loop()

    with instrument(audit=Log(), on_quarantine=page):
        assert [asyncio.run(call())] == loops


def test_an_async_callback_outlasts_a_loop_that_ends():
    alerts = []

    async def page(alert):
        await asyncio.sleep(0.05)
        alerts.append(alert)

    async def call():
        tool()()

    with instrument(on_quarantine=page):
        asyncio.run(call())
    assert len(alerts) == 1


def test_the_span_names_a_flagged_record():
    memory = Memory()
    with instrument(*memory.providers):
        tool(action="flag")()
    [span] = memory.spans("sieveline.quarantine")
    assert span.attributes["sieveline.quarantine.ids"] == ("b",)


def test_no_telemetry_failure_fails_the_call(capsys):
    class Broken:
        def fail(self, *_):
            raise RuntimeError("private")

        get_tracer = get_meter = get_logger = fail

    alerts = []
    callbacks = [Broken().fail, alerts.append]
    with instrument(Broken(), Broken(), logger_provider=Broken(), on_quarantine=callbacks):
        assert tool()() == RECORDS[:1]
    logged = capsys.readouterr().err
    assert (len(alerts), logged.count("sieveline.telemetry_failed")) == (1, 4)
    assert "sieveline.quarantine_hit" in logged and "private" not in logged


@pytest.mark.parametrize(
    "options",
    [
        {"log_level": "loud"},
        {"on_quarantine": "https://hooks.example.org/x"},
        {"audit": True},
        {"id_field": []},
        {"prometheus_port": 70_000},
        {"prometheus_port": "9464"},
        {"prometheus_port": 1, "meter_provider": Memory().providers[1]},
        {"tracer_provider": "audit.db"},
    ],
)
def test_a_wrong_option_is_an_error_and_leaves_nothing_on(options):
    with pytest.raises(PolicyError):
        instrument(**options)
    assert listeners.publisher is None
