"""`instrument()` with nothing but the standard variables, against a real OTLP receiver."""

import json
import socket
import time
from contextlib import suppress

import pytest

import sieveline
from sieveline import PolicyError, bind, instrument, stage
from sieveline.engine import listeners
from sieveline.telemetry import settings
from sieveline.telemetry.span_data import MAX_ID_BYTES
from tests.support.otlp import Collector
from tests.support.servers import HOST, receiving, wait_until
from tests.support.telemetry import MARKER, RECORDS, Memory, run_script, tool

PROTOCOLS = ["http/protobuf", "grpc"]
NEVER = str(10**8)


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def setenv(monkeypatch):
    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_short_script_sends_every_signal(collector, protocol):
    env = collector.env(protocol) | {"OTEL_SERVICE_NAME": "agent"}
    run_script("sieveline.instrument(); tool()(RECORDS[::2]); tool()()", env)
    spans = sorted(collector.wait_for_spans(6), key=lambda span: span.start_ns)
    run, quarantine, dedupe = spans[3:]
    assert [span.name for span in spans[3:]] == [
        "sieveline.run",
        "sieveline.quarantine",
        "sieveline.dedupe",
    ]
    assert (run.parent_id, quarantine.parent_id, dedupe.parent_id) == ("", *[run.span_id] * 2)
    assert run.resource["service.name"] == "agent"
    assert run.attributes["gen_ai.tool.name"] == "search"
    for span, counts in [(run, (3, 1)), (quarantine, (3, 2)), (dedupe, (2, 1))]:
        said = {name.removeprefix("sieveline."): value for name, value in span.attributes.items()}
        assert (said["records.in"], said["records.out"]) == counts
        assert said["tokens.delta"] == said["tokens.after"] - said["tokens.before"] < 0
        assert said["policy.fingerprint"] == run.attributes["sieveline.policy.fingerprint"]
    assert dedupe.attributes["sieveline.dropped.ids"] == ["c"]
    assert quarantine.attributes["sieveline.quarantine.hits"] == 1
    wait_until(lambda: len(collector.logs) == 3 and collector.total("sieveline.runs") == 2)
    [hit] = [log for log in collector.logs if log.name == "sieveline.quarantine_hit"]
    assert (hit.trace_id, hit.span_id) == (run.trace_id, run.span_id)
    assert hit.attributes["record_ids"] == ["b"]
    [last_hit] = collector.latest("sieveline.quarantine.last_hit")
    assert (last_hit.kind, last_hit.unit) == ("gauge", "s")
    assert "private" not in str([collector.spans, collector.points, collector.logs])


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.usefixtures("with_estimate")
def test_hostile_ids_and_names_lose_nothing(collector, protocol, setenv):
    setenv(collector.env(protocol))
    odd = [{"id": found, "snippet": MARKER} for found in ["half \ud83d", 2**70]]
    flood = [{"id": f"record-{number:029}"} for number in range(10_001)]
    with instrument(log_level="warning"), bind(tenant="\ud83d"):
        tool("half \ud83d")(odd)
        sieveline.trim_to_budget(odd, 2**70)
        sieveline.pipeline([stage(sieveline.select, fields="\ud83d")], name="\ud83d")(odd)
        sieveline.trim_to_budget(flood, 15)
    spans = sorted(collector.wait_for_spans(9), key=lambda span: span.start_ns)
    assert spans[0].attributes["gen_ai.tool.name"] == "half \\ud83d"
    half, huge = spans[1].attributes["sieveline.dropped.ids"]
    assert half.startswith("half \\ud83d") and huge == str(2**70)
    assert spans[4].attributes["sieveline.budget.tokens"] == 2**63 - 1
    flooded = spans[8].attributes
    assert (flooded["sieveline.dropped.count"], flooded["sieveline.dropped.ids_truncated"]) == (
        10_000,
        True,
    )
    assert 0 < sum(map(len, flooded["sieveline.dropped.ids"])) <= MAX_ID_BYTES
    wait_until(lambda: collector.total("sieveline.runs") == 4 and len(collector.logs) == 2)


@pytest.mark.parametrize("limit", [None, 12])
def test_the_short_cut_for_stage_spans_sends_what_the_sdk_would(collector, setenv, limit):
    setenv(collector.env() | ({"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": str(limit)} if limit else {}))
    pipe = sieveline.pipeline([stage(sieveline.quarantine), lambda records: 1 / 0])
    memory = Memory()
    with (
        instrument(*memory.providers),
        sieveline.trace("id") as traced,
        suppress(ZeroDivisionError),
    ):
        pipe(RECORDS)
    with instrument():
        receipt = listeners.publisher.publish(traced.runs[0])
    sent = collector.wait_for_spans(3)
    assert [span.span_id for span in sent] == [*receipt.step_span_ids, receipt.span_id]
    assert [(s.name, s.start_ns, s.end_ns, s.failed, s.attributes) for s in sent] == [
        (
            s.name,
            s.start_time,
            s.end_time,
            not s.status.is_ok,
            json.loads(s.to_json())["attributes"],
        )
        for s in memory.spans()
    ]


def test_a_full_batch_of_the_largest_spans_fits_grpc(collector, setenv):
    setenv(collector.env("grpc"))
    rows = [{"id": f"{number:036}"} for number in range(200)]
    with instrument(log_level="error") as handle:
        for _ in range(300):
            sieveline.trim_to_budget(rows, 0)
        assert handle.flush(30)
    assert len(collector.wait_for_spans(600)) == 600


WORKERS = {
    "fork": """
        if os.fork() == 0:
            work(0); work(1)
            sys.exit()
        os.wait()
    """,
    "process": """
        for _ in range(2):
            child = fork.Process(target=work, args=[0]); child.start(); child.join()
    """,
    "pool": """
        with fork.Pool(2) as pool:
            pool.map(work, range(2))
    """,
    "executor": """
        from concurrent.futures import ProcessPoolExecutor
        with ProcessPoolExecutor(2, fork) as pool:
            list(pool.map(work, range(2)))
    """,
}


@pytest.mark.parametrize(
    ("kind", "protocol"), [*((kind, PROTOCOLS[0]) for kind in WORKERS), ("process", "grpc")]
)
def test_forked_workers_send_their_own_runs_once(collector, kind, protocol):
    body = """
        import multiprocessing
        fork = multiprocessing.get_context("fork")
        def work(_):
            tool("child")(RECORDS[:1])
        handle = sieveline.instrument()
        tool("parent")(); handle.flush(); tool("parent")()
    """
    named = {"OTEL_RESOURCE_ATTRIBUTES": "service.instance.id=pod"} if kind == "process" else {}
    run_script(body.rstrip() + WORKERS[kind], collector.env(protocol) | named)
    wait_until(lambda: collector.total("sieveline.runs") == 4)
    assert len(collector.wait_for_spans(12)) == 12
    assert collector.total("sieveline.run.duration") == 4
    instances = {"parent": set(), "child": set()}
    for point in collector.latest("sieveline.runs"):
        instances[point.attributes["tool"]].add(point.resource["service.instance.id"])
    assert len(instances["parent"]) == 1 and instances["parent"].isdisjoint(instances["child"])
    assert not named or (instances["parent"], len(instances["child"])) == ({"pod"}, 2)


def test_the_first_hit_does_not_wait_for_the_interval_or_the_sampler(collector, setenv):
    setenv(collector.env() | {"OTEL_TRACES_SAMPLER": "always_off"})
    setenv({"OTEL_METRIC_EXPORT_INTERVAL": NEVER})
    with instrument(), instrument():
        tool()()
        wait_until(lambda: collector.total("sieveline.quarantine.hits") == 1)
    assert collector.spans == []


def test_metrics_go_at_each_interval_and_outlast_an_outage(collector, setenv):
    setenv(collector.env() | {"OTEL_METRIC_EXPORT_INTERVAL": "100"})
    collector.stop()
    with instrument():
        tool()(RECORDS[:1])
        time.sleep(0.3)
        collector.start()
        wait_until(lambda: collector.total("sieveline.runs") == 1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_collector_that_never_answers_holds_neither_calls_nor_the_exit(protocol):
    with socket.create_server((HOST, 0)) as silent:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{HOST}:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "100000",  # longer than the script may run
        }
        done = run_script("sieveline.instrument(); [tool()() for _ in range(300)]", env)
    assert "sieveline.flush_timed_out" in done.stderr


def test_calls_return_while_a_flush_is_stuck(setenv):
    with socket.create_server((HOST, 0)) as silent:
        setenv({"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{HOST}:{silent.getsockname()[1]}"})
        handle = instrument(log_level="error")
        try:
            assert tool()() == RECORDS[:1]
            assert not handle.flush(0.05)
            assert tool()() == RECORDS[:1]
        finally:
            handle.close(0)


@pytest.mark.parametrize(
    ("variables", "paths"),
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "URL"}, {"/v1/traces", "/v1/metrics", "/v1/logs"}),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "URL/spans"}, {"/spans"}),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "URL", "OTEL_SDK_DISABLED": "TRUE"}, set()),
        (
            {
                "OTEL_EXPORTER_OTLP_ENDPOINT": "URL",
                "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
                "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL": "http/protobuf",
                "OTEL_TRACES_EXPORTER": "none",
                "OTEL_LOGS_EXPORTER": "none",
            },
            {"/v1/metrics"},
        ),
    ],
)
def test_the_standard_variables(variables, paths, setenv):
    seen = set()
    with receiving(lambda path, headers, _: seen.add((path, headers["X-Team"]))) as url:
        setenv({name: value.replace("URL", url) for name, value in variables.items()})
        setenv({"OTEL_EXPORTER_OTLP_HEADERS": "x-team=blue"})
        with instrument() as handle:
            tool()()
            handle.flush(30)
    assert seen == {(path, "blue") for path in paths}


def test_with_no_variables_nothing_is_sent_anywhere():
    assert [settings.exporter_names(signal) for signal in ("traces", "metrics", "logs")] == [[]] * 3


def test_the_console_exporter_keeps_off_stdout(setenv, capsys):
    setenv({"OTEL_TRACES_EXPORTER": "console,zipkin"})
    with instrument():
        tool()()
    out, err = capsys.readouterr()
    assert out == "" and '"name": "sieveline.dedupe"' in err and "exporter_ignored" in err


def test_an_unknown_protocol_is_named(setenv):
    setenv({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "thrift"})
    with pytest.raises(PolicyError, match="thrift"):
        instrument()
