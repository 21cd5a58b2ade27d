import tracemalloc
from functools import partial

import pytest

from sieveline import focus, quarantine, redact, rescore
from sieveline.stages.text import tally


def peak_per_byte(call, unit, size):
    call([{"snippet": unit * 20_000}])  # imports and compiles
    records = [{"snippet": unit * (size // len(unit.encode()))}]
    tracemalloc.start()
    try:
        call(records)
        return tracemalloc.get_traced_memory()[1] / size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("call", "unit", "most"),
    [
        (quarantine, "%41", 12),
        (quarantine, "\ufdfa", 12),
        (quarantine, "&lt;. ", 20),
        (partial(quarantine, patterns="x"), "ab  ", 12),
        (partial(rescore, query="a b c"), "a ", 12),
        (partial(rescore, query="a aa b", match="substring"), "a", 20),
        (partial(rescore, query="a b c", match="stem"), "ab ", 15),
        (partial(focus, query="disk", max_tokens=50), "ab\n", 40),
        (redact, "ann@example.com ", 25),
    ],
)
def test_memory_follows_the_text_and_not_its_matches(call, unit, most, monkeypatch):
    monkeypatch.setattr(tally, "_CHUNK", 1 << 14)
    monkeypatch.setitem(focus.__globals__, "_LEAST_READ", 5_000)
    # The peak is the whole process's, so other threads can only add to one measurement.
    assert min(peak_per_byte(call, unit, 200_000) for _ in range(2)) < most
