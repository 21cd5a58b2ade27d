"""Receivers that reject, cap and pause, over HTTP and gRPC."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.utils import formatdate

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

import sieveline as sl
from sieveline.audit.export import transports
from sieveline.audit.export.transports import ReceiverBusy, Undelivered
from tests.support.audit_logs import PIPE, ROWS, entries, recording
from tests.support.exports import command, record, send
from tests.support.servers import HOST, receiving

RUNS = 40
PAUSE = 120
REJECTION = service.ExportTraceServiceResponse(
    partial_success={"rejected_spans": 1, "error_message": "too old"}
).SerializeToString()


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "audit.db"
    with recording(path):
        for _ in range(RUNS):
            PIPE(ROWS)
    return path


@pytest.fixture
def sleeps(monkeypatch):
    """The pauses between tries, which are not really taken."""
    taken = []
    clock = {"sleep": taken.append, "monotonic": lambda: sum(taken)}
    monkeypatch.setattr(transports, "time", type("Clock", (), clock))
    return taken


def span_ids(body):
    groups = service.ExportTraceServiceRequest.FromString(body).resource_spans
    return [span.span_id.hex() for group in groups for span in group.scope_spans[0].spans]


def stored_span_ids(log):
    runs = [entry.document() for entry in entries(log)]
    return Counter(id_ for run in runs for id_ in (run["span_id"], *run["step_span_ids"]))


@contextmanager
def grpc_receiver(handle, cap=4 << 20):
    """It takes traces only."""
    method = {"Export": grpc.unary_unary_rpc_method_handler(handle)}
    name = "opentelemetry.proto.collector.trace.v1.TraceService"
    server = grpc.server(
        ThreadPoolExecutor(1),
        [grpc.method_handlers_generic_handler(name, method)],
        options=[("grpc.max_receive_message_length", cap)],
    )
    url = f"http://{HOST}:{server.add_insecure_port(f'{HOST}:0')}"
    server.start()
    try:
        yield url
    finally:
        server.stop(0)


def ask_for_a_pause(context):
    status = Status(code=8)
    status.details.add().Pack(RetryInfo(retry_delay={"seconds": PAUSE}))
    context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
    context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "slow down")


@pytest.mark.parametrize("cap", [1_200, 9_000])  # under one run, and a few runs
@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_each_span_goes_once_through_a_rejection_a_cap_and_a_pause(log, sleeps, transport, cap):
    taken, requests = Counter(), []

    def take(body):
        """None asks for a pause."""
        requests.append(body)
        if len(requests) == 3:
            return None
        taken.update(span_ids(body))
        return REJECTION if len(requests) == 2 else b""

    def over_http(_path, _headers, body):
        if len(body) > cap:
            return 413
        answer = take(body)
        if answer is None:
            return 429, {"Retry-After": formatdate(time.time() + PAUSE, usegmt=True)}
        return 200, {}, answer

    def over_grpc(body, context):
        answer = take(body)
        return ask_for_a_pause(context) if answer is None else answer

    receiver = receiving(over_http) if transport == "http" else grpc_receiver(over_grpc, cap)
    with receiver as url:
        first, second = [send(log, url, signals=["traces"], transport=transport) for _ in range(2)]
    assert taken == stored_span_ids(log)
    assert (first.runs["traces"], len(first.faults)) == (RUNS, 1)
    assert (second.runs["traces"], len(second.faults)) == (0, 0)
    assert sleeps == [pytest.approx(PAUSE, abs=30)]


def test_an_export_that_fails_between_split_requests_repeats_nothing(log):
    taken, answers = Counter(), [200, 401, 200]

    def handle(_path, _headers, body):
        if len(body) > 9_000:
            return 413
        status = answers.pop(0) if answers else 200
        taken.update(span_ids(body) if status == 200 else [])
        return status

    with receiving(handle) as url:
        with pytest.raises(Undelivered, match="401"):
            send(log, url, signals=["traces"])
        send(log, url, signals=["traces"])
    assert taken == stored_span_ids(log)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((200, {}, REJECTION), "rejected 1 of a batch (too old)"),
        ((200, {"Content-Type": "json"}, b'{"partialSuccess":{"rejectedSpans":"1"}}'), "rejected"),
        (413, "over its size limit"),
    ],
)
def test_what_was_not_taken_is_reported(tmp_path, answer, said):
    path = tmp_path / "audit.db"
    with sl.trace() as traced:
        record(path)
    with receiving(lambda *_: answer) as url:
        done = command("audit", "export", "--audit", path, "--to", url, "--signal", "traces")
        with pytest.raises(sl.AuditError) as raised:
            traced.export(url)
    assert done.returncode == 1 and said in done.stderr and said in str(raised.value)


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_http_is_retried_as_specified(log, sleeps, status):
    with receiving(lambda *_: status) as url, pytest.raises(Undelivered, match=str(status)):
        send(log, url)
    assert bool(sleeps) == (status not in (408, 500))


@pytest.mark.parametrize(
    ("code", "is_retried"),
    [("DATA_LOSS", 1), ("OUT_OF_RANGE", 1), ("RESOURCE_EXHAUSTED", 0), ("INTERNAL", 0)],
)
def test_grpc_is_retried_as_specified(log, code, is_retried):
    with (
        grpc_receiver(lambda _, context: context.abort(grpc.StatusCode[code], "quota")) as url,
        pytest.raises(Undelivered, match=code) as raised,
    ):
        send(log, url, transport="grpc", patience=0)
    assert isinstance(raised.value, ReceiverBusy) == is_retried


def test_grpc_without_logs_gets_the_spans(log):
    with grpc_receiver(lambda *_: b"") as url:
        assert send(log, url, transport="grpc").runs == {"traces": RUNS}


def test_a_receiver_that_asks_for_pauses_without_end_is_given_up_on(log, sleeps):
    with receiving(lambda *_: (503, {"Retry-After": "60"})) as url, pytest.raises(ReceiverBusy):
        send(log, url)
    assert sum(sleeps) == 300


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/x-protobuf", Status(message="no x-id; got hunter2!\x1b").SerializeToString()),
        ("application/json", b'{"detail": [{"missing": "x-id", "got": "Bearer hunter2!"}]}'),
        ("text/plain", b"no x-id \xff hunter2!"),
    ],
)
def test_a_refusal_gives_the_receivers_reason_and_no_secret(log, monkeypatch, kind, body):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20hunter2!")
    with (
        receiving(lambda *_: (422, {"Content-Type": kind}, body)) as url,
        pytest.raises(Undelivered, match=r"422.*x-id") as raised,
    ):
        send(log, url)
    assert "hunter2" not in str(raised.value) and str(raised.value).isprintable()


def test_a_log_record_with_hits_can_be_matched_without_its_body(tmp_path):
    path, bodies = tmp_path / "audit.db", []
    with sl.bind(user="ada"):
        record(path)
    with receiving(lambda _path, _headers, body: bodies.append(body)) as url:
        send(path, url, signals=["logs"])
    [group] = ExportLogsServiceRequest.FromString(b"".join(bodies)).resource_logs
    [logged] = group.scope_logs[0].log_records
    said = {pair.key: pair.value for pair in logged.attributes}
    assert logged.severity_number == 13 and logged.observed_time_unix_nano > logged.time_unix_nano
    assert said["sieveline.quarantine.hits"].int_value == 1
    assert said["sieveline.quarantine.rules"].array_value.values
    assert said["user.id"].string_value == "ada"
