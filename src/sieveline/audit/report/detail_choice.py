"""Chooses the runs that have their detail in the page."""

from collections import deque
from typing import NamedTuple

from sieveline.audit.log.entry import Entry

_BYTES_A_RUN = 4000  # of entries, on average, so that large runs do not make a large page
_LEAST_BYTES = 2_000_000


class Candidate(NamedTuple):
    order: int
    entry: Entry
    shadow: Entry | None


class _Latest:
    """The last runs added, up to a number and a size."""

    def __init__(self, most: int) -> None:
        self.runs: deque[Candidate] = deque()
        self._most = most
        self._room = self._capacity = max(most * _BYTES_A_RUN, _LEAST_BYTES)

    def add(self, run: Candidate) -> None:
        size = len(run.entry.body)
        if size > self._capacity:  # it would push out all others, and then itself
            return
        self.runs.append(run)
        self._room -= size
        while self._room < 0 or len(self.runs) > self._most:
            self._room += len(self.runs.popleft().entry.body)


class DetailChoice:
    """The latest runs, with up to three places in four kept for those that someone will ask for."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._latest, self._wanted = _Latest(most), _Latest(most * 3 // 4)

    def add(self, run: Candidate, is_wanted: bool) -> None:
        self._latest.add(run)
        if is_wanted:
            self._wanted.add(run)

    def entries(self) -> list[Candidate]:
        chosen = {run.order: run for run in self._wanted.runs}
        for run in reversed(self._latest.runs):
            if len(chosen) < self._most:
                chosen[run.order] = run
        return [chosen[order] for order in sorted(chosen)]
