"""Parts of a text, by their positions."""

from collections.abc import Iterable

Span = tuple[int, int]  # start and stop, in characters


def merged(spans: Iterable[Span]) -> list[Span]:
    """`spans` in order, with those that touch or overlap made one."""
    result: list[Span] = []
    for start, stop in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(stop, result[-1][1])
        else:
            result.append((start, stop))
    return result
