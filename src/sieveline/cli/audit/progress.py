"""Shows that a long job is getting on, if somebody is watching."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

_QUIET_SECONDS = 0.5  # a job that is done by then shows nothing


@contextmanager
def progress(label: str, *, streams: bool = False) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each entry read.

    A job that `streams` its output to a terminal shows its progress by that.
    """
    if not sys.stderr.isatty() or (streams and sys.stdout.isatty()):
        yield lambda: None
        return
    entries, shows_at = 0, time.monotonic() + _QUIET_SECONDS
    with ExitStack() as stack:

        def advance() -> None:
            nonlocal entries, shows_at
            entries += 1
            if time.monotonic() > shows_at:
                shows_at = math.inf
                stack.enter_context(_spinner(lambda: f"{label}: {entries:,} entries read"))

        yield advance


def _spinner(text: Callable[[], str]) -> AbstractContextManager[object]:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("line")

    def current() -> Spinner:
        spinner.update(text=text())
        return spinner

    console = Console(stderr=True)
    return Live(console=console, get_renderable=current, transient=True, redirect_stdout=False)
