"""Finds many patterns in a long text, by walking a trie from every candidate start at once."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.text.terms import is_letter, is_spaceless

Array = NDArray[Any]

# Text is read as symbols: these three, and one for each character of the patterns.
_UNSEEN, _BREAK, _LETTER = range(3)
_BLOCK = 1 << 15  # `take` widens its indexes to 64 bits, and so many stay in the cache

_kinds = np.zeros(0x110000, np.uint8)  # the symbol of each code point that has been seen


class Trie:
    """Patterns by their number. With `whole_words`, they match from one break to the next."""

    def __init__(self, patterns: Mapping[int, str], whole_words: bool) -> None:
        self._whole_words = whole_words
        letters = dict.fromkeys("".join(patterns.values()))
        symbols = {letter: symbol for symbol, letter in enumerate(letters, _LETTER + 1)}
        self._codes = list(map(ord, letters))
        self._width = width = len(letters) + _LETTER + 1
        self._symbol_type = np.min_scalar_type(width)
        # State 0 is the dead end and 1 the root. An edge is `state * width + symbol`.
        edges: dict[int, int] = {}
        endings: dict[int, int] = {}
        self._lengths = set()
        for number, pattern in patterns.items():
            path = [symbols[letter] for letter in pattern] + [_BREAK] * whole_words
            state = 1
            for symbol in path:
                state = edges.setdefault(state * width + symbol, len(edges) + 2)
            endings[state] = number
            self._lengths.add(len(path))
        states = len(edges) + 2
        self._next = np.zeros((states, width), np.min_scalar_type(states))
        self._next.put(list(edges), list(edges.values()))
        self._ending = np.full(states, -1)
        self._ending.put(list(endings), list(endings.values()))
        self._after_two = self._next[self._next[1]].ravel()

    def find(self, text: str) -> Iterator[tuple[Array, Array]]:
        """Pattern numbers and offsets in folded text, which has a space before and two after."""
        symbols = self._read(text)
        if 1 in self._lengths:
            state = _take(self._next[1], symbols)
            starts = (state > 0).nonzero()[0]
            yield self._ended(state.take(starts), starts)
        two = symbols[:-1].astype(np.min_scalar_type(self._width**2))
        two *= self._width
        two += symbols[1:]
        if self._whole_words:
            in_word = symbols > _BREAK
            starts = (in_word[1:] > in_word[:-1]).nonzero()[0]
            state = self._after_two.take(two[1:].take(starts))
            alive = (state > 0).nonzero()[0]
            starts = starts.take(alive) + 1
        else:
            state = _take(self._after_two, two)
            starts = alive = (state > 0).nonzero()[0]
        state = state.take(alive)
        depth = 2
        while len(starts):
            if depth in self._lengths:
                yield self._ended(state, starts)
            if depth >= max(self._lengths):
                break
            edges = np.multiply(state, self._width, dtype=np.intp)
            edges += symbols[depth:].take(starts)
            state = self._next.take(edges)
            alive = (state > 0).nonzero()[0]
            state, starts = state.take(alive), starts.take(alive)
            depth += 1

    def _ended(self, state: Array, starts: Array) -> tuple[Array, Array]:
        numbers = self._ending.take(state)
        ended = (numbers >= 0).nonzero()[0]
        return numbers.take(ended), starts.take(ended)

    def _read(self, text: str) -> Array:
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        size = max(int(codes.max()), *self._codes) + 1
        while True:
            table = _kinds[:size].astype(self._symbol_type)
            table[self._codes] = np.arange(_LETTER + 1, self._width)
            symbols = _take(table, codes)
            if symbols.min() != _UNSEEN:
                return symbols
            for code in np.bincount(codes[symbols == _UNSEEN]).nonzero()[0].tolist():
                in_word = is_letter(chr(code)) and not is_spaceless(chr(code))
                _kinds[code] = _LETTER if in_word else _BREAK


def _take(table: Array, indexes: Array) -> Array:
    taken = np.empty(len(indexes), table.dtype)
    for start in range(0, len(indexes), _BLOCK):
        block = slice(start, start + _BLOCK)
        table.take(indexes[block], out=taken[block], mode="wrap")  # "raise" would buffer
    return taken
