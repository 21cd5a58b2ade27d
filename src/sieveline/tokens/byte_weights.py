"""What each byte of UTF-8 text weighs for `cautious`, in integers.

A byte's weight is the sum of two table entries, and at least 0: one for its pair with the byte
before, and one for a hash of it and the three before. The first tells scripts, cases and signs
apart, and the second knows common words. Importing this module imports NumPy and reads the tables.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TABLES = Path(__file__).with_name("byte_weights.zlib")  # by `python -m benchmarks.fit_cautious`

# Weights add up over the records of a JSON list: a record always follows a comma or a bracket,
# which share a code, after a brace. The fit gives ",{" no weight, whatever came before it.
START = b"}}}"  # the codes that stand before a text
_CODES = bytes.maketrans(b"123456789[]", b"000000000,,")

_HASH_FACTOR = np.array(0x9E3779B1, np.uint32)
_HASH_SHIFT = np.array(16, np.uint32)
_BY_PAIR, _BY_HASH = np.frombuffer(zlib.decompress(TABLES.read_bytes()), np.int8).reshape(2, -1)


def codes_of(data: bytes, before: bytes = START) -> bytes:
    """`before` and a code for each byte. Digits go in threes, as they do in a vocabulary."""
    return (before + data.translate(_CODES)).replace(b"000", b"001")


def entries(codes: bytes) -> tuple[NDArray[np.uint16], NDArray[np.uint32]]:
    """Where in the two tables the weight of each code is, from the fourth code on."""
    length = len(codes) - len(START)
    pairs = np.ndarray(length, "<u2", codes, 2, 1)
    fours = np.ndarray(length, "<u4", codes, 0, 1)
    return pairs, fours * _HASH_FACTOR >> _HASH_SHIFT


def _weights(codes: bytes) -> NDArray[np.int8]:
    pairs, hashes = entries(codes)
    weights: NDArray[np.int8] = _BY_PAIR.take(pairs, mode="wrap")  # the quickest check of bounds
    weights += _BY_HASH.take(hashes, mode="wrap")
    np.maximum(weights, np.zeros(len(weights), np.int8), out=weights)  # a scalar 0 is far slower
    return weights


def weigh(pieces: Iterable[bytes]) -> int:
    """The weight of the text that `pieces` make up. None may be longer than 16 MB."""
    total, codes = 0, START
    for piece in pieces:
        codes = codes_of(piece, codes[-len(START) :])
        total += int(np.add.reduce(_weights(codes), None, np.int32))
    return total


class WeighedTexts:
    """Texts weighed in one pass, each as if it stood alone."""

    def __init__(self, texts: list[bytes]) -> None:
        weights = _weights(codes_of(START.join([b"", *texts])))
        self._running = weights.cumsum(dtype=np.int64)
        edges = np.array([-1, *(len(START) + len(text) for text in texts)]).cumsum()
        self._before_texts = edges[:-1] + len(START)
        self._weight_before = self._running[self._before_texts]
        self.weights: list[int] = (self._running[edges[1:]] - self._weight_before).tolist()

    def bytes_within(self, weight: int) -> list[int]:
        """How many bytes of each text weigh `weight` at most; if all do, its length or more."""
        first_over = self._running.searchsorted(self._weight_before + weight, "right")
        lengths: list[int] = (first_over - self._before_texts - 1).tolist()
        return lengths
