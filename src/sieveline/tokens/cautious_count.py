"""`cautious`: a fast offline token count that errs high, for one text or for many at once.

The bytes of a text have weights (`byte_weights`), and the count is their sum with a margin.
"""

from bisect import bisect_right
from codecs import utf_8_decode
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from math import isqrt
from types import ModuleType

CHARS_PER_TOKEN = 4  # of the estimate, which no count is below
UNIT = 32  # of weight in one token
MARGIN = 8
PIECE = 10_000  # weighed at a time: larger arrays leave the cache, and cost fresh pages of memory


def cautious(text: str) -> int:
    """A token count that is seldom below `o200k_base`'s, and needs no vocabulary.

    >>> cautious("")
    0
    """
    return in_tokens(len(text), _weigh_text(text))


def in_tokens(characters: int, weight: int) -> int:
    # Words err independently, so a short text needs more to spare than a long one.
    by_weight = -(-(weight + isqrt(MARGIN * weight)) // UNIT)
    return max(by_weight, -(-characters // CHARS_PER_TOKEN))


def weigh(data: bytes) -> int:
    """The weight of some UTF-8. It adds up over the records of a JSON list."""
    pieces = (data[start : start + PIECE] for start in range(0, len(data), PIECE))
    return int(_byte_weights().weigh(pieces))


def cautious_counts(texts: Iterable[str], ahead: int) -> Iterator[int]:
    """`map(cautious, texts)` in bulk. It reads about `ahead` characters at a time."""
    for batch in _batches(texts, min(ahead, PIECE)):
        yield from map(in_tokens, map(len, batch), _weigh_batch(batch))


def shares(texts: Iterable[str]) -> list[float]:
    """About how many tokens each text adds to a longer one, as a line does to a log."""
    return [weight / UNIT for batch in _batches(texts, PIECE) for weight in _weigh_batch(batch)]


def longest_prefixes(texts: Iterable[str], cap: int, budget: int) -> Iterator[int | None]:
    """For each text, the length of its longest prefix within `budget`; None if within `cap`."""
    longest = CHARS_PER_TOKEN * cap
    for heads in _batches((text[: longest + 1] for text in texts), PIECE):
        encoded = list(map(_encode, heads))
        batch = _byte_weights().WeighedTexts(encoded)
        heaviest, ends = _heaviest_within(cap), batch.bytes_within(_heaviest_within(budget))
        for head, data, weight, end in zip(heads, encoded, batch.weights, ends, strict=True):
            if weight <= heaviest and len(head) <= longest:
                yield None
            else:
                whole_characters, _ = utf_8_decode(data[:end], "surrogatepass", False)
                yield min(len(whole_characters), CHARS_PER_TOKEN * budget)


@lru_cache(maxsize=256)
def _heaviest_within(tokens: int) -> int:
    weights = range(min(tokens * UNIT, 1 << 60) + 1)
    return bisect_right(weights, tokens, key=lambda weight: in_tokens(0, weight)) - 1


def _weigh_text(text: str) -> int:
    pieces: Iterable[bytes]
    if len(text) > PIECE:
        pieces = (_encode(text[start : start + PIECE]) for start in range(0, len(text), PIECE))
    else:
        pieces = [_encode(text)]
    return int(_byte_weights().weigh(pieces))


def _weigh_batch(texts: list[str]) -> list[int]:
    if len(texts) == 1:  # it may be of any length
        return [_weigh_text(texts[0])]
    return list(_byte_weights().WeighedTexts(list(map(_encode, texts))).weights)


def _batches(texts: Iterable[str], size: int) -> Iterator[list[str]]:
    """Neighbouring texts of up to `size` characters together, or a longer text alone."""
    batch: list[str] = []
    filled = 0
    for text in texts:
        filled += len(text) + 1
        if filled > size and batch:
            yield batch
            batch, filled = [], len(text) + 1
        batch.append(text)
    if batch:
        yield batch


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@cache
def _byte_weights() -> ModuleType:
    from sieveline.tokens import byte_weights  # NumPy and the tables wait for the first count

    return byte_weights
