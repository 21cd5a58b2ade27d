"""Paired timings on fresh input."""

import gc
import json
import os
import statistics
import time
import tracemalloc
from functools import partial
from pathlib import Path


def once(fn, text, clock=time.perf_counter):
    value = json.loads(text)
    start = clock()
    fn(value)
    return clock() - start


def paired(contenders, make_input, seconds=1.5, at_least=5):
    """The median seconds of each contender, and the median of second / first over the rounds.

    Each round has new input, parsed afresh for each contender. They take turns at going first.
    """
    for contender in contenders:
        once(contender, make_input(-1))  # imports, and patterns compiled on first use
    gc.collect()
    gc.freeze()  # or the collector's cost would depend on which benchmarks ran before
    rounds = []
    deadline = time.perf_counter() + seconds
    while len(rounds) < at_least or time.perf_counter() < deadline:
        order = list(enumerate(contenders))[:: 1 if len(rounds) % 2 else -1]
        text = make_input(len(rounds))
        taken = {index: once(fn, text) for index, fn in order}
        rounds.append([taken[index] for index in range(len(contenders))])
    gc.unfreeze()
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    return medians, statistics.median(times[-1] / times[0] for times in rounds)


def peak_bytes(fn, value):
    """The most memory that `fn(value)` holds at once, beyond what was there before."""
    tracemalloc.start()
    fn(value)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def resident_mb(process="self"):
    """Of a process, by its id. Needs Linux."""
    pages = Path(f"/proc/{process}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6


def duration(seconds):
    for unit, scale in ("s", 1), ("ms", 1e3):
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title, *cells):
    print(f"\n### {title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def least_rounds(size):
    """Enough that a small call's median is past the patterns that its first calls compile."""
    return 41 if size < 1_000 else 3


def alone(fn, make_input, size):
    """The median time of one contender on `make_input(size, seed)`, as text."""
    [seconds], _ = paired([fn], partial(make_input, size), 0, least_rounds(size))
    return duration(seconds)
