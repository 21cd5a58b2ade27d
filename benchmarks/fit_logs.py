"""Fits the model that ranks a log's lines: `python -m benchmarks.fit_logs DATA [--write]`.

Each opinion is a softmax over the lines of a log, so a line's output is the share of the failure
that it is expected to hold. It never reads the held-out projects.
"""

import argparse
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import sieveline
from benchmarks.log_data import builds, forms, surviving_share
from benchmarks.log_examples import examples
from benchmarks.timing import header, row
from sieveline.stages.lines import log_model
from sieveline.stages.lines.log_features import features
from sieveline.stages.lines.log_lines import measure

BUDGETS = (500, 1000, 2000)
FOLDS = 5
STEPS = 2400
BATCH = 8
STEP = 0.006
UNIT_WEIGHT = 0.4
ANY_COPY = 0.7  # how far one copy of a labelled line may stand for all


class Recipe(NamedTuple):
    units: int  # none for the linear opinion
    decay: float
    dropout: float  # features hidden at each step, so that no one of them is relied on
    forms: dict[str, float]  # how much each form of example counts


REAL_FORMS = {"as it ran": 1, "without CI": 0.3, "with more output": 0.15}
LINEAR = Recipe(0, 0.05, 0.25, REAL_FORMS)
NETWORK = Recipe(16, 0.015, 0.3, REAL_FORMS | {"without CI": 0.4, "moved": 0.3, "written": 0.4})


def fit(taught):
    table = np.hstack([descend(taught, LINEAR), UNIT_WEIGHT * descend(taught, NETWORK)])
    table = table.round(3).astype(np.float32)
    return log_model.LogModel(list(features(measure("a line"))), table[:-1], table[-1])


def descend(taught, recipe):
    """By Adam, on features scaled part of the way to unit variance. The last row is the biases."""
    random = np.random.default_rng(0)
    chances = np.array([recipe.forms.get(example.form, 0) * example.weight for example in taught])
    rows = np.concatenate([example.rows for example in taught if example.form == "as it ran"])
    mean, scale = rows.mean(axis=0), rows.std(axis=0) / 2 + 0.15
    table = random.normal(0, 0.08, (len(scale) + 1, max(recipe.units, 1)))
    momentum = variance = 0
    for step in range(1, STEPS + 1):
        slope = recipe.decay * table
        for index in random.choice(len(taught), BATCH, p=chances / chances.sum()):
            shown = (random.random(len(scale)) > recipe.dropout) / (1 - recipe.dropout) / scale
            inputs = (taught[index].rows - mean) * shown.astype(np.float32)
            slope += gradient(taught[index], inputs, table.astype(np.float32)) / BATCH
        momentum = 0.9 * momentum + 0.1 * slope
        variance = 0.99 * variance + 0.01 * slope**2
        direction = momentum / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.99**step)) + 1e-6)
        table -= STEP * (1 - step / STEPS) * direction
    weights = table[:-1] / scale[:, None]
    return np.vstack([weights, table[-1] - mean @ weights])


def gradient(example, inputs, table):
    sums = inputs @ table[:-1] + table[-1]
    effects = np.ones_like(sums)  # of each sum on its line's score
    if table.shape[1] > 1:
        effects = (sums > 0) * np.resize([UNIT_WEIGHT, -UNIT_WEIGHT], table.shape[1])
    scores = (sums * effects).sum(axis=1) + example.offsets
    odds = np.exp(scores - scores.max()) + 1e-30
    copies = example.copies
    as_favoured = odds * (np.bincount(copies, example.target) / np.bincount(copies, odds))[copies]
    target = ANY_COPY * as_favoured + (1 - ANY_COPY) * example.target
    errors = ((odds / odds.sum() - target)[:, None] * effects).astype(np.float32)
    return np.vstack([inputs.T @ errors, errors.sum(axis=0)])


def folds(logs, taught):
    """Some projects' logs, with a model that saw no line of them."""
    projects = sorted({log["project"] for log in logs})
    for fold in range(FOLDS):
        tested = set(projects[fold::FOLDS])
        model = fit([example for example in taught if not example.projects & tested])
        yield [log for log in logs if log["project"] in tested], model


def cross_validate(tests):
    policies = {budget: sieveline.Policy.default(max_tokens=budget) for budget in BUDGETS}
    kept = defaultdict(lambda: defaultdict(list))
    for logs, model in tests:
        with patch("sieveline.stages.lines.logs.fitted_model", return_value=model):
            for form, log in chain.from_iterable(map(forms, logs)):
                for budget, policy in policies.items():
                    sent = "\n".join(policy.shape(log["text"], "build").blocks)
                    kept[form][budget].append(surviving_share(log, sent))
    header("Failure lines kept by the default policy, cross-validated", "", *map(str, BUDGETS))
    for form, by_budget in kept.items():
        row(form, *(f"{np.mean(shares):.1%}" for shares in by_budget.values()))


def write(model):
    rows = zip([*model.names, log_model.BIAS], [*model.weights, model.biases], strict=True)
    lines = ["\t".join([name, *(f"{number:g}" for number in numbers)]) for name, numbers in rows]
    path = Path(log_model.__file__).with_name(log_model.WEIGHTS_FILE)
    path.write_text("\n".join(lines) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds logs/build_logs.jsonl.xz")
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    logs = builds(options.data, held_out=False)
    taught = list(examples(logs))
    if options.write:
        write(fit(taught))
    else:
        cross_validate(folds(logs, taught))


if __name__ == "__main__":
    main()
