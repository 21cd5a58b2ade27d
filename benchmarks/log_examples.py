"""What the log model learns from: each build as it ran, and in forms that other users' logs take.

`log_failures.txt` holds failures in the forms of common tools. A model wrote them for this use.
"""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.log_data import collapsed, without_ci
from sieveline.stages.lines.log_features import as_matrix, features
from sieveline.stages.lines.log_lines import measure
from sieveline.stages.lines.terminal import as_displayed

FAILURES = Path(__file__).with_name("log_failures.txt")
HOSTS_OF_A_FAILURE = 4
LONGEST_MOVED = 80  # lines
LINES_BEFORE_MOVED = 1500
LONG_LABEL = 60  # lines; a label of hundreds says little of each


class Example(NamedTuple):
    form: str
    projects: set[str]  # that any of its text is from
    rows: np.ndarray  # the features of a sample of the lines
    offsets: np.ndarray  # make up for the lines that the sample leaves out
    copies: np.ndarray  # lines that read the same have one number
    target: np.ndarray
    weight: float


class Build(NamedTuple):
    project: str
    before: list[str]
    failure: list[str]
    after: list[str]


def examples(logs):
    random = np.random.default_rng(0)
    for form, projects, text, failure_lines in forms(logs, random):
        lines = plain_lines(text)
        target = shares(lines, failure_lines)
        if not target.any():
            continue
        named = features(measure(text))
        chance = np.full(len(lines), min(1.0, 120 / len(lines)))
        chance[named["alarm in 4 before"] + named["own alarm"] > 0.3] = min(1, 600 / len(lines))
        chance = np.maximum(chance, np.minimum(5 * target, 1))
        chance[-60:] = 1
        taken = random.random(len(lines)) < chance
        target = (target / chance)[taken]
        copies = np.unique(np.array(lines, object)[taken], return_inverse=True)[1]
        rows, offsets = as_matrix(named).T[taken], -np.log(chance[taken])
        weight = min(1, LONG_LABEL / len(failure_lines))
        yield Example(form, projects, rows, offsets, copies, target / target.sum(), weight)


def forms(logs, random):
    builds = [around_failure(log) for log in logs]
    for log, build in zip(logs, builds, strict=True):
        text, wanted, own = log["text"], log["failure_lines"], {log["project"]}
        lines = as_displayed(text).split("\n")
        yield "as it ran", own, text, wanted
        yield "without CI", own, without_ci(text), wanted
        yield "with more output", own, "\n".join(lines + lines[: min(len(lines) // 3, 400)]), wanted
        if len(build.failure) <= LONGEST_MOVED:
            others = [other for other in builds if other.project != build.project]
            host = others[random.integers(len(others))]
            yield "moved", own | {host.project}, failing_with(host, build.failure), wanted
    for failure in FAILURES.read_text("utf-8").split("%%\n") * HOSTS_OF_A_FAILURE:
        host = builds[random.integers(len(builds))]
        wanted = list(filter(None, plain_lines(failure)))
        yield "written", {host.project}, failing_with(host, failure.splitlines()), wanted


def failing_with(host, failure):
    return "\n".join([*host.before[-LINES_BEFORE_MOVED:], *failure, *host.after])


def around_failure(log):
    """The failure is the run of lines in which labelled ones are densest."""
    held = shares(plain_lines(log["text"]), log["failure_lines"])
    sums = np.append(0, np.cumsum(np.where(held > 0, np.sqrt(held), -0.08)))
    stop = np.argmax(sums - np.minimum.accumulate(sums))
    start = np.argmin(sums[: stop + 1])
    lines = log["text"].split("\n")
    return Build(log["project"], lines[:start], lines[start:stop], lines[stop:])


def plain_lines(text):
    return [collapsed(as_displayed(line)) for line in text.removesuffix("\n").split("\n")]


def shares(lines, failure_lines):
    """How much of the failure each line holds."""
    places = defaultdict(list)
    for number, line in enumerate(lines):
        places[line].append(number)
    found = np.zeros(len(lines))
    for wanted in failure_lines:
        holders = places.get(wanted) or [n for n, line in enumerate(lines) if wanted in line]
        found[holders] += 1 / max(len(holders), 1)
    return found
