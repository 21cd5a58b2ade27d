"""The eight stages beside contexel, and a policy beside its pipeline, on every kind of input."""

import statistics
from typing import NamedTuple

from benchmarks import rounds
from benchmarks.kinds import KINDS
from benchmarks.rounds import Setting
from benchmarks.timing import duration, header, row


class Case(NamedTuple):
    name: str  # for `--cases`
    label: str
    setting: Setting
    goal: float | None
    ours: str = "pipeline"  # a contender, which is also timed with its defaults
    other: str = "contexel"


class Result(NamedTuple):
    speed: float  # times as fast as the other
    ours: float  # seconds
    other: float
    first_call: float


FIRST = Setting(20, 25, new_process=True)
COLD = Setting(20, 21, cold=True)
SMALL, MEDIUM, LARGE = Setting(20, 41), Setting(1_000, 5), Setting(10_000, 2)
COLD_ON, SMALL_ON, MEDIUM_ON, LARGE_ON = (
    setting._replace(everything_on=True) for setting in (COLD, SMALL, MEDIUM, LARGE)
)
TRACED = "pipeline traced", "contexel traced"
BESIDE_CONTEXEL = [
    Case("first", "A process's first 25 calls", FIRST, 1.5),
    Case("cold", "Spaced calls, cold caches", COLD, 2),
    Case("plain", "A tight loop", SMALL, 3),
    Case("plain", "Untraced", MEDIUM, 5),
    Case("plain", "Untraced", LARGE, 6),
    Case("traced", "Both traced", SMALL, None, *TRACED),
    Case("traced", "Both traced", LARGE, 10, *TRACED),
    Case("on", "Everything on, against nothing on", SMALL_ON, 0.6),
    Case("on", "Everything on, against nothing on", MEDIUM_ON, 3),
    Case("on", "Everything on, against nothing on", LARGE_ON, 4),
    Case("usual", "A policy, everything on, cold caches", COLD_ON, None, "policy"),
]
BESIDE_PIPELINE = [
    Case("policy", "A policy", setting, 1.3, "policy", "pipeline")
    for setting in (COLD, SMALL, MEDIUM, LARGE)
]


def tables(data, options):
    cases = [
        case
        for case in BESIDE_CONTEXEL + BESIDE_PIPELINE
        if case.name in (options.cases or [case.name])
        and case.setting.size in (options.sizes or [case.setting.size])
    ]
    results = _measure(data, cases, options)
    beside_contexel = [case for case in cases if case in BESIDE_CONTEXEL]
    if beside_contexel:
        _headlines(beside_contexel, results)
        _by_kind(beside_contexel, results, options.kinds)
    if beside_contexel != cases:
        _policies([case for case in cases if case in BESIDE_PIPELINE], results)
    if options.chart:
        from benchmarks.chart import draw

        bars = [
            (f"{case.label} ({case.setting.size:,})", _worst(results[case])[1].speed, case.goal)
            for case in beside_contexel
        ]
        draw(bars, options.chart)


def _with_defaults(case):
    other = case.other if case.other.startswith("contexel") else f"default {case.other}"
    return case._replace(ours=f"default {case.ours}", other=other)


def _measure(data, cases, options):
    """By case and then by kind, the result with the worse of the two lengths of question."""
    cases = [*cases, *map(_with_defaults, cases)]
    results = {case: {} for case in cases}
    for setting in dict.fromkeys(case.setting for case in cases):
        sharing = [case for case in cases if case.setting == setting]
        pairs = [(case.ours, case.other) for case in sharing]
        with rounds.telemetry(setting) as flush:
            for kind in options.kinds:
                timings = []
                for long in False, True:
                    calls = rounds.inputs(data, kind, long, setting, pairs, options.held_out)
                    timings.append(rounds.timed(pairs, calls, setting, options.clock, flush))
                for case in sharing:
                    results[case][kind] = min(_result(case, timing) for timing in timings)
    return results


def _result(case, timing):
    seconds = timing[case.ours, case.other]
    ours, other = seconds[case.ours], seconds[case.other]
    speed = statistics.median(theirs / own for own, theirs in zip(ours, other, strict=True))
    return Result(speed, statistics.median(ours), statistics.median(other), ours[0])


def _worst(by_kind):
    return min(by_kind.items(), key=lambda item: item[1])


def _verdict(goal, is_met):
    return f"{goal}, met" if is_met else f"{goal}, missed"


def _headlines(cases, results):
    columns = "Worst kind", "sieveline", "contexel", "Times as fast", "Goal", "With our defaults"
    header("Eight stages, on the worst kind of input", "Case", "Records", *columns)
    for case in cases:
        kind, worst = _worst(results[case])
        default_kind, default = _worst(results[_with_defaults(case)])
        row(
            case.label,
            f"{case.setting.size:,}",
            KINDS[kind],
            duration(worst.ours),
            duration(worst.other),
            f"{worst.speed:.2f}",
            _verdict(case.goal, worst.speed >= case.goal) if case.goal else "",
            f"{default.speed:.2f} ({KINDS[default_kind]}, {duration(default.ours)})",
        )
    for case in cases:
        if case.setting.new_process:
            longest = max(result.first_call for result in results[_with_defaults(case)].values())
            print(f"\nThe very first call, with its imports, takes up to {duration(longest)}.")


def _by_kind(cases, results, kinds):
    header("Times as fast, by kind (with our defaults)", "Case", "Records", *map(KINDS.get, kinds))
    for case in cases:
        like, default = results[case], results[_with_defaults(case)]
        cells = (f"{like[kind].speed:.1f} ({default[kind].speed:.1f})" for kind in kinds)
        row(case.label, f"{case.setting.size:,}", *cells)


def _policies(cases, results):
    columns = "Worst kind", "Policy", "Pipeline", "Times as long", "Goal"
    header("A policy beside its own pipeline", "Settings", "Records", *columns)
    for like in cases:
        size = f"{like.setting.size:,}" + ", cold caches" * like.setting.cold
        for label, case in ("Like contexel's", like), ("Our defaults", _with_defaults(like)):
            kind, worst = _worst(results[case])
            times = duration(worst.ours), duration(worst.other), f"{1 / worst.speed:.2f}"
            row(label, size, KINDS[kind], *times, _verdict(case.goal, 1 / worst.speed <= case.goal))
