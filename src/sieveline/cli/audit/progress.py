"""Shows that a long job is getting on, if somebody is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.5  # a job that is done by then shows nothing
_REDRAW_SECONDS = 0.1


@contextmanager
def progress(label: str, *, streams: bool = False) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each entry read.

    A job that `streams` its output to a terminal shows its progress by that.
    """
    if not sys.stderr.isatty() or (streams and sys.stdout.isatty()):
        yield lambda: None
        return
    entries, shows_at, line = 0, time.monotonic() + _QUIET_SECONDS, ""

    def advance() -> None:
        nonlocal entries, shows_at, line
        entries += 1
        if time.monotonic() > shows_at:
            shows_at = time.monotonic() + _REDRAW_SECONDS
            line = f"{label}: {entries:,} entries read"
            _show(line)

    try:
        yield advance
    finally:
        if line:
            _show(" " * len(line))


def _show(line: str) -> None:
    """Goes back to the start of the line, so that whatever is printed next covers it."""
    print(line, end="\r", file=sys.stderr, flush=True)
