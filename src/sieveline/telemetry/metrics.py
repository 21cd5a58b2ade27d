"""The metrics. All but the latency histogram are read from a `Tally` when they are collected."""

import os
import threading
import weakref
from functools import partial
from typing import NamedTuple

from opentelemetry import metrics

from sieveline.engine.run import Receipt, Run
from sieveline.telemetry import names
from sieveline.telemetry.problems import Problem
from sieveline.telemetry.sdk import is_stand_in
from sieveline.telemetry.tally import Table, Tally


class Metric(NamedTuple):
    name: str
    unit: str
    table: str
    column: str  # the column "time" makes a gauge, and any other a counter
    description: str


# fmt: off
OBSERVED = tuple(Metric(f"{names.SCOPE}.{name}", *rest) for name, *rest in (
    ("runs", "{run}", "runs", "count", "Runs, failed ones included"),
    ("errors", "{run}", "errors", "count", "Runs that raised and delivered nothing"),
    ("tool.errors", "{run}", "tool_errors", "count", "Results in which the tool reported an error"),
    ("records.in", "{record}", "runs", "records_in", "Records received"),
    ("records.out", "{record}", "runs", "records_out", "Records delivered"),
    ("records.dropped", "{record}", "drops", "count", "Records dropped"),
    ("tokens.before", "{token}", "runs", "tokens_before", "Tokens received"),
    ("tokens.after", "{token}", "runs", "tokens_after", "Tokens delivered"),
    ("stage.runs", "{run}", "stages", "count", "Times that a stage ran"),
    ("stage.time", "s", "stages", "seconds", "Time spent in a stage"),
    ("stage.tokens.before", "{token}", "stages", "tokens_before", "Tokens into a stage"),
    ("stage.tokens.after", "{token}", "stages", "tokens_after", "Tokens out of a stage"),
    ("budget.overruns", "{overrun}", "runs", "overruns", "Budgets that were exceeded"),
    ("budget.emptied", "{result}", "runs", "emptied", "Results that a budget left empty"),
    ("pins.lost", "{record}", "runs", "pins_lost", "Pinned records that a budget dropped"),
    ("fields.missing", "{run}", "missing", "count", "Times that no record had a named field"),
    ("audit.failures", "{run}", "audit_failures", "count", "Audit entries that were not written"),
    ("quarantine.hits", "{hit}", "hits", "count", "Quarantine hits"),
    ("quarantine.last_hit", "s", "hits", "time", "Unix time of the latest quarantine hit"),
    ("quarantine.allowed", "{hit}", "allowed", "count", "Hits that the policy excepts"),
    ("shadow.runs", "{run}", "shadows", "count", "Runs of a shadow policy"),
    ("shadow.records.out", "{record}", "shadows", "records_out", "Records that it would deliver"),
    ("shadow.tokens.after", "{token}", "shadows", "tokens_after", "Tokens that it would deliver"),
    ("shadow.hits", "{hit}", "shadows", "hits", "Quarantine hits that it would have"),
    ("shadow.errors", "{run}", "shadows", "errors", "Its runs that raised or went unrecorded"),
    ("problems", "{problem}", "problems", "count", "Problems that have an alert rule"),
    ("problem.last_seen", "s", "problems", "time", "Unix time of the latest problem of a kind"),
    ("policy.last_used", "s", "policies", "time", "Unix time of a policy version's latest run"),
))
# fmt: on
DURATION = "sieveline.run.duration"

_BOUNDS = (1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """Uses `provider`, or whichever provider the application has set by the time of a run."""

    def __init__(self, provider: metrics.MeterProvider | None = None) -> None:
        self._provider = provider

    def record(self, run: Run, receipt: Receipt) -> bool:
        """Counts a run, and says whether an alert rule is waiting for it."""
        instruments = self._instruments()
        if run.shadow_of:
            instruments.tally.add_shadow(run, receipt)
            return False
        tool, urgent = instruments.tally.add(run, receipt)
        instruments.duration.record((run.end_ns - run.start_ns) / 1e9, {"tool": tool})
        return urgent

    def record_problem(self, problem: Problem) -> None:
        self._instruments().tally.add_problem(problem)

    def _instruments(self) -> "_Instruments":
        provider = self._provider or metrics.get_meter_provider()
        return _registered.get(id(provider)) or _register(provider)


class _Instruments(NamedTuple):
    tally: Tally
    duration: metrics.Histogram


# A meter keeps the first callback given for a name, so each provider has one tally for good.
# The key is its `id`, since logfire's cannot be hashed.
_registered: dict[int, _Instruments] = {}
_registering = threading.Lock()


def _register(provider: metrics.MeterProvider) -> _Instruments:
    with _registering:
        key = id(provider)
        if key not in _registered:
            _registered[key] = _instruments(provider)
            weakref.finalize(provider, _registered.pop, key).atexit = False
        return _registered[key]


def _instruments(provider: metrics.MeterProvider) -> _Instruments:
    tally = Tally()
    # The API's stand-in would claim the names on the real provider, once that is set.
    meter = (
        metrics.NoOpMeter(names.SCOPE) if is_stand_in(provider) else provider.get_meter(names.SCOPE)
    )
    for metric in OBSERVED:
        callbacks = [partial(_observe, tally, metric)]
        if metric.column == "time":
            meter.create_observable_gauge(metric.name, callbacks, metric.unit, metric.description)
        else:
            meter.create_observable_counter(metric.name, callbacks, metric.unit, metric.description)
    duration = meter.create_histogram(
        DURATION, "s", "Time that a run took", explicit_bucket_boundaries_advisory=_BOUNDS
    )
    return _Instruments(tally, duration)


def _observe(tally: Tally, metric: Metric, _: metrics.CallbackOptions) -> list[metrics.Observation]:
    table: Table = getattr(tally, metric.table)
    column = table.columns.index(metric.column)
    with tally.lock:
        rows = [(key, row[column]) for key, row in table.items()]
    return [
        metrics.Observation(value, dict(zip(table.labels, key, strict=True))) for key, value in rows
    ]


def _forget_the_parent() -> None:
    global _registering
    _registering = threading.Lock()
    for instruments in list(_registered.values()):
        instruments.tally.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parent)
