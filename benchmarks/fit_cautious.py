"""Fits the tables of `tokens.cautious` to `o200k_base`, and writes them into the package.

    python -m benchmarks.fit_cautious DATA --catalogues ... --declarations ... --projects ...

Sources that `token_corpus.is_held_out` names are never used. docs/tokens.md lists the texts.
"""

import argparse
import random
import string
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse, special

from benchmarks import token_corpus
from sieveline import tokens
from sieveline.tokens import cautious_weights
from sieveline.tokens.cautious_count import BLOCK_COLUMNS, BLOCK_ROWS, HEAVIEST, UNIT

COST_OF_UNDERCOUNT = 55  # against an overcount of the same share
WIDELY_USED = "ar bn de el en es fa fr he hi id ja ko nl pl pt ro ru ta te th tr uk vi zh"
IMPORTANCE = {
    "xquad": 10,
    "questions": 2,
    "abstracts": 3,
    "api": 1.5,
    "json": 4,
    "code": 2,
    "generated": 1,
}
# Records of one API are alike and those of the next differ, which a few samples cannot show.
HEADROOM = {
    "api": 1.09,
    "json": 1.05,
    "code": 1.02,
    "generated": 1.03,
    "prose": 1.015,
    "xquad": 1.01,
}
# These are known from messages only, and their encyclopaedia articles use rarer words.
HEADROOM |= {"prose/ar": 1.08, "prose/el": 1.08, "prose/ro": 1.04, "prose/es": 1.04}

CLASS_COUNT = 16
# Only small letters, which tell languages apart, get their classes by search. Searching for the
# classes of signs too fits these texts a little better, and other JSON worse.
FIXED_CLASSES = [
    b"\n",  # with every byte that is named nowhere; this class also stands before the text
    *(b" ", string.digits.encode(), string.ascii_uppercase.encode(), bytes(range(0x80, 0x100))),
    *(b'"', b":,{}[]", b"-_/.", b"!#$%&'()*+;<=>?@\\^`|~"),
]
LETTER_CLASSES = [b"e", b"ao", b"iuy", b"tnr", b"shl", b"cdmpgfb", b"kjqxzvw"]  # to start from
GROUPS = [*FIXED_CLASSES, *(bytes([letter]) for letters in LETTER_CLASSES for letter in letters)]

BEFORE, BYTE = np.divmod(np.arange(1 << 16), 256)


class Samples(NamedTuple):
    bigrams: sparse.csr_matrix  # a row for each text, a column for each pair of bytes
    targets: np.ndarray
    importance: np.ndarray  # sums to 1


def importance_of(source: str) -> float:
    family, language = source.partition("/")[0], token_corpus.language_of(source)
    widely_used = language in WIDELY_USED.split()
    if family == "prose":
        return 6 if language == "en" else 2 if widely_used else 0.12
    return IMPORTANCE.get(family, 0.3 if widely_used else 0.01)


def samples_of(sources: dict[str, list[str]]) -> Samples:
    count = tokens.tiktoken_tokenizer("o200k_base")
    rng = random.Random(0)
    encoded, targets, importance = [], [], []
    for source, texts in sources.items():
        # Whole lists are counted too, and get little from the margin.
        texts = texts + [" ".join(rng.choices(texts, k=20)) for _ in range(len(texts) // 20)]
        headroom = HEADROOM.get(source) or HEADROOM.get(source.partition("/")[0], 1)
        encoded += [text.encode() for text in texts]
        targets += [count(text) * headroom for text in texts]
        importance += [importance_of(source) / len(texts)] * len(texts)
    sizes = np.array(list(map(len, encoded)))
    data = np.frombuffer(b"".join(encoded), np.uint8).astype(np.int32)
    before = np.roll(data, 1)
    before[np.cumsum(sizes) - sizes] = GROUPS[0][0]
    rows = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    cells = (np.ones(len(data), np.float32), (rows, before * 256 + data))
    bigrams = sparse.csr_matrix(cells, (len(sizes), 1 << 16))
    return Samples(bigrams, np.array(targets), np.array(importance) / sum(importance))


def merging(columns: np.ndarray, width: int) -> sparse.csr_matrix:
    """The matrix that adds each old column into the new one that `columns` gives for it."""
    rows = np.flatnonzero(columns >= 0)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns[rows])), (len(columns), width))


def features(samples: Samples, classes: np.ndarray, width: int) -> sparse.csr_matrix:
    """How often each text uses each weight of the pair, byte and block tables."""
    rows, columns = (np.array(list(table)) for table in (BLOCK_ROWS, BLOCK_COLUMNS))
    tables = [
        merging(classes[BYTE] * width + classes[BEFORE], width * width),
        merging(BYTE, 256),
        merging(np.where(rows[BEFORE] > 0, rows[BEFORE] + columns[BYTE], -1), 256),
    ]
    return samples.bigrams @ sparse.hstack(tables).tocsr()


def search_classes(samples: Samples, sweeps: int = 3) -> np.ndarray:
    """Moves one letter at a time to the class that leaves the least squared relative error."""
    group_of = np.zeros(256, int)
    for index, group in enumerate(GROUPS):
        group_of[list(group)] = index
    scale = np.sqrt(samples.importance) / (samples.targets + 10)
    table = sparse.hstack([features(samples, group_of, len(GROUPS)), samples.targets[:, None]])
    table = sparse.diags(scale) @ table.tocsr()
    moments = (table.T @ table).toarray()

    def merged(matrix: np.ndarray, classes: np.ndarray, width: int) -> np.ndarray:
        pairs = (classes[:, None] * width + classes).ravel()
        columns = np.r_[pairs, width * width + np.arange(len(matrix) - len(pairs))]
        merge = merging(columns, columns[-1] + 1).T.tocsr()
        return merge @ (merge @ matrix).T

    def error(matrix: np.ndarray) -> float:
        ridge = 1e-8 * np.eye(len(matrix))
        return linalg.cholesky(matrix + ridge, check_finite=False)[-1, -1]

    usual, fixed = np.arange(CLASS_COUNT), len(FIXED_CLASSES)
    options = usual[fixed:]
    chosen = np.r_[usual[:fixed], np.repeat(options, list(map(len, LETTER_CLASSES)))]
    for _ in range(sweeps):
        for group in range(fixed, len(GROUPS)):
            chosen[group] = CLASS_COUNT
            apart = merged(moments, chosen, CLASS_COUNT + 1)
            errors = [error(merged(apart, np.r_[usual, to], CLASS_COUNT)) for to in options]
            chosen[group] = options[np.argmin(errors)]
    return chosen[group_of]


def fit_weights(samples: Samples, classes: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The three tables, the margin and the floor with the least mean cost."""
    table = features(samples, classes, CLASS_COUNT)
    transposed = table.T.tocsr()
    _, targets, importance = samples
    scale = 1 / np.sqrt(transposed.multiply(transposed) @ (importance / targets**2) + 1e-6)
    softness = 0.01

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        margin, floor = point[-2:]
        expected = table @ (point[:-2] * scale) + 1e-3
        root = np.sqrt(expected)
        ratio = (expected + margin * root + floor + 0.5) / targets  # 0.5 for rounding up
        shortfall = (1 - ratio) / softness
        total = importance @ (ratio + COST_OF_UNDERCOUNT * softness * np.logaddexp(0, shortfall))
        slope = importance * (1 - COST_OF_UNDERCOUNT * special.expit(shortfall)) / targets
        by_weight = scale * (transposed @ (slope * (1 + margin / 2 / root)))
        return total, np.r_[by_weight, slope @ root, slope.sum()]

    bounds = [*((0, HEAVIEST / UNIT / each) for each in scale), (0, 3), (0.01, 3)]
    start = np.r_[0.15 / scale, 0.5, 0.5]
    point = optimize.minimize(cost, start, jac=True, bounds=bounds, options={"maxiter": 600}).x
    weights = np.rint(point[:-2] * scale * UNIT)
    weights[512 : 512 + 32] = 0  # the row of bytes that select no block
    return weights, *point[-2:]


def module_text(classes: np.ndarray, weights: np.ndarray, margin: float, floor: float) -> str:
    lines = ['"""The tables of `cautious`. Written by `python -m benchmarks.fit_cautious`."""', ""]
    lines += [f"MARGIN = {round(float(margin), 3)}", f"FLOOR = {round(float(floor), 3)}"]
    names = ["CLASSES", "PAIRS", "BYTES", "BLOCKS"]
    for name, table in zip(names, [classes, *np.split(weights, 3)], strict=True):
        rows = [f'    "{row.tobytes().hex()}"' for row in table.astype(np.uint8).reshape(-1, 32)]
        lines += [f"{name} = bytes.fromhex(", *rows, ")"]
    return "\n".join([*lines, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    token_corpus.add_arguments(parser)
    sources = token_corpus.load(parser.parse_args(), most=300)
    samples = samples_of({s: t for s, t in sources.items() if not token_corpus.is_held_out(s)})
    classes = search_classes(samples)
    Path(cautious_weights.__file__).write_text(module_text(classes, *fit_weights(samples, classes)))
    print(f"Fitted to {len(samples.targets):,} texts; wrote {cautious_weights.__file__}")


if __name__ == "__main__":
    main()
