"""Measures all the lines of a log at once, as arrays. Nothing here loops over lines."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.lines import terminal
from sieveline.stages.lines.log_formats import in_plain_form
from sieveline.stages.lines.log_words import FAILURE_SIGNS, SUCCESS_SIGNS, WORDS

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]
Indexes = NDArray[np.intp]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]

# Control characters stand for what is not plain ASCII text.
_RED, _FAILURE_SIGN, _SUCCESS_SIGN, _WIPED = 1, 2, 3, 4
_RED_CODE = re.compile(rb"\x1b\[(?:\d\d?;){0,2}(?:31|91|41)(?:;\d\d?){0,2}m")
_CODE = re.compile(terminal.CODE.encode())
_ERASED = re.compile(terminal.ERASED.encode())

_NEWLINE, _RETURN, _SPACE = b"\n\r "
_PADDING = b"\0" * 8  # so that eight bytes can be read at any place
_LOWER_CASE = np.uint64(0x2020202020202020)
_FIRST_BYTES = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
SLOT_BITS = 16


def _byte_set(members: bytes) -> Flags:
    return np.isin(np.arange(256), list(members))


_DIGIT = _byte_set(b"0123456789")
_JOINS_BEFORE = _byte_set(b"/\\_-.=")
_JOINS_AFTER = _byte_set(b"/\\_-=(")
_ENDS_LABEL = _byte_set(b":]![")


def _slots(hashes: Hashes) -> Indexes:
    return (hashes * _SCRAMBLE >> np.uint64(64 - SLOT_BITS)).view(np.intp)


def _vocabulary() -> tuple[Hashes, Indexes, Flags]:
    """Each word as a number, ascending; its kind; and the slots that any of them falls in."""
    kinds = {
        int.from_bytes(word[:8].encode(), "little"): kind
        for kind, words in enumerate(WORDS.values())
        for word in words.split()
    }
    keys = np.array(sorted(kinds), np.uint64)
    taken = np.zeros(1 << SLOT_BITS, np.bool_)
    taken[_slots(keys)] = True
    return keys, np.array([kinds[key] for key in sorted(kinds)]), taken


_KEYS, _KINDS, _TAKEN = _vocabulary()


class LogLines(NamedTuple):
    bounds: Indexes  # where each line starts in the text, and then where the last one stops
    costs: Floats  # roughly, in tokens, as displayed
    stamp_cost: float  # what a timestamp or the like adds to each line
    traits: dict[str, NDArray[Any]]  # a value for each line


def measure(text: str) -> LogLines:
    raw = _as_ascii(text)
    bounds = np.flatnonzero(np.frombuffer(raw, np.uint8) == _NEWLINE)
    bounds[-1] = len(text)
    plain, stamp_tokens = in_plain_form(raw)
    data = _displayed(plain)
    breaks = np.flatnonzero(data == _NEWLINE)
    traits = _shape_traits(data, breaks) | _word_traits(data, breaks)
    costs = 1 + 0.8 * traits["words"] + 0.5 * traits["digits"] + 0.08 * traits["length"]
    return LogLines(bounds, costs.astype(np.float32), stamp_tokens, traits)


def _as_ascii(text: str) -> bytes:
    """A byte for each character, with a line break before the first line and after the last."""
    if not text.isascii():
        for signs, code in (FAILURE_SIGNS, _FAILURE_SIGN), (SUCCESS_SIGNS, _SUCCESS_SIGN):
            for sign in signs:
                if sign[0] in text:
                    text = text.replace(sign, chr(code) * len(sign))
    ending = b"" if text.endswith("\n") else b"\n"
    return b"".join([b"\n", text.encode("ascii", "replace"), ending, _PADDING])


def _displayed(raw: bytes) -> Bytes:
    """What `terminal.as_displayed` gives, with a trace of red left in."""
    if b"\x1b" in raw:
        raw = _ERASED.sub(bytes([_RETURN, _WIPED]), raw)
        raw = _CODE.sub(b"", _RED_CODE.sub(bytes([_RED]), raw))
    data = np.frombuffer(raw, np.uint8)
    returns = np.flatnonzero(data == _RETURN)
    following = data[returns + 1]
    returns = returns[(following != _RETURN) & (following != _NEWLINE)]
    if not len(returns):
        return data
    breaks = np.flatnonzero(data == _NEWLINE)
    line_breaks = breaks[breaks.searchsorted(returns) - 1]
    is_last = np.append(line_breaks[1:] != line_breaks[:-1], True)
    edges = np.column_stack([line_breaks[is_last], returns[is_last]]).ravel() + 1
    lengths = np.diff(edges, prepend=0, append=len(data))
    displayed: Bytes = data[np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)]
    return displayed


def _per_line(places: Indexes, breaks: Indexes) -> Indexes:
    before = places.searchsorted(breaks, "right")
    return before[1:] - before[:-1]


def _shape_traits(data: Bytes, breaks: Indexes) -> dict[str, NDArray[Any]]:
    starts = breaks[:-1] + 1
    is_ink = data > _SPACE
    ink_starts = np.append(np.flatnonzero(is_ink[1:] > is_ink[:-1]) + 1, len(data) - 2)
    first_ink = np.minimum(ink_starts[ink_starts.searchsorted(starts)], breaks[1:])
    blank = first_ink == breaks[1:]

    colons = np.flatnonzero(data == ord(":"))
    after_name = ~_DIGIT[data[colons - 1]]
    lone = ink_starts[data[ink_starts] == ord("0")]
    is_zero = ~_DIGIT[data[lone + 1]] & ~_DIGIT[data[lone + 2]]
    controls = np.flatnonzero(data - np.uint8(_RED) <= _SUCCESS_SIGN - _RED)
    digits = np.flatnonzero(data - np.uint8(ord("0")) < 10)
    return {
        "length": breaks[1:] - starts,
        "blank": blank,
        "indent": (first_ink - starts) * ~blank,
        "digits": _per_line(digits, breaks),
        "pieces": _per_line(ink_starts, breaks),
        "location": _per_line(colons[after_name & _DIGIT[data[colons + 1]]], breaks) > 0,
        "colon": _per_line(colons[data[colons + 1] <= _SPACE], breaks) > 0,
        "zero": _per_line(lone[is_zero], breaks) > 0,
        "red": _per_line(controls[data[controls] == _RED], breaks) > 0,
        "failure sign": _per_line(controls[data[controls] == _FAILURE_SIGN], breaks) > 0,
        "success sign": _per_line(controls[data[controls] == _SUCCESS_SIGN], breaks) > 0,
        "prompt": (data[first_ink] == ord("$")) & (data[first_ink + 1] == _SPACE),
    }


def _words(data: Bytes) -> tuple[Indexes, Indexes, Hashes]:
    """Where each run of letters starts and stops, and its first eight letters as a number."""
    is_lower = data - np.uint8(ord("a")) < 26
    is_upper = data - np.uint8(ord("A")) < 26
    is_letter = is_lower | is_upper
    continues = is_letter[:-1] & is_lower[1:] | is_upper[:-1] & is_upper[1:]  # splits camelCase
    starts = np.flatnonzero(is_letter[1:] > continues) + 1
    stops = np.flatnonzero(is_letter[:-1] > continues) + 1
    eights = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    keys = (eights[starts] | _LOWER_CASE) & _FIRST_BYTES.take(stops - starts, mode="clip")
    return starts, stops, keys


def _word_traits(data: Bytes, breaks: Indexes) -> dict[str, NDArray[Any]]:
    starts, stops, keys = _words(data)
    firsts = starts.searchsorted(breaks)  # each line's first word
    words = firsts[1:] - firsts[:-1]
    slots = _slots(keys)

    # Letters beside digits are parts of hashes and ids, which make no line new.
    is_plain = ~(_DIGIT.take(data.take(starts - 1)) | _DIGIT.take(data.take(stops)))
    sums = np.zeros(len(keys) + 1, np.intp)
    np.cumsum(slots * slots * is_plain, out=sums[1:])
    pattern = sums[firsts[1:]] - sums[firsts[:-1]]
    opening = sums[np.minimum(firsts[:-1] + 2, firsts[1:])] - sums[firsts[:-1]]
    uses = np.bincount(slots).take(slots)
    np.cumsum(is_plain * 1024 // uses, out=sums[1:])
    rarity = (sums[firsts[1:]] - sums[firsts[:-1]]) / (1024 * np.maximum(words, 1))

    traits: dict[str, NDArray[Any]] = {
        "words": words,
        "pattern": _slots(pattern.view(np.uint64)),
        "opening": _slots(opening.view(np.uint64)),
        "word rarity": rarity,
    }
    likely = np.flatnonzero(_TAKEN.take(slots))
    entries = np.minimum(_KEYS.searchsorted(keys[likely]), len(_KEYS) - 1)
    is_known = _KEYS[entries] == keys[likely]
    known = likely[is_known]
    kinds = _KINDS[entries[is_known]]
    return traits | _kind_traits(data, breaks, starts[known], stops[known], kinds)


def _kind_traits(
    data: Bytes, breaks: Indexes, starts: Indexes, stops: Indexes, kinds: Indexes
) -> dict[str, NDArray[Any]]:
    """Which kinds of word each line has, and whether one is stressed, as in `ERROR` or `error:`."""
    lines = breaks.searchsorted(starts) - 1
    after = data[stops]
    runs_on = (after > ord("@")) & (after != ord("[")) & (after != ord("]"))
    has_extension = (after == ord(".")) & (data[stops + 1] > ord("@"))
    in_name = _JOINS_BEFORE[data[starts - 1]] | _JOINS_AFTER[after] | runs_on | has_extension
    stressed = _ENDS_LABEL[after] | (data[stops - 1] < ord("a"))

    found = np.zeros((3, len(WORDS), len(breaks) - 1), np.bool_)
    found[in_name.view(np.uint8), kinds, lines] = True
    stressed &= ~in_name
    found[2, kinds[stressed], lines[stressed]] = True
    return {
        f"{kind}{manner}": found[row, column]
        for row, manner in enumerate(("", " in a name", " stressed"))
        for column, kind in enumerate(WORDS)
    }
