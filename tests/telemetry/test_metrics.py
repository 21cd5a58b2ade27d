import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

import sieveline
from sieveline import PolicyError, instrument, stage
from sieveline.telemetry import tally
from tests.support.servers import HOST, free_port, listening
from tests.support.telemetry import RECORDS, Memory, tool


@pytest.fixture
def memory():
    memory = Memory()
    with instrument(*memory.providers, log_level="error"):
        yield memory


def test_the_numbers_are_the_runs(memory):
    with sieveline.trace() as traced:
        tool()()
        tool()()
    run = traced.runs[0]
    assert memory.series("runs") == {("enforce", "search"): 2}
    assert (memory.total("records.in"), memory.total("records.out")) == (6, 2)
    assert memory.total("tokens.before") == 2 * run.tokens_before
    assert memory.total("tokens.after") == 2 * run.tokens_after
    assert memory.series("records.dropped") == {
        ("enforce", "quarantined", "quarantine", "search"): 2,
        ("enforce", "duplicate", "dedupe", "search"): 2,
    }
    assert memory.series("quarantine.hits") == {("drop", "enforce", run.hits[0].rule, "search"): 2}
    assert memory.total("quarantine.last_hit") == pytest.approx(time.time(), abs=60)
    assert memory.series("stage.tokens.after")["dedupe", "search"] == 2 * run.tokens_after
    assert list(memory.series("policy.last_used")) == [
        (run.policy.fingerprint, "unnamed", "search")
    ]
    [duration] = memory.metrics()["sieveline.run.duration"].data.data_points
    assert duration.count == 2
    assert 0 < memory.total("stage.time") <= duration.sum


@pytest.mark.usefixtures("with_estimate")
def test_each_kind_of_trouble_is_counted(memory):
    sieveline.trim_to_budget(RECORDS, 1)
    sieveline.trim_to_budget(RECORDS, 1, min_records=1)
    sieveline.select(RECORDS, ["id", "title"])
    pinned = [stage(sieveline.pin, field="id", values=["a", "c"])]
    sieveline.pipeline([*pinned, stage(sieveline.trim_to_budget, max_tokens=15)])(RECORDS)
    with pytest.raises(sieveline.InputError):
        sieveline.rank([{"n": 1}, {"n": "x"}], "n")
    assert memory.total("budget.emptied") == memory.total("budget.overruns") == 1
    assert memory.total("pins.lost") == 1
    assert memory.series("fields.missing") == {("title", "select", "unnamed"): 1}
    assert memory.series("errors") == {("InputError", "rank", "unnamed"): 1}
    kinds = {kind for kind, _, _ in memory.series("problem.last_seen")}
    assert kinds == {"emptied", "overrun", "error"}


def test_invented_tool_names_are_bounded_and_lose_no_hit(memory):
    policy = sieveline.Policy.from_dict({"name": "p", "tools": [{"match": "x", "stages": []}]})
    for number in range(300):
        policy.shape(RECORDS[:1], f"invented_{number}")
    assert len(memory.series("runs")) == tally.MAX_NAMES + 1
    tool("real")()
    assert [labels[-1] for labels in memory.series("quarantine.last_hit")] == ["real"]
    for number in range(300):
        policy.shape(RECORDS, f"invented_{number}")
    assert len(memory.series("quarantine.last_hit")) == tally.MAX_NAMES + 1
    assert (memory.total("runs"), memory.total("quarantine.hits")) == (601, 301)


def test_a_pipeline_built_for_each_call_has_bounded_versions(memory):
    for budget in range(40):
        sieveline.pipeline([stage(sieveline.trim_to_budget, max_tokens=budget)], name="p")([])
    assert len(memory.series("policy.last_used")) == tally.MAX_FINGERPRINTS + 1


def test_a_full_table_still_counts(memory):
    judge = sieveline.gate(lambda record: f"reason_{record['n']}")
    judge([{"n": number} for number in range(2500)])
    assert len(memory.series("records.dropped")) == tally.MAX_SERIES + 1
    assert memory.total("records.dropped") == 2500


def test_threads_lose_no_count(memory):
    search = tool()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: search(), range(200)))
    assert memory.total("runs") == memory.total("quarantine.hits") == 200


def test_hostile_names_break_no_scrape():
    port = free_port()
    with instrument(prometheus_port=port), instrument(prometheus_port=port):
        for name in ["half \ud83d", '<!channel> "x"\n\x1b[2J', "n" * 100_000, str(2**70)]:
            tool(name)()
        sieveline.select(RECORDS, "half \ud83d")
        sieveline.quarantine(RECORDS[:1], patterns="private")
        text = urlopen(f"http://{HOST}:{port}/metrics").read().decode()
    assert not listening(port)
    families = {family.name: family for family in text_string_to_metric_families(text)}
    assert {sample.labels["tool"] for sample in families["sieveline_quarantine_hits"].samples} == {
        "half__ud83d",
        "__channel___x____2J",
        "n" * 80,
        str(2**70),
        "unnamed",
    }


def test_a_flush_does_not_double_the_applications_scrape():
    registry = CollectorRegistry()
    provider = MeterProvider([PrometheusMetricReader(registry=registry)], shutdown_on_exit=False)
    with instrument(meter_provider=provider):
        tool()()
    assert generate_latest(registry).count(b"\nsieveline_runs_total{") == 1


def test_a_port_that_another_program_has_is_an_error():
    with socket.create_server((HOST, 0)) as taken, pytest.raises(PolicyError, match="cannot serve"):
        instrument(prometheus_port=taken.getsockname()[1])
