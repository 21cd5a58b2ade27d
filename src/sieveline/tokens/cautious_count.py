"""`cautious`: a fast offline token count that errs high.

Each UTF-8 byte has up to three weights: for its value, for its class together with the class of
the byte before, and for the Unicode block that it selects. No weight is negative, so a longer
text never counts less. Every step is one pass in C: a big integer lines each byte up with its
neighbour, and a checksum adds the weights.
"""

import sys
from bisect import bisect_right
from functools import cache, lru_cache
from math import ceil, sqrt
from typing import Any
from zlib import adler32

from sieveline.tokens.cautious_weights import BLOCKS, BYTES, CLASSES, FLOOR, MARGIN, PAIRS

UNIT = 64  # of weight in one token
HEAVIEST = 127
_SUMMED_AT_ONCE = 512  # Adler-32's low half is the sum of the bytes, while that is under 65,521
_PIECE = 1 << 15  # bytes weighed at a time, so that they stay in the processor's cache
_WORTH_A_TABLE = 1500  # bytes

_WITH_NEIGHBOUR = 0x1001  # times a number of 4-bit classes, gives 16 * class + the class before

# After these lead bytes, the next byte tells one script or kind of sign from another.
_LEADS = b"\xe0\xe1\xe2\xe3\xea\xef\xf0"
BLOCK_ROWS = bytes(32 * (_LEADS.find(byte) + 1) for byte in range(256))
BLOCK_COLUMNS = bytes(byte >> 1 & 31 for byte in range(256))
_ASCII = bytes(range(0x80))

_number = int.from_bytes


def cautious(text: str) -> int:
    """A token count that is seldom below `o200k_base`'s, and needs no vocabulary.

    >>> cautious("")
    0
    """
    return in_tokens(weigh(text.encode("utf-8", "surrogatepass"))) if text else 0


def in_tokens(weight: int) -> int:
    expected = weight / UNIT
    # Words err independently, so a short text needs more to spare than a long one.
    return ceil(expected + MARGIN * sqrt(expected) + FLOOR)


def weigh(data: bytes) -> int:
    """The sum of the weights of some UTF-8."""
    if len(data) < _WORTH_A_TABLE:
        return _by_layers(data)
    # numpy is several times as fast, but not worth its import for this alone.
    weigh_piece = _by_table if "numpy" in sys.modules else _by_layers
    weight = weigh_piece(data[:_PIECE])
    for seam in range(_PIECE, len(data), _PIECE):  # the byte before it is weighed only once
        weight += weigh_piece(data[seam - 1 : seam + _PIECE]) - _by_layers(data[seam - 1 : seam])
    return weight


def longest_prefix(text: str, cap: int, budget: int) -> int | None:
    """The length of the longest prefix within `budget`, or None if `text` is within `cap`."""
    data = text.encode("utf-8", "surrogatepass")
    pairs, own, blocks = _layers(data)
    total = _sum(pairs + own + blocks)
    if total <= _heaviest_within(cap) or not text:
        return None
    if (heaviest := _heaviest_within(budget)) < 0:
        return 0
    end = len(data) * heaviest // total  # weight grows about evenly, so this is close
    spare = heaviest - _sum(pairs[:end] + own[:end] + blocks[:end])
    while spare >= 0:
        spare -= pairs[end] + own[end] + (blocks[end] if blocks else 0)
        end += 1
    while spare < 0 or 0x80 <= data[end] < 0xC0:  # too heavy, or inside a character
        end -= 1
        spare += pairs[end] + own[end] + (blocks[end] if blocks else 0)
    return len(data[:end].decode("utf-8", "surrogatepass"))


@lru_cache(maxsize=256)
def _heaviest_within(tokens: int) -> int:
    return bisect_right(range(min(tokens * UNIT, sys.maxsize)), tokens, key=in_tokens) - 1


def _by_layers(data: bytes) -> int:
    weights = _pair_weights(data) + data.translate(BYTES)
    return _sum(
        weights if data.isascii() else weights + _block_weights(data.translate(None, _ASCII))
    )


def _by_table(data: bytes) -> int:
    import numpy

    neighbours = numpy.ndarray(len(data) - 1, "<u2", data, strides=1)
    return _by_layers(data[:1]) + int(_table().take(neighbours).sum(dtype=numpy.uint32))


@cache
def _table() -> Any:
    """What a byte weighs in all, at 256 * byte + the byte before."""
    import numpy

    data = numpy.arange(1 << 16, dtype="<u2").tobytes()
    layers = _layers(data)
    return sum(numpy.frombuffer(layer, numpy.uint8)[1::2].astype(numpy.uint16) for layer in layers)


def _layers(data: bytes) -> tuple[bytes, bytes, bytes]:
    """Each byte's weight for its pair, its value and its block, at the byte's own index."""
    return _pair_weights(data), data.translate(BYTES), _block_weights(data)


def _pair_weights(data: bytes) -> bytes:
    pairs = (_number(data.translate(CLASSES)) * _WITH_NEIGHBOUR).to_bytes(len(data) + 1)
    return pairs[:-1].translate(PAIRS)


def _block_weights(data: bytes) -> bytes:
    """Empty if all would be 0."""
    if data.isascii() or not (rows := _number(data.translate(BLOCK_ROWS)) >> 8):
        return b""
    return (rows + _number(data.translate(BLOCK_COLUMNS))).to_bytes(len(data)).translate(BLOCKS)


def _sum(weights: bytes) -> int:
    if len(weights) <= _SUMMED_AT_ONCE:
        return adler32(weights, 0) & 0xFFFF
    total = 0
    for start in range(0, len(weights), _SUMMED_AT_ONCE):
        total += adler32(weights[start : start + _SUMMED_AT_ONCE], 0) & 0xFFFF
    return total
