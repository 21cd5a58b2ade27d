"""Times the eight stages through each way of calling them, and the time to start."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import sieveline as sl
from benchmarks.audit import measured
from benchmarks.everything_on import everything_on
from benchmarks.timing import alone, duration, header, row
from benchmarks.workload import SIZES, build, hits, policy_document, stage_parameters, write_policy


def ways(loop):
    pipe = build(sl)
    functions = [partial(getattr(sl, name), **given) for name, given in stage_parameters().items()]

    def one_by_one(records):
        for function in functions:
            records = function(records)

    @sl.shaped(pipe)
    async def coroutine(records):
        return records

    def policy(*args, **rule):
        return partial(sl.Policy.from_dict(policy_document(*args, **rule)).shape, tool="search")

    return {
        "Eight functions in turn": one_by_one,
        "A pipeline": pipe,
        "`@shaped`": sl.shaped(pipe)(lambda records: records),
        "`@shaped`, a coroutine": lambda records: loop.run(coroutine(records)),
        "`@shaped`, an envelope": sl.shaped(pipe, records="items")(lambda items: {"items": items}),
        "A policy, `estimate`": policy("estimate"),
        "A policy, `cautious`": policy("cautious"),
        "A policy, `o200k_base`": policy("o200k_base"),
        "A policy, an unmatched tool": policy(match="other"),
        "The default policy": partial(sl.Policy.default().shape, tool="search"),
    }


def calls(data):
    columns = [f"{size:,} records{on}" for on in ("", ", all on") for size in SIZES]
    header("The eight stages through each way in", "Way in", *columns)
    cells = defaultdict(list)
    with asyncio.Runner() as loop:
        for setup in nullcontext, everything_on:
            with setup():
                for label, call in ways(loop).items():
                    cells[label] += [alone(call, partial(hits, data), size) for size in SIZES]
    for label, times in cells.items():
        row(label, *times)


def start(data):
    header("New processes", "Command", "Median time")
    python = [sys.executable, "-c"]
    timer = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
    modules = ("sieveline", "opentelemetry.trace")
    rounds = [
        [float(subprocess.check_output([*python, timer.format(name)])) for name in modules]
        for _ in range(11)
    ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    row("`import opentelemetry.trace`", duration(theirs))
    row("`import sieveline`", f"{duration(ours)} ({ours / theirs:.2f} times that)")
    with tempfile.TemporaryDirectory(dir=".") as folder:
        policy = write_policy(folder)
        commands = {"`sieveline --help`": ["--help"], "`sieveline check`": ["check", policy]}
        for size in SIZES:
            sample = Path(folder, f"{size}.json")
            sample.write_text(hits(data, size))
            run = ["run", policy, sample, "--audit", Path(folder, "audit.db")]
            commands[f"`sieveline run`, {size:,} records"] = run
        for label, arguments in commands.items():
            runs = (measured(sys.executable, "-m", "sieveline", *arguments) for _ in range(3))
            row(label, duration(statistics.median(run.seconds for run in runs)))
