import os

import pytest
import structlog
from hypothesis import HealthCheck, settings

from sieveline import tokens
from sieveline.telemetry import problems

settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def key_folder(tmp_path_factory):
    """The audit key is kept in the data folder. Fixtures of any scope must find this one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture
def new_machine(monkeypatch, tmp_path_factory):
    """Leaves the test with no key, now and each time that it is called."""

    def forget_keys():
        monkeypatch.delenv("SIEVELINE_AUDIT_KEY", raising=False)
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))

    forget_keys()
    return forget_keys


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the user's telemetry settings or audit log, or another test's set-up."""
    for name in list(os.environ):
        if name.startswith(("OTEL_", "SIEVELINE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SIEVELINE_AUDIT", str(tmp_path / "default-audit.db"))
    yield
    tokens.set_tokenizer(None)
    tokens.set_serializer(None)
    structlog.reset_defaults()
    problems.unheard.clear()


@pytest.fixture
def with_estimate(isolated):
    """For tests whose figures are worked out at four characters to a token."""
    tokens.set_tokenizer(tokens.estimate)


@pytest.fixture(scope="session")
def o200k():
    if not os.environ.get("TIKTOKEN_CACHE_DIR"):
        pytest.skip("needs the o200k_base vocabulary in TIKTOKEN_CACHE_DIR")
    return tokens.tiktoken_tokenizer("o200k_base")


@pytest.fixture(scope="session")
def tiny_vocabulary():
    """A real tiktoken encoding of single bytes and a few merges, with nothing to download."""
    import tiktoken

    from sieveline.tokens.vocabularies import Vocabulary

    merges = [b"he", b"ll", b"hell", b"hello", b"th", b"the", b" the", b"in", b"er", b'":', b'",']
    pieces = [bytes([byte]) for byte in range(256)] + merges
    encoding = tiktoken.Encoding(
        "tiny",
        pat_str=r" ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+",
        mergeable_ranks={piece: rank for rank, piece in enumerate(pieces)},
        special_tokens={"<|endoftext|>": len(pieces)},
    )
    return Vocabulary(encoding)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _failed_if_skipped((yield), collector.config)


def _failed_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report
