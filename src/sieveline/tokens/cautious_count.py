"""`cautious`: a fast offline token count that errs high.

Each UTF-8 byte has up to three weights: for its value, for its class together with the class of
the byte before, and for the Unicode block that it selects. No weight is negative, so a longer
text never counts less. Every step is one pass in C: a big integer lines each byte up with its
neighbour, and a checksum adds the weights.
"""

from math import ceil, sqrt
from zlib import adler32

from sieveline.tokens.cautious_weights import BLOCKS, BYTES, CLASSES, FLOOR, MARGIN, PAIRS

UNIT = 64  # of weight in one token
HEAVIEST = 127
_SUMMED_AT_ONCE = 512  # Adler-32's low half is the sum of the bytes, while that is under 65,521
_PIECE = 1 << 15  # bytes weighed at a time, so that they stay in the processor's cache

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
    if len(data) <= _PIECE:
        return _weigh(data)
    weight = _weigh(data[:_PIECE])
    for seam in range(_PIECE, len(data), _PIECE):  # the byte before it is weighed only once
        weight += _weigh(data[seam - 1 : seam + _PIECE]) - _weigh(data[seam - 1 : seam])
    return weight


def _weigh(data: bytes) -> int:
    size = len(data)
    pairs = (_number(data.translate(CLASSES)) * _WITH_NEIGHBOUR).to_bytes(size + 1)
    weights = pairs[:size].translate(PAIRS) + data.translate(BYTES)
    if not data.isascii():
        wide = data.translate(None, _ASCII)
        if rows := _number(wide.translate(BLOCK_ROWS)) >> 8:
            blocks = rows + _number(wide.translate(BLOCK_COLUMNS))
            weights += blocks.to_bytes(len(wide)).translate(BLOCKS)
    if len(weights) <= _SUMMED_AT_ONCE:
        return adler32(weights, 0) & 0xFFFF
    total = 0
    for start in range(0, len(weights), _SUMMED_AT_ONCE):
        total += adler32(weights[start : start + _SUMMED_AT_ONCE], 0) & 0xFFFF
    return total
