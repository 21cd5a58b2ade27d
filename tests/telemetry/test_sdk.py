"""The private names that are used work today, and their loss would break no call or alert."""

import io
import math
from dataclasses import dataclass

import pytest
import urllib3
from opentelemetry import context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader

from sieveline import Webhook, instrument
from sieveline.telemetry import sdk
from tests.support.servers import receiving
from tests.support.telemetry import RECORDS, tool


@pytest.mark.parametrize("renamed", [False, True])
def test_the_applications_metrics_are_pushed_if_their_readers_can_be_found(renamed, monkeypatch):
    if renamed:
        monkeypatch.setattr(sdk, "_READER_LISTS", ["_gone"])
    out = io.StringIO()
    reader = PeriodicExportingMetricReader(ConsoleMetricExporter(out=out), math.inf)
    with instrument(meter_provider=MeterProvider([reader], shutdown_on_exit=False)) as handle:
        assert tool()() == RECORDS[:1]
        assert handle.flush(30)
    assert ("sieveline.quarantine.hits" in out.getvalue()) is not renamed


def test_metrics_from_the_variables_need_no_private_name(monkeypatch, capsys):
    monkeypatch.setattr(sdk, "_READER_LISTS", ["_gone"])
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "console")
    with instrument() as handle:
        tool()()
        assert handle.flush(30)
        assert "sieveline.quarantine.last_hit" in capsys.readouterr().err


def test_a_webhook_asks_not_to_be_traced(monkeypatch):
    usual, suppressed = urllib3.PoolManager.urlopen, []

    def traced_open(*args, **kwargs):
        suppressed.append(context.get_value(context._SUPPRESS_INSTRUMENTATION_KEY))
        return usual(*args, **kwargs)

    monkeypatch.setattr(urllib3.PoolManager, "urlopen", traced_open)
    with receiving(lambda *_: None) as url, instrument(on_quarantine=Webhook(url)):
        tool()()
    assert suppressed == [True]


def test_a_wrapped_provider_that_cannot_be_hashed_is_counted_and_pushed():
    @dataclass  # as logfire's is
    class Wrapper:
        provider: MeterProvider

        def get_meter(self, name):
            return self.provider.get_meter(name)

    out = io.StringIO()
    reader = PeriodicExportingMetricReader(ConsoleMetricExporter(out=out), math.inf)
    with instrument(meter_provider=Wrapper(MeterProvider([reader], shutdown_on_exit=False))):
        tool()()
    assert "sieveline.quarantine.last_hit" in out.getvalue()
