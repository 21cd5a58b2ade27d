import json

from opentelemetry.exporter.zipkin.json import ZipkinExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import sieveline
from tests.support.servers import wait_until
from tests.support.stack import get_json, jaeger
from tests.support.telemetry import RECORDS, tool


def test_jaeger_shows_the_tree_and_finds_runs():
    with jaeger() as (intake, ui):
        provider = TracerProvider(resource=Resource.create({"service.name": "agent"}))
        provider.add_span_processor(BatchSpanProcessor(ZipkinExporter(endpoint=intake)))
        with sieveline.instrument(provider), sieveline.trace() as traced:
            with provider.get_tracer("agent").start_as_current_span("turn"):
                tool()()
            tool(action="flag")(RECORDS[:1])
        provider.shutdown()

        def search(tags):
            found = get_json(f"{ui}/api/traces", service="agent", tags=json.dumps(tags))["data"]
            return {trace["traceID"].zfill(32): trace["spans"] for trace in found}

        wait_until(lambda: sum(map(len, search({}).values())) == 7)
        (_, hit), (clean_run, clean) = traced.recorded
        fingerprint = clean_run.policy.fingerprint
        assert [*search({"sieveline.policy.fingerprint": fingerprint})] == [clean.trace_id]
        assert [*search({"sieveline.quarantine.hits": "1"})] == [hit.trace_id]
        [spans] = search({"sieveline.quarantine.hit": "true"}).values()
    names = {span["spanID"]: span["operationName"] for span in spans}
    assert {s["operationName"]: [names[r["spanID"]] for r in s["references"]] for s in spans} == {
        "turn": [],
        "sieveline.run": ["turn"],
        "sieveline.quarantine": ["sieveline.run"],
        "sieveline.dedupe": ["sieveline.run"],
    }
