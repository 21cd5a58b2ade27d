"""Fits the weights that rank a log's lines: `python -m benchmarks.fit_logs DATA [--write]`.

The model is linear, with a softmax over the lines of each log, so a line's output is the share
of the failure that it is expected to hold. It never reads the held-out projects.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.log_data import builds, collapsed, surviving_share
from sieveline import tokens
from sieveline.stages.lines import log_weights
from sieveline.stages.lines.excerpt import NumberedText, merged
from sieveline.stages.lines.fitting import Draft, largest_draft
from sieveline.stages.lines.log_features import as_matrix, features
from sieveline.stages.lines.log_lines import measure
from sieveline.stages.lines.logs import log_layout
from sieveline.stages.lines.terminal import as_displayed

BUDGET = 1650  # about what the default policy leaves of 2,000 real tokens
FOLDS = 5
EPOCHS = 20
BATCH = 12
STEP = 0.01
DECAY = 0.1
DROPOUT = 0.25  # features hidden at each step, so that no one of them is relied on
CAUTION = 0.8  # a model is too sure of itself on projects that it has not seen
CI_LINE = re.compile(r"\$ |The command |Done\. ")


class Example(NamedTuple):
    project: str
    rows: np.ndarray  # the features of a sample of the lines
    offsets: np.ndarray  # make up for the lines that the sample leaves out
    target: np.ndarray
    weight: float


def without_ci(text):
    """As the tools alone would print it into a pipe."""
    return "\n".join(line for line in as_displayed(text).split("\n") if not CI_LINE.match(line))


def with_more_output(text):
    """The failure is no longer near the end."""
    lines = as_displayed(text).split("\n")
    return "\n".join(lines + lines[: min(len(lines) // 3, 400)])


def shares(text, failure_lines):
    """How much of the failure each line holds."""
    lines = [collapsed(line) for line in as_displayed(text).removesuffix("\n").split("\n")]
    places = defaultdict(list)
    for number, line in enumerate(lines):
        places[line].append(number)
    found = np.zeros(len(lines))
    for wanted in failure_lines:
        holders = places.get(wanted) or [n for n, line in enumerate(lines) if wanted in line]
        found[holders] += 1 / max(len(holders), 1)
    return found


def examples_of(log, random):
    text, failure_lines = log["text"], log["failure_lines"]
    for variant, weight in (text, 1), (without_ci(text), 0.3), (with_more_output(text), 0.15):
        target = shares(variant, failure_lines)
        if not target.any():
            continue
        named = features(measure(variant))
        chance = np.full(len(target), min(1.0, 200 / len(target)))
        chance[named["alarm in 4 before"] + named["own alarm"] > 0.3] = min(1, 800 / len(target))
        chance[-100:] = chance[target > 0] = 1
        taken = random.random(len(target)) < chance
        weight *= min(1, 60 / len(failure_lines))  # a label of hundreds of lines says little
        rows, offsets = as_matrix(named).T[taken], -np.log(chance[taken])
        yield Example(log["project"], rows, offsets, target[taken] / target.sum(), weight)


def fit(examples):
    """By Adam, on features scaled part of the way to unit variance."""
    random = np.random.default_rng(0)
    scale = np.concatenate([example.rows for example in examples]).std(axis=0) / 2 + 0.15
    weights, momentum, variance = np.zeros((3, len(scale)))
    order = np.concatenate([random.permutation(len(examples)) for _ in range(EPOCHS)])
    batches = np.array_split(order, len(order) // BATCH)
    for step, batch in enumerate(batches, 1):
        chosen = [examples[index] for index in batch]
        slope = sum(gradient(example, weights, scale, random) for example in chosen)
        slope = slope / (BATCH / 2) + DECAY * weights
        momentum = 0.9 * momentum + 0.1 * slope
        variance = 0.99 * variance + 0.01 * slope**2
        direction = momentum / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.99**step)) + 1e-6)
        weights -= STEP * (1 - step / len(batches)) * direction
    names = features(measure("a line"))
    return dict(zip(names, (CAUTION * weights / scale).round(2).tolist(), strict=True))


def gradient(example, weights, scale, random):
    shown = (random.random(len(scale)) > DROPOUT) / (1 - DROPOUT) / scale
    scores = example.rows @ (weights * shown) + example.offsets
    odds = np.exp(scores - scores.max())
    return example.weight * (odds / odds.sum() - example.target) @ example.rows * shown


def trimmed(text, weights, count):
    numbered, layout = NumberedText(text), log_layout(text, 3 * BUDGET, weights)

    def draft_of(size):
        kept = merged(layout(size))
        return Draft(numbered.with_gaps(kept, as_displayed), kept)

    return largest_draft(draft_of, 4 * BUDGET, 8 * len(text), BUDGET, count).text


def folds(logs, examples):
    """Each log, with weights fitted on other projects only."""
    projects = sorted({log["project"] for log in logs})
    for fold in range(FOLDS):
        tested = projects[fold::FOLDS]
        weights = fit([example for example in examples if example.project not in tested])
        yield from ((log, weights) for log in logs if log["project"] in tested)


def write(weights):
    rows = "".join(f'    "{name}": {weight + 0.0},\n' for name, weight in weights.items())
    heading = (
        '"""How much each feature says for a line of a log. `benchmarks/fit_logs.py` writes it."""'
    )
    Path(log_weights.__file__).write_text(f"{heading}\n\nWEIGHTS = {{\n{rows}}}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds logs/build_logs.jsonl.xz")
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    logs, random = builds(options.data, held_out=False), np.random.default_rng(0)
    examples = [example for log in logs for example in examples_of(log, random)]
    count = tokens.tiktoken_tokenizer()
    kept = [
        surviving_share(log, trimmed(log["text"], weights, count))
        for log, weights in folds(logs, examples)
    ]
    print(f"Cross-validated by project, at {BUDGET} tokens: {np.mean(kept):.1%} of failure lines")
    if options.write:
        write(fit(examples))


if __name__ == "__main__":
    main()
