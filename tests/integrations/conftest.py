import os

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from sieveline import instrument
from tests.support.shaped_tools import policy_file

os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", FASTMCP_CHECK_FOR_UPDATES="off"
)


@pytest.fixture
def policy(tmp_path):
    return policy_file(tmp_path)


@pytest.fixture
def observing(tmp_path):
    return policy_file(tmp_path, "observe")


@pytest.fixture
def provider():
    provider = TracerProvider()
    provider.spans = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(provider.spans))
    return provider


@pytest.fixture
def audit(tmp_path, provider):
    """The path of an audit log that this process writes to."""
    with instrument(provider, audit=tmp_path / "audit.db", log_level="error"):
        yield tmp_path / "audit.db"
