"""Many calls at once, each for a tenant of its own: nothing crosses between them."""

import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import sieveline
from sieveline import bind, bound, shaped, stage, tokens
from sieveline.audit.log.entry import decode_run
from tests.support.audit_logs import entries, verdict
from tests.support.telemetry import MARKER, Memory

SOURCES = ["docs", "wiki", "mail", "code", "chat"]
BUDGET = 400
PIPE = sieveline.pipeline(
    [
        stage(sieveline.allowlist, field="source", allowed=bound("sources")),
        stage(sieveline.quarantine),
        lambda records: sieveline.dedupe(records, key="snippet"),
        stage(sieveline.trim_to_budget, max_tokens=BUDGET),
    ]
)


class Tenant:
    """Its allowlist, tokenizer and ids differ from its neighbours', and so must its results."""

    def __init__(self, number):
        self.name = f"tenant-{number}"
        self.source = SOURCES[number % len(SOURCES)]
        self.hits = number % 3
        self.records = [
            {"id": f"{self.name}/{source}/{at}", "source": source, "snippet": snippet}
            for source in SOURCES
            for at, snippet in enumerate(
                [MARKER] * self.hits + [f"fact {n} " * 9 for n in (0, *range(12))]
            )
        ]
        self.tokenizer = lambda text: len(text) // (1 + number % 7)
        self.tokenizer.__qualname__ = self.name

    @contextmanager
    def serving(self, tracer):
        with (
            bind(tenant=self.name, sources=[self.source]),
            tokens.scoped(tokenizer=self.tokenizer),
            tracer.start_as_current_span(self.name),
            sieveline.trace("id") as self.trace,
        ):
            yield

    def expected(self):
        """The result, worked out without sieveline."""
        own = [record for record in self.records if record["source"] == self.source]
        kept, spent = [], 0
        for record in [own[self.hits], *own[self.hits + 2 :]]:
            spent += self.count(record) + 2
            if spent <= BUDGET:
                kept.append(record)
        return kept

    def count(self, value):
        return self.tokenizer(json.dumps(value, separators=(",", ":")))


def as_tasks(tenants, tracer):
    everyone = asyncio.Barrier(len(tenants))

    @shaped(PIPE, name="search")
    async def search(tenant):
        await everyone.wait()
        return tenant.records

    async def call(tenant):
        with tenant.serving(tracer):
            return await search(tenant)

    async def call_all():
        return await asyncio.gather(*map(call, tenants))

    return asyncio.run(call_all())


def as_threads(tenants, tracer):
    everyone = threading.Barrier(16, timeout=60)

    @shaped(PIPE, name="search")
    def search(tenant):
        everyone.wait()
        return tenant.records

    def call(tenant):
        with tenant.serving(tracer):
            return search(tenant)

    with ThreadPoolExecutor(everyone.parties) as pool:
        return list(pool.map(call, tenants))


@pytest.fixture(autouse=True)
def threads_switch_often():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize(("call_all", "count"), [(as_tasks, 200), (as_threads, 16 * 12)])
def test_nothing_crosses_between_tenants(call_all, count, tmp_path):
    tenants = [Tenant(number) for number in range(count)]
    memory, alerts, path = Memory(), [], tmp_path / "audit.db"
    with sieveline.instrument(*memory.providers, path, on_quarantine=alerts.append):
        results = call_all(tenants, memory.providers[0].get_tracer("app"))

    assert results == [tenant.expected() for tenant in tenants]
    assert {len(result) for result in results} == {3, 6, 9, 12}  # as the tokenizers differ
    recorded = [decode_run(entry, entry.document()) for entry in entries(path)]
    traces = {}
    for span in memory.spans():
        traces.setdefault(f"{span.context.trace_id:032x}", []).append(span)
    for tenant, result in zip(tenants, results, strict=True):
        [(run, receipt)] = [pair for pair in recorded if pair[0].tenant == tenant.name]
        assert [run.id] == [traced.id for traced in tenant.trace.runs]
        check_entry(tenant, result, run)
        check_spans(tenant, result, run, traces.pop(receipt.trace_id))
        own = [alert for alert in alerts if alert.tenant == tenant.name]
        assert [(alert.run_id, alert.findings[0].record_ids) for alert in own] == [
            (run.id, tuple(f"{tenant.name}/{tenant.source}/{at}" for at in range(tenant.hits)))
        ] * bool(tenant.hits)
    assert traces == {}
    assert verdict(path).intact
    assert memory.total("runs") == count
    assert memory.total("quarantine.hits") == sum(tenant.hits for tenant in tenants)
    assert memory.total("tokens.after") == sum(map(Tenant.count, tenants, results))


def check_entry(tenant, result, run):
    assert list(run.bindings["sources"]) == [tenant.source]
    assert run.tokenizer == f"custom:{tenant.name}"
    assert list(run.ids) == [record["id"] for record in tenant.records]
    assert run.ids_at(run.delivered) == [record["id"] for record in result]
    assert run.tokens_before == tenant.count(tenant.records)
    assert run.tokens_after == tenant.count(result)


def check_spans(tenant, result, run, spans):
    *stages, root, caller = spans
    assert (caller.name, root.parent) == (tenant.name, caller.context)
    assert root.attributes["sieveline.tenant"] == tenant.name
    assert root.attributes["sieveline.tokens.after"] == tenant.count(result)
    assert {(span.parent.span_id, span.attributes["sieveline.run.id"]) for span in stages} == {
        (root.context.span_id, run.id)
    }
    dropped = [found for span in stages for found in span.attributes["sieveline.dropped.ids"]]
    assert sorted(dropped) == sorted(r["id"] for r in tenant.records if r not in result)
