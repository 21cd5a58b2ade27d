"""Times sieveline beside contexel in one process, then every feature through every way in.

python -m benchmarks.speed DATA [--only PART,...] [--chart FILE]
"""

import argparse
import gc
import json
import statistics
import tracemalloc
from contextlib import contextmanager, nullcontext
from functools import partial

import contexel

import sieveline
from benchmarks import audit, features, proxy, ways_in, whole_results
from benchmarks.telemetry import everything_on
from benchmarks.timing import duration, header, once, paired, row
from benchmarks.workload import FIVE_STAGES, SIZES, build, corpus, hits, stage_parameters


def traced(library, pipe):
    def call(records):
        with library.trace(id_field="id"):
            pipe(records)

    return call


@contextmanager
def real_tokens():
    for library in sieveline, contexel:
        library.tokens.use_tiktoken("o200k_base")
    yield
    sieveline.tokens.set_tokenizer(sieveline.tokens.estimate)
    contexel.tokens.set_tokenizer(None)


# label, records, goal, and what differs from eight untraced stages
GOALS = [
    ("Eight stages, a new process", 20, 3, {}),
    ("Eight stages", 10_000, 5, {}),
    ("Eight stages", 1_000, 5, {}),
    ("Eight stages", 20, 3, {}),
    ("Eight stages, both traced", 20, 2, {"trace": True}),
    ("Eight stages, both traced", 1_000, 5, {"trace": True}),
    ("Eight stages, both traced", 10_000, 8, {"trace": True}),
    ("Everything on, against nothing on", 20, None, {"setup": everything_on}),
    ("Everything on, against nothing on", 1_000, 2.5, {"setup": everything_on}),
    ("Everything on, against nothing on", 10_000, 3, {"setup": everything_on}),
    ("Five stages", 10_000, 2.5, {"only": FIVE_STAGES}),
    ("Five stages, both traced", 10_000, 5, {"only": FIVE_STAGES, "trace": True}),
    (
        "Five stages, both traced, o200k_base",
        10_000,
        3,
        {"only": FIVE_STAGES, "trace": True, "setup": real_tokens, "rounds": 3},
    ),
    ("Eight stages, source code", 10_000, 5, {"kind": "code"}),
    ("Eight stages, Chinese", 1_000, 2, {"kind": "zh"}),
    ("Eight stages, Russian", 1_000, 2, {"kind": "ru"}),
    ("Eight stages, Thai", 1_000, 2, {"kind": "th"}),
    ("Eight stages, Chinese", 20, 2, {"kind": "zh"}),
    ("Eight stages, Russian", 20, 2, {"kind": "ru"}),
    ("Eight stages, Thai", 20, 2, {"kind": "th"}),
]


def compare(data, size, kind="passages", only=None, trace=False, setup=nullcontext, rounds=9):
    pipes = [(library, build(library, kind, only)) for library in (sieveline, contexel)]
    contenders = [traced(*pair) if trace else pair[1] for pair in pipes]
    with setup():
        return paired(contenders, partial(hits, data, size, kind=kind), at_least=rounds)


def goals(data, chart=None):
    header("Pipelines", "Case", "Records", "sieveline", "contexel", "Times as fast", "Goal")
    results = []
    for label, size, goal, options in GOALS:
        times, ratio = compare(data, size, **options)
        verdict = "" if goal is None else f"{goal}" if ratio >= goal else f"{goal}, missed"
        row(label, f"{size:,}", *map(duration, times), f"{ratio:.1f}", verdict)
        results.append((f"{label} ({size:,})", ratio, goal))
    if chart:
        from benchmarks.chart import draw

        draw(results, chart)


def stages(data):
    header("One stage, called directly", "Stage", *(f"{size:,} records" for size in SIZES))
    for name, parameters in stage_parameters().items():
        calls = [_direct(library, name, parameters) for library in (sieveline, contexel)]
        timings = [paired(calls, partial(hits, data, size), 0.5, 9) for size in SIZES]
        row(f"`{name}`", *(f"{duration(times[0])} ({ratio:.1f}×)" for times, ratio in timings))


def _direct(library, name, parameters):
    function = getattr(library, name)
    return lambda records: function(records, **parameters)


def scaling(data):
    header("Ten times the input", "Input", "Time", "Grows by", "Peak memory", "Grows by")

    def one_field(size):
        snippet = (corpus(data, "passages")[:90_000] + corpus(data, "ru")[:10_000]) * (
            size // 10**5
        )
        [record] = json.loads(hits(data, 1))
        return json.dumps([record | {"source": "docs", "snippet": snippet}])

    pipe = build(sieveline)
    for label, make, size in (
        ("100,000 records", partial(hits, data), 10_000),
        ("One 10 MB field", one_field, 1_000_000),
    ):
        for suffix, call in ("", pipe), (", traced", traced(sieveline, pipe)):
            small, large = (_cost(call, make(count)) for count in (size, size * 10))
            growth = [f"{after / before:.1f}" for before, after in zip(small, large, strict=True)]
            row(
                label + suffix, duration(large[0]), growth[0], f"{large[1] / 1e6:.0f} MB", growth[1]
            )


def _cost(call, text):
    seconds = statistics.median(once(call, text) for _ in range(9))
    records = json.loads(text)
    gc.collect()
    tracemalloc.start()
    call(records)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def main():
    sieveline.tokens.set_tokenizer(sieveline.tokens.estimate)  # as contexel counts
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder with qa/, relevance/ and tool_outputs/")
    parser.add_argument("--only", help="some of the parts, with commas between them")
    parser.add_argument("--chart", help="draws the pipelines' table in this SVG file")
    options = parser.parse_args()
    parts = {
        "goals": partial(goals, chart=options.chart),
        "stages": stages,
        "scaling": scaling,
        "features": features.table,
        "calls": ways_in.calls,
        "start": ways_in.start,
        "peers": whole_results.table,
        "proxy": proxy.latency,
        "proxy-memory": proxy.memory,
        "adapters": proxy.adapters,
        "audit": audit.commands,
    }
    for name in options.only.split(",") if options.only else parts:
        parts[name](options.data)


if __name__ == "__main__":
    main()
