"""Finds many patterns in a long text, by walking a trie from every candidate start at once."""

from collections.abc import Iterator, Mapping

import numpy as np

from sieveline.stages.text.alphabet import BLOCK, BREAK, Alphabet, Array


class Trie:
    """Patterns by their number. With `whole_words`, they match from one break to the next."""

    def __init__(self, patterns: Mapping[int, str], whole_words: bool) -> None:
        self._whole_words = whole_words
        self._alphabet = Alphabet("".join(patterns.values()))
        symbols = self._alphabet.symbols
        self._width = width = self._alphabet.size
        # State 0 is the dead end and 1 the root. An edge is `state * width + symbol`.
        edges: dict[int, int] = {}
        endings: dict[int, int] = {}
        self._lengths = set()
        for number, pattern in patterns.items():
            path = [symbols[letter] for letter in pattern] + [BREAK] * whole_words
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
        """Pattern numbers and offsets in normalised text with a space before and two after."""
        symbols = self._alphabet.read(text)
        if 1 in self._lengths:
            state = _take(self._next[1], symbols)
            starts = (state > 0).nonzero()[0]
            yield self._ended(state.take(starts), starts)
        two = symbols[:-1].astype(np.min_scalar_type(self._width**2))
        two *= self._width
        two += symbols[1:]
        if self._whole_words:
            in_word = symbols > BREAK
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


def _take(table: Array, indexes: Array) -> Array:
    taken = np.empty(len(indexes), table.dtype)
    for start in range(0, len(indexes), BLOCK):
        block = slice(start, start + BLOCK)
        table.take(indexes[block], out=taken[block], mode="wrap")  # "raise" would buffer
    return taken
