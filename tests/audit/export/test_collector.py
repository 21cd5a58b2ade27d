import json
import os
import shutil
import subprocess
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import sieveline as sl
from sieveline.audit.export.batches import MAX_REQUEST_BYTES
from sieveline.audit.export.collector import export
from sieveline.audit.export.endpoints import endpoints
from sieveline.audit.export.transports import ReceiverBusy, Undelivered
from sieveline.audit.export.watcher import Watcher
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.entry import Entry
from sieveline.audit.log.prune import prune
from sieveline.audit.log.store import Query
from tests.support.audit_logs import DAY, PIPE, ROWS, entries, reading, tamper, write_days
from tests.support.exports import AWKWARD_IDS, COMMAND, Several, command, record, send
from tests.support.fortnight import write_fortnight
from tests.support.otlp import Collector
from tests.support.servers import receiving, running, wait_until

EVERYTHING = Query()
UNENCODABLE = "UPDATE entries SET body = json_set(CAST(body AS TEXT), '$.time_ns', -5)"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.db"


def run_ids(spans):
    return {span.attributes["sieveline.run.id"] for span in spans}


def test_exported_spans_equal_the_live_ones(log, tmp_path):
    with Collector() as collector:
        provider = TracerProvider(shutdown_on_exit=False)
        exporter = OTLPSpanExporter(f"{collector.http_endpoint}/v1/traces")
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        with sl.instrument(provider, audit=log, log_level="error"), sl.trace() as traced:
            with provider.get_tracer("app").start_as_current_span("caller"), sl.bind(tenant="t"):
                PIPE([{"id": id_, "text": "same", "n": 1} for id_ in AWKWARD_IDS])
            with suppress(sl.InputError):
                sl.rank([{"n": 1}, {"n": "x"}], by="n")

        def arrived(count=5):
            spans = collector.wait_for_spans(count)
            collector.spans.clear()
            own = [span._replace(resource={}) for span in spans if span.name != "caller"]
            return sorted(own, key=lambda span: span.span_id)

        live = arrived(6)
        assert sum(span.failed for span in live) == 2
        send(log, collector.http_endpoint)
        assert arrived() == live
        send(log, collector.grpc_endpoint, transport="grpc")
        assert arrived() == live
        traced.export(collector.http_endpoint)
        assert arrived() == live

        def post(signal, body):
            url, kind = f"{collector.http_endpoint}/v1/{signal}", "application/json"
            requests.post(url, body, headers={"Content-Type": kind}).raise_for_status()

        as_json = "audit", "export", "--audit", log, "--format", "otlp-json"
        post("traces", command(*as_json).stdout)
        assert arrived() == live
        traced.export(tmp_path / "trace.json")
        post("traces", (tmp_path / "trace.json").read_bytes())
        assert arrived() == live
        post("logs", command(*as_json, "--signal", "logs").stdout)
        wait_until(lambda: len(collector.logs) == 6)
        assert collector.logs[:2] == collector.logs[2:4] == collector.logs[4:]


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_a_receiver_stopped_halfway_gets_every_run_in_the_end(log, transport):
    write_fortnight(log, 700)
    stored = [entry.document() for entry in entries(log)]
    with Collector() as collector:
        url = getattr(collector, f"{transport}_endpoint")

        def stop_after_a_batch():
            if done := watcher.runs["traces"]:
                # rotel confirms before it forwards, and a kill would lose what it holds.
                collector.wait_for_spans(sum(len(run["steps"]) + 1 for run in stored[:done]))
                collector.stop()

        watcher = Watcher(advance=stop_after_a_batch)
        with pytest.raises(ReceiverBusy):
            send(log, url, transport=transport, watcher=watcher, patience=0)
        assert 0 < watcher.runs["traces"] < 700
        collector.start()
        resumed = send(log, url, transport=transport)
        assert resumed.runs == {"traces": 700 - watcher.runs["traces"], "logs": 700}
        wanted = {id_ for run in stored for id_ in (run["span_id"], *run["step_span_ids"])}
        wait_until(lambda: {span.span_id for span in collector.spans} == wanted)
        wait_until(lambda: len(collector.logs) == 700)
        assert send(log, url, transport=transport).runs == {"traces": 0, "logs": 0}


def test_following_waits_out_an_outage(log, tmp_path, monkeypatch):
    record(log)
    said = tmp_path / "stderr"
    with Collector() as collector, said.open("w") as stderr:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.http_endpoint)
        follow = [*COMMAND, "audit", "export", "--audit", log, "--follow"]
        with running(follow, stderr=stderr, stdout=subprocess.DEVNULL):
            monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
            wait_until(lambda: collector.spans and collector.logs)
            collector.stop()
            record(log)
            wait_until(lambda: "trying again" in said.read_text())
            collector.start()
            wait_until(lambda: len(run_ids(collector.spans)) == 2)


def follow_through(log, monkeypatch, change):
    """The checkpoints that a follower sends before and after `change`, and what it reports."""
    steps, sent, watcher = iter([change, lambda: None]), [], Watcher()

    def receive(_path, _headers, body):
        resources = ExportLogsServiceRequest.FromString(body).resource_logs
        for found in (r for resource in resources for r in resource.scope_logs[0].log_records):
            facts = {pair.key: pair.value.string_value for pair in found.attributes}
            sent.append(facts["sieveline.audit.checkpoint"])

    pause = SimpleNamespace(sleep=lambda _: next(steps)())
    monkeypatch.setattr("sieveline.audit.export.collector.time", pause)
    with receiving(receive) as url, reading(log) as store, suppress(StopIteration):
        export(store, endpoints(url, ["logs"]), EVERYTHING, watcher, follow=True)
    return sent, " ".join(watcher.faults)


@pytest.mark.parametrize("later", [1, 2, 5])
def test_following_across_a_restore_sends_the_new_entries(log, tmp_path, monkeypatch, later):
    write_days(log, [1])
    backup, written = shutil.copy(log, tmp_path / "backup"), write_days(log, [2, 3])

    def restore():
        shutil.copyfile(backup, log)
        written.extend(write_days(log, range(later)))

    sent, reported = follow_through(log, monkeypatch, restore)
    assert set(written) < set(sent) and "restored" in reported


@pytest.mark.parametrize("is_near", [True, False])
def test_following_across_a_move_sends_the_rest_or_says_so(tmp_path, monkeypatch, is_near):
    log = tmp_path / "logs" / "audit.db"
    written = write_days(log, [1])

    def move():
        last_of_the_old = write_days(log, [2])
        log.rename((log.parent if is_near else tmp_path) / "old.db")
        written.extend(last_of_the_old * is_near + write_days(log, [3]))

    sent, reported = follow_through(log, monkeypatch, move)
    assert (sent, "after 1 were not exported" in reported) == (written, not is_near)


def test_a_receiver_without_logs_gets_the_spans_and_no_log_record_is_lost(log):
    record(log)
    takes = ["/v1/traces"]
    with receiving(lambda path, *_: 200 if path in takes else 404) as url:
        done = command("audit", "export", "--audit", log, "--to", url)
        assert done.returncode == 0
        assert "takes no log records" in done.stderr and "1 run as spans" in done.stderr
        named = command("audit", "export", "--audit", log, "--to", url, "--signal", "logs")
        assert named.returncode == 1
        takes.append("/v1/logs")
        assert send(log, url).runs == {"traces": 0, "logs": 1}
        takes.pop()
        record(log)
        with pytest.raises(Undelivered, match="404"):  # it did take them, so something broke
            send(log, url)


@pytest.mark.parametrize(
    ("kind", "body"), [("text/html", b"<!doctype html>"), ("text/plain", b"welcome")]
)
def test_a_200_is_not_always_a_confirmation(log, kind, body):
    record(log)
    with (
        receiving(lambda *_: (200, {"Content-Type": kind}, body)) as url,
        pytest.raises(Undelivered, match="not OTLP"),
    ):
        send(log, url)
    with reading(log) as store:
        assert store.cursors() == {}


@pytest.mark.parametrize("status", [302, 400, 401, 404, 503])
def test_a_refusal_names_no_secret(log, status):
    record(log)
    with receiving(lambda *_: status) as url, pytest.raises(Undelivered) as failure:
        send(log, url.replace("//", "//me:hunter2@") + "?key=hunter2", patience=0)
    assert str(status) in str(failure.value) and "hunter2" not in str(failure.value)


def test_a_filter_leaves_other_runs_for_later(log):
    write_days(log, [1, 2, 3])
    record(log, tool="other")
    with receiving(lambda *_: None) as url:
        queries = Query(tool="other"), Query(tool="other"), Query(since_ns=3 * DAY)
        sent = [send(log, url, q).runs["traces"] for q in (*queries, Query(tenant="acme"), Query())]
        assert sent == [1, 0, 2, 3, 4]
        assert send(log, url + "/elsewhere").runs["traces"] == 4
        assert send(log, url, from_start=True).runs["traces"] == 4


def test_a_large_entry_arrives_whole_in_small_requests(log):
    record(log, [f"{n}{'語' * 300}" for n in range(3000)])
    bodies = []
    with receiving(lambda _, __, body: bodies.append(body)) as url:
        send(log, url, signals=["logs"])
    assert len(bodies) > 1 and max(map(len, bodies)) <= MAX_REQUEST_BYTES
    requests = map(ExportLogsServiceRequest.FromString, bodies)
    parts = [
        part
        for r in requests
        for group in r.resource_logs
        for part in group.scope_logs[0].log_records
    ]
    text = "".join(part.body.string_value for part in parts)
    facts = {pair.key: pair.value.string_value for pair in parts[0].attributes}
    name, seq, own = Checkpoint.parse(facts["sieveline.audit.checkpoint"])
    prev, key, signature = (facts[f"sieveline.audit.{n}"] for n in ("prev", "key", "signature"))
    assert Entry(name, seq, prev, own, text.encode(), key, signature).has_own_signature
    assert len(json.loads(text)["ids"]) == 3000


@pytest.mark.parametrize(
    "damage", ["DELETE FROM entries", "UPDATE entries SET body = '{'", UNENCODABLE]
)
def test_the_cursor_stays_before_an_entry_that_could_not_be_sent(log, damage):
    write_days(log, [1, 2, 3])
    tamper(log, f"{damage} WHERE seq = 2")
    with receiving(lambda *_: None) as url:
        watcher = send(log, url)
    assert watcher.runs["traces"] == 2
    assert len(watcher.faults) == (2 if damage == UNENCODABLE else 1)  # it fails its hash too
    with reading(log) as store:
        assert list(store.cursors().values()) == [1, 1]


def test_entries_that_went_away_are_noticed(log):
    write_days(log, [1])
    with receiving(lambda *_: None) as url:
        send(log, url)
        write_days(log, [2, 3])
        with reading(log) as store:
            prune(store, 3 * DAY)
        [fault] = send(log, url).faults
        assert "2 to 2" in fault and "before they were exported" in fault
        tamper(log, "DELETE FROM entries WHERE seq > 3")
        with pytest.raises(Undelivered, match="no longer there"):
            send(log, url)


def test_each_log_of_a_store_has_its_own_cursor(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda _: tmp_path / "state")
    paths = tmp_path / "one.db", tmp_path / "two.db"
    write_days(paths[0], [1, 2, 3])
    write_days(paths[1], [1])
    with receiving(lambda *_: None) as url, closing(Several(*paths)) as store:
        for expected in 4, 1:
            export(store, endpoints(url), EVERYTHING, watcher := Watcher())
            assert watcher.runs["traces"] == expected
            record(paths[1])


def test_headers_go_only_to_the_host_that_they_are_for(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-api-key=a%20b")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    with sl.trace() as traced:
        PIPE(ROWS)
    seen = []
    with receiving(lambda path, got, body: seen.append((path, got["x-api-key"], body[:2]))) as url:
        traced.export(f"{url}/v1/traces")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{url}/own")
        traced.export()
    assert seen == [("/v1/traces", "a b", b"\x1f\x8b"), ("/own", "a b", b"\x1f\x8b")]
    assert endpoints("http://other.example", ["traces"])[0].headers == {}


def test_a_read_only_log_has_its_cursors_in_the_state_folder(log, tmp_path, monkeypatch):
    write_days(log, [1, 2])
    before = log.read_bytes()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(os, "access", lambda _, mode: mode == os.R_OK)  # root may write to anything
    with receiving(lambda *_: None) as url:
        assert [send(log, url).runs["traces"] for _ in range(2)] == [2, 0]
    assert log.read_bytes() == before
