"""Divides a budget fairly."""

from collections.abc import Sequence


def fair_share(needs: Sequence[int], total: int) -> int:
    """The most that anyone gets, if those who need less leave the rest to the others.

    >>> fair_share([10, 500, 900], 210)
    100
    """
    for served, need in enumerate(sorted(needs)):
        share = total // (len(needs) - served)
        if need > share:
            return max(share, 0)
        total -= need
    return max(needs, default=0)
