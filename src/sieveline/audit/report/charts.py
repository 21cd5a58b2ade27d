"""The geometry of the report's bar charts, in a box of 100 by 100."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sieveline.audit.report.totals import Sums, Timeline
from sieveline.audit.times import iso_time

_LEAST_SLOTS = 12  # so that a lone bar does not fill the chart
_UNITS = (("week", 604_800), ("day", 86_400), ("hour", 3600), ("minute", 60))


class Bar(NamedTuple):
    label: str
    value: int
    x: float
    y: float
    width: float
    height: float


class Chart(NamedTuple):
    bars: list[Bar]
    top: int
    bottom: int
    zero: float  # where the axis lies
    start: str
    end: str
    each: str  # the time that a bar stands for


def chart(timeline: Timeline, measure: Callable[[Sums], int]) -> Chart:
    values = {index: measure(sums) for index, sums in sorted(timeline.bars.items())}
    last = max(values)
    first = min(min(values), last - _LEAST_SLOTS + 1)
    top, bottom = _rounded_up(max(1, *values.values())), -_rounded_up(-min(0, *values.values()))
    slot, scale = 100 / (last - first + 1), 100 / (top - bottom)
    bars = []
    for index, value in values.items():
        height = max(abs(value) * scale, 1.5) if value else 0  # one hit must still be seen
        x, y = (index - first + 0.12) * slot, top * scale - (height if value > 0 else 0)
        box = (round(length, 2) for length in (x, y, 0.76 * slot, height))
        bars.append(Bar(_label(timeline, index), value, *box))
    ends = _label(timeline, first), _label(timeline, last)
    return Chart(bars, top, bottom, round(top * scale, 2), *ends, _in_words(timeline.width_ns))


def moment(time_ns: int) -> str:
    return iso_time(time_ns)[:16].replace("T", " ")


def _label(timeline: Timeline, index: int) -> str:
    text = moment(max(0, index * timeline.width_ns))
    return text[:10] if timeline.width_ns >= 86_400 * 10**9 else text


def _rounded_up(value: int) -> int:
    step: int = max(1, 10 ** (len(str(int(value))) - 1) // 2)
    return math.ceil(value / step) * step


def _in_words(width_ns: int) -> str:
    seconds = width_ns // 10**9
    unit, length = next(pair for pair in _UNITS if seconds >= pair[1])
    return unit if seconds == length else f"{seconds // length} {unit}s"
