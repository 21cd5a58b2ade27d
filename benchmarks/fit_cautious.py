"""Fits the tables of `tokens.cautious` to `o200k_base`, and writes them into the package.

    python -m benchmarks.fit_cautious DATA --texts ... --catalogues ... --declarations ...

The held-out part of the corpus is never used. docs/tokens.md lists the texts.
"""

import argparse
import random
import string
import zlib
from typing import NamedTuple

import numpy as np
import tiktoken

from benchmarks import token_corpus
from sieveline.tokens import byte_weights
from sieveline.tokens.cautious_count import MARGIN, UNIT

SIZES = {30: 2000, 100: 1000, 400: 250, 1500: 40}  # tokens, and how many such texts of each kind
EPOCHS = 12
BATCH = 300  # texts
COST_OF_LOCAL_ERROR = 2
SHRINKAGE = 0.02  # of the entries that few texts use
WINDOW = np.ones(32, np.float32) / 32  # bytes over which weights should match the tokens that start
SURPLUS = 1.04  # of the weights over those tokens

# Settings by the start of a kind's name. The first that matches holds.
SHARES = {
    "log": 4,
    "prose-other": 2,
    "output": 2,
    "json": 2,
    "words": 2,
    "rows": 2,
    "signs": 2,
    "": 1,
}
# Against an overcount of the same share. A rare language must not inflate its script's common ones.
COST_OF_UNDERCOUNT = {"prose-rare": 8, "prose-other": 20, "words-": 25, "": 45}
# The texts at hand of a kind are more alike than those that users will have, so the aim is higher.
HEADROOM = {
    **dict.fromkeys(["prose-rare", "encyclopaedia-en", "abstracts"], 1.0),
    "prose-he": 1.11,  # known from two sources only
    "signs": 1.06,
    **dict.fromkeys(["prose-ar", "prose-el", "api", "numbers", "ids", "encyclopaedia-th"], 1.05),
    **dict.fromkeys(["prose", "code", "diff", "markdown", "snapshot", "rows", "numbered"], 1.04),
    "": 1.02,
}

CLASSES = [
    *(b"aeiouy", b"bcdfghjklmnpqrstvwxz", string.ascii_uppercase.encode(), b"0", b"1", b" ", b"\n"),
    *(b'"', b"\\", b",{}:", b"-_/.", string.punctuation.encode(), bytes(range(0x80, 0xC0))),
    *(bytes(range(0xC0, 0xE0)), bytes(range(0xE0, 0x100)), bytes(range(0x80))),
]
CLASS_OF = np.array([next(i for i, c in enumerate(CLASSES) if byte in c) for byte in range(256)])
BYTE, BEFORE = np.divmod(np.arange(1 << 16), 256)
# A pair's weight is a sum of shared parts, so that a pair that no text has gets a fair weight too.
SHARED = [
    CLASS_OF[BYTE] * 16 + CLASS_OF[BEFORE],
    BYTE * 16 + CLASS_OF[BEFORE],
    BEFORE * 16 + CLASS_OF[BYTE],
]
NEXT_RECORD = int.from_bytes(b",{", "little")


class Sample(NamedTuple):
    pairs: np.ndarray
    hashes: np.ndarray
    starts: np.ndarray  # 1 for each byte that starts a token
    headroom: float
    cost_of_undercount: float


def setting(table: dict[str, float], kind: str) -> float:
    return next(value for start, value in table.items() if kind.startswith(start))


def samples_of(documents: list[token_corpus.Document]) -> list[Sample]:
    encoding = tiktoken.get_encoding("o200k_base")
    lengths = np.zeros(encoding.n_vocab, int)
    for token in encoding.token_byte_values():
        lengths[encoding.encode_single_token(token)] = len(token)

    def sample(kind: str, text: str) -> Sample:
        pairs, hashes = byte_weights.entries(byte_weights.codes_of(text.encode()))
        widths = lengths[encoding.encode_ordinary(text)]
        starts = np.zeros(len(pairs), np.int8)
        starts[widths.cumsum() - widths] = 1
        aims = setting(HEADROOM, kind), setting(COST_OF_UNDERCOUNT, kind)
        return Sample(pairs.copy(), hashes.astype(np.uint16), starts, *aims)

    samples = []
    for kind in dict.fromkeys(document.kind for document in documents):
        of_kind = [document for document in documents if document.kind == kind]
        for size, each in SIZES.items():
            excerpts = token_corpus.excerpts(of_kind, [size], each * int(setting(SHARES, kind)))
            samples += [sample(kind, text) for _, text in excerpts]
    return samples


def slopes(batch: list[Sample], by_pair: np.ndarray, by_hash: np.ndarray) -> list[np.ndarray]:
    """How the cost of a batch changes with each entry of the two tables."""
    pairs, hashes, starts = (np.concatenate([each[part] for each in batch]) for part in range(3))
    pairs, hashes = pairs.astype(np.intp), hashes.astype(np.intp)
    sizes = np.array([len(sample.pairs) for sample in batch])
    offsets = sizes.cumsum() - sizes
    costs = np.array([sample.cost_of_undercount for sample in batch])
    aims = starts * np.repeat(np.float32([sample.headroom for sample in batch]), sizes)
    targets = np.add.reduceat(aims, offsets)
    sums = by_pair[pairs] + by_hash[hashes]
    weights = np.maximum(sums, 0)

    # The count of a whole text should be just above the real one.
    expected = np.add.reduceat(weights, offsets)
    counts = expected + np.sqrt(MARGIN * expected / UNIT) + 0.5  # 0.5 for rounding
    is_short = 0.5 + 0.5 * np.tanh((1 - counts / targets) / 0.02)
    whole = (1 - costs * is_short) / np.sqrt(targets * 30)

    # That alone says little about each entry, so weight should also lie where tokens start.
    errors = np.convolve(weights - np.float32(SURPLUS) * aims, WINDOW, "same")
    slope = COST_OF_LOCAL_ERROR * np.convolve(errors, WINDOW, "same")
    slope += np.repeat(whole.astype(np.float32), sizes)
    slope[(sums < 0) & (slope > 0)] = 0
    return [np.bincount(index, slope, 1 << 16) for index in (pairs, hashes)]


def fit(samples: list[Sample]) -> np.ndarray:
    """The two tables, in tokens, by gradient descent with AdaGrad's step sizes."""
    shared = [np.zeros(index.max() + 1) for index in SHARED]
    shared[0] += 0.3
    own, by_hash = np.zeros(1 << 16), np.zeros(1 << 16)
    parts = [*shared, own, by_hash]
    squares = [np.full(len(part), 30.0) for part in parts]

    def by_pair() -> np.ndarray:
        table = own + sum(part[index] for part, index in zip(shared, SHARED, strict=True))
        table[NEXT_RECORD] = -64 / UNIT
        return table

    rng = random.Random(0)
    for epoch in range(EPOCHS):
        rng.shuffle(samples)
        for start in range(0, len(samples), BATCH):
            rate = 0.15 * min(1, 2 * (1 - (epoch + start / len(samples)) / EPOCHS))
            tables = by_pair().astype(np.float32), by_hash.astype(np.float32)
            of_pair, of_hash = slopes(samples[start : start + BATCH], *tables)
            steps = [np.bincount(index, of_pair) for index in SHARED]
            steps += [of_pair + SHRINKAGE * own, of_hash + SHRINKAGE * by_hash]
            for part, square, step in zip(parts, squares, steps, strict=True):
                square += step * step
                part -= rate * step / np.sqrt(square)
    return np.array([by_pair(), by_hash])


def packed(tables: np.ndarray) -> bytes:
    """The tables as bytes whose sums cannot overflow."""
    return zlib.compress(np.clip(np.rint(tables * UNIT), -64, 63).astype(np.int8).tobytes(), 9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    token_corpus.add_arguments(parser)
    documents = token_corpus.load(parser.parse_args())
    samples = samples_of([document for document in documents if document.part == "fit"])
    byte_weights.TABLES.write_bytes(packed(fit(samples)))
    print(f"Fitted to {len(samples):,} texts; wrote {byte_weights.TABLES}")


if __name__ == "__main__":
    main()
