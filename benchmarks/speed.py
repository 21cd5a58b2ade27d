"""Times sieveline beside its peers, then every feature through every way in.

python -m benchmarks.speed DATA [--only pipelines] [--cases plain,cold] [--kinds code,th] [--cpu]
"""

import argparse
import gc
import json
import statistics
import sys
import time
from functools import partial

import contexel

import sieveline
from benchmarks import audit, features, logs, pipelines, proxy, ways_in, whole_results
from benchmarks.kinds import KINDS, texts
from benchmarks.log_data import builds
from benchmarks.timing import duration, header, least_rounds, once, paired, peak_bytes, row
from benchmarks.workload import SIZES, build, hits, stage_parameters


def stages(data):
    header("One stage, called directly", "Stage", *(f"{size:,} records" for size in SIZES))
    for name, parameters in stage_parameters(screened="snippet").items():
        calls = [_direct(library, name, parameters) for library in (sieveline, contexel)]
        timings = [
            paired(calls, partial(hits, data, size), 0.2, least_rounds(size)) for size in SIZES
        ]
        row(f"`{name}`", *(f"{duration(times[0])} ({ratio:.1f}×)" for times, ratio in timings))


def _direct(library, name, parameters):
    function = getattr(library, name)
    return lambda records: function(records, **parameters)


def scaling(data):
    header("Ten times the input", "Input", "Time", "Grows by", "Peak memory", "Grows by")

    def one_field(size):
        english, russian = (" ".join(texts(data, kind)[::50]) for kind in ("prose", "ru"))
        snippet = (english[:90_000] + russian[:10_000]) * (size // 10**5)
        [record] = json.loads(hits(data, 1))
        return json.dumps([record | {"source": "docs", "snippet": snippet}])

    pipe = build(sieveline)

    def traced(records):
        with sieveline.trace(id_field="id"):
            pipe(records)

    for label, make, size in (
        ("100,000 records", partial(hits, data), 10_000),
        ("One 10 MB field", one_field, 1_000_000),
    ):
        for suffix, call in ("", pipe), (", traced", traced):
            small, large = (_cost(call, make(count)) for count in (size, size * 10))
            growth = [f"{after / before:.1f}" for before, after in zip(small, large, strict=True)]
            row(
                label + suffix, duration(large[0]), growth[0], f"{large[1] / 1e6:.0f} MB", growth[1]
            )


def _cost(call, text):
    seconds = statistics.median(once(call, text) for _ in range(3))
    records = json.loads(text)
    gc.collect()
    peak = peak_bytes(call, records)
    return seconds, peak


def _listed(text):
    return text.split(",")


def _options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", help="the folder with logs/, qa/, relevance/ and tool_outputs/")
    add("--only", type=_listed, help="some of the parts, with commas between them")
    add("--held-out", action="store_true", help="the texts and questions kept from tuning")
    add = parser.add_argument_group("for the part `pipelines`").add_argument
    add("--cases", type=_listed, help="of first, cold, plain, traced, on, usual and policy")
    add("--kinds", type=_listed, default=list(KINDS), help=f"of {', '.join(KINDS)}")
    add("--sizes", type=lambda text: list(map(int, _listed(text))), help="of 20, 1000 and 10000")
    add("--chart", help="draws the first table in this SVG file")
    add(
        "--cpu",
        dest="clock",
        action="store_const",
        const=time.thread_time,
        default=time.perf_counter,
        help="processor time, for a busy machine; it leaves out the wait for the disk",
    )
    return parser.parse_args()


def main():
    options = _options()
    parts = {
        "pipelines": partial(pipelines.tables, options=options),
        "stages": stages,
        "scaling": scaling,
        "peers": whole_results.table,
        "logs": lambda data: logs.survival(builds(data, options.held_out)),
        "features": features.table,
        "calls": ways_in.calls,
        "proxy": proxy.latency,
        "proxy-memory": partial(proxy.memory, calls=5_000),
        "adapters": proxy.adapters,
        "start": ways_in.start,
        "audit": audit.commands,
    }
    for name in options.only or parts:
        like_contexel = name == "stages"
        sieveline.tokens.set_tokenizer(sieveline.tokens.estimate if like_contexel else None)
        start = time.monotonic()
        parts[name](options.data)
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
