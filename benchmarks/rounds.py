"""Times contenders in turn, each round on new records and a new question."""

import gc
import json
import multiprocessing
import statistics
import time
from contextlib import nullcontext
from typing import NamedTuple

from benchmarks.contenders import CONTENDERS
from benchmarks.everything_on import everything_on
from benchmarks.kinds import question
from benchmarks.workload import hits

SWEPT_BYTES = 64 << 20  # more than a processor's caches hold
WARM_UP_ROUNDS = {20: 30, 1_000: 1, 10_000: 0}  # the smaller sizes come first


class Setting(NamedTuple):
    """How the calls of one row are made."""

    size: int
    rounds: int
    new_process: bool = False
    cold: bool = False
    everything_on: bool = False


def inputs(data, kind, long, setting, pairs, held_out):
    """For each round, the warm-up's first: a question, and each contender's records as JSON.

    The screen learns a text as it reads it, so no two of our contenders get the same batch.
    contexel gets the pipeline's.
    """
    owners = {name: name.replace("contexel", "pipeline") for pair in pairs for name in pair}
    warm_up = 0 if setting.new_process else WARM_UP_ROUNDS[setting.size]
    calls = []
    for number in range(warm_up + setting.rounds):
        seed = f"{long} {setting} {number}"
        batches = {
            owner: hits(data, setting.size, f"{seed} {owner}", kind, held_out)
            for owner in set(owners.values())
        }
        by_name = {name: batches[owner] for name, owner in owners.items()}
        calls.append((question(data, kind, seed, long, held_out), by_name))
    return calls


def telemetry(setting):
    """What must be open around `timed`. It gives the `flush` for it."""
    return everything_on() if setting.everything_on else nullcontext()


def timed(pairs, calls, setting, clock, flush=None):
    """For each pair of contenders, ours first, the seconds of each round by contender."""
    if setting.new_process:
        return {pair: _in_new_process(pair, calls, clock) for pair in pairs}
    names = sorted({name for pair in pairs for name in pair})
    warm_up, calls = calls[: -setting.rounds], calls[-setting.rounds :]
    _take_turns(names, warm_up, False, clock)
    if flush:
        return {pair: _with_sending(pair, calls, setting.cold, clock, flush) for pair in pairs}
    return dict.fromkeys(pairs, _take_turns(names, calls, setting.cold, clock))


def _in_new_process(pair, calls, clock):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_take_turns, (pair, calls, False, clock))


def _with_sending(pair, calls, cold, clock, flush):
    """Each of our calls costs their mean, since some do work that the others put off.

    To that comes its share of the other threads' work, which is to encode and send.
    """
    flush()
    before = time.process_time() - time.thread_time()
    seconds = _take_turns(pair, calls, cold, clock)
    flush()
    share = (time.process_time() - time.thread_time() - before) / len(calls)
    ours = pair[0]
    return seconds | {ours: [statistics.mean(seconds[ours]) + share] * len(calls)}


def _take_turns(names, calls, cold, clock):
    seconds = {name: [] for name in names}
    swept = bytearray(b"x") * (SWEPT_BYTES if cold else 0)
    gc.collect()
    gc.freeze()  # or the collector's cost would depend on what ran before
    for number, (asked, batches) in enumerate(calls):
        for name in names if number % 2 else reversed(names):
            call = CONTENDERS[name](asked)
            swept.find(b"y")
            records = json.loads(batches[name])  # a tool's result is always fresh in the caches
            start = clock()
            call(records)
            seconds[name].append(clock() - start)
    gc.unfreeze()
    return seconds
