"""The scores of `scoring.term_by_term`, to the last bit, from arrays of all matches."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from sieveline.stages.text.alphabet import Array, CaseExpands
from sieveline.stages.text.folding import fold, normalized
from sieveline.stages.text.formula import PAIR_SHARE, PLACES, SATURATION, WINDOW, Query, idf
from sieveline.stages.text.terms import is_spaceless
from sieveline.stages.text.trie import Trie

_CHUNK = 1 << 18  # characters searched at once
_LONGEST_TERM = 128  # the trie takes a pass over its candidates for each character
_MOST_EDGES = 1 << 25

_Found = tuple[tuple[Array, Array, Array], tuple[Array, Array]]  # `frequencies` and `near`


def suits(query: Query) -> bool:
    """Whether the query's trie is of a reasonable size."""
    spelled = "".join(query.terms)
    shallow = max(map(len, query.terms)) <= _LONGEST_TERM
    return shallow and len(spelled) * len({*spelled}) <= _MOST_EDGES


def scores(texts: Sequence[str], query: Query, halves: Sequence[float] = ()) -> list[float]:
    tries = _tries(query)
    pairs = np.array(query.pairs, np.intp).reshape(-1, 2).T
    held, near = [], []
    for first, chunk in _chunks(texts):
        search = _search_long if len(chunk[0]) > _CHUNK else _search
        (term, text, frequency), (pair, pair_text) = search(chunk, query, tries, pairs)
        held.append((term, text + first, frequency))
        near.append((pair, pair_text + first))
    term, text, frequency = map(np.concatenate, zip(*held, strict=True))
    holders = np.bincount(term, minlength=len(query.terms)).tolist()
    weights = np.array([idf(count, len(texts)) for count in holders]) * query.boosts
    half = np.array(halves).take(text) if halves else SATURATION
    totals = np.zeros(len(texts))
    np.add.at(totals, text, weights.take(term) * frequency / (frequency + half))
    pair, text = map(np.concatenate, zip(*near, strict=True))
    np.add.at(totals, text, (weights.take(pairs).sum(axis=0) * PAIR_SHARE).take(pair))
    rounded: list[float] = (np.floor(totals * PLACES + 0.5) / PLACES).tolist()
    return rounded


@lru_cache(maxsize=4)  # `focus` searches twice, and a stage may keep its query from call to call
def _tries(query: Query) -> list[Trie]:
    by_kind: dict[bool, dict[int, str]] = {}
    for number, term in enumerate(query.terms):
        by_kind.setdefault(query.whole_words and not is_spaceless(term), {})[number] = term
    return [Trie(terms, whole_words) for whole_words, terms in by_kind.items()]


def _chunks(texts: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    """About `_CHUNK` characters of texts, or one longer text, with the index of the first."""
    lengths, starts = list(map(len, texts)), [0]
    if sum(lengths) > _CHUNK:
        starts = _run_starts(np.cumsum(lengths) // _CHUNK, np.greater(lengths, _CHUNK)).tolist()
    for start, stop in pairwise([*starts, len(texts)]):
        yield start, texts[start:stop]


def _search(texts: Sequence[str], query: Query, tries: list[Trie], pairs: Array) -> _Found:
    try:
        matches = _Matches(_prepared(texts), tries, len(query.terms))
    except CaseExpands:
        matches = _Matches(list(map(fold, texts)), tries, len(query.terms))
    return matches.frequencies(() if query.whole_words else query.terms), matches.near(*pairs)


def _search_long(texts: Sequence[str], query: Query, tries: list[Trie], pairs: Array) -> _Found:
    """One text, a part at a time, since each match takes about 100 bytes."""
    text = f" {fold(texts[0])}"

    def starting_in(start: int, stop: int) -> _Matches:
        context = text[start - 1 : stop + _LONGEST_TERM]
        return _Matches([context], tries, len(query.terms), only=range(1, 1 + stop - start))

    counts, near = np.zeros(len(query.terms), np.intp), np.zeros(pairs.shape[1], bool)
    for start in range(1, len(text), _CHUNK):
        part, seam = starting_in(start, start + _CHUNK), max(start - WINDOW, 1)
        counts += part.counts
        for matches in part, starting_in(seam, start + WINDOW):
            near[matches.near(*pairs)[0]] = True
    for number, term in enumerate(() if query.whole_words else query.terms):
        if counts[number] and term[0] in term[1:] and not is_spaceless(term):
            counts[number] = text.count(term, 1)  # leaves out those that overlap
    held, close = counts.nonzero()[0], near.nonzero()[0]
    return (held, np.zeros_like(held), counts.take(held)), (close, np.zeros_like(close))


def _prepared(texts: Sequence[str]) -> list[str]:
    """Normalised texts. The trie folds case itself, and faster, unless it changes a length."""
    return [
        text if text.isascii() else fold(text) if "ß" in text or "İ" in text else normalized(text)
        for text in texts
    ]


class _Matches:
    """Every match in some texts, or `only` those at some offsets, by term and then by place."""

    def __init__(
        self, texts: list[str], tries: list[Trie], terms: int, only: range | None = None
    ) -> None:
        joined = " ".join(["", *texts, " "])
        ends = (np.fromiter(map(len, texts), np.intp, len(texts)) + 1).cumsum()
        # A place leaves a window between texts, and a key leaves one between terms.
        self._stride = len(joined) + WINDOW * (len(texts) + 1)
        found = [(np.empty(0, np.intp),) * 2]
        found += [some for trie in tries for some in trie.find(joined)]
        term, offset = map(np.concatenate, zip(*found, strict=True))
        if only:
            wanted = (offset > only.start) & (offset <= only.stop)  # `joined` starts with a space
            term, offset = term[wanted], offset[wanted]
        text = ends.searchsorted(offset)
        order = term.astype(np.min_scalar_type(terms)).argsort(kind="stable")
        self._term, self._text = term.take(order), text.take(order)
        self._keys = self._term * self._stride + self._text * WINDOW + offset.take(order)
        self.counts = np.bincount(term, minlength=terms)

    def frequencies(self, substrings: Sequence[str]) -> tuple[Array, Array, Array]:
        """Each term and text that meet, and how often. `substrings` do not overlap themselves."""
        term, text = self._term, self._text
        if substrings:
            apart = self._apart([1 if is_spaceless(term) else len(term) for term in substrings])
            term, text = term[apart], text[apart]
        firsts = _run_starts(term, text)
        frequency = np.concatenate((firsts[1:], [len(term)]))[: len(firsts)] - firsts
        return term.take(firsts), text.take(firsts), frequency

    def near(self, firsts: Array, seconds: Array) -> tuple[Array, Array]:
        """Each pair and text in which the second term starts soon after the first."""
        # Each match of the rarer term looks for the other, ahead of it or behind it.
        ahead = self.counts.take(firsts) <= self.counts.take(seconds)
        rarer, other = np.where(ahead, (firsts, seconds), (seconds, firsts))
        shifts = (other - rarer) * self._stride + np.where(ahead, 1, -WINDOW)
        counts = self.counts.take(rarer)
        pair = np.arange(len(rarer)).repeat(counts)
        skips = self.counts.cumsum().take(rarer) - counts.cumsum()
        match = np.arange(len(pair)) + skips.repeat(counts)
        earliest = self._keys.take(match) + shifts.repeat(counts)
        gaps = self._keys.take(self._keys.searchsorted(earliest), mode="clip") - earliest
        close = ((gaps >= 0) & (gaps < WINDOW)).nonzero()[0]
        pair, text = pair.take(close), self._text.take(match.take(close))
        distinct = _run_starts(pair, text)
        return pair.take(distinct), text.take(distinct)

    def _apart(self, lengths: list[int]) -> Array:
        """Which matches `str.count` would count."""
        reach = self._keys + np.take(lengths, self._term)
        apart = np.ones(len(reach), bool)
        free_from = 0
        for index in (self._keys[1:] < reach[:-1]).nonzero()[0].tolist():
            free_from = reach[index] if apart[index] else free_from
            apart[index + 1] = self._keys[index + 1] >= free_from
        return apart


def _run_starts(*columns: Array) -> Array:
    """The first row, and each at which a column changes."""
    changes = np.zeros(len(columns[0]), bool)
    changes[:1] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return changes.nonzero()[0]
