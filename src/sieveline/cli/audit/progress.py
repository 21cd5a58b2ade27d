"""Shows that a long job is getting on, if somebody is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 0.5  # a job that is done by then shows nothing


@contextmanager
def progress(label: str, wanted: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each entry read."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), f"{label}: {{task.completed:,}} entries read", TimeElapsedColumn()
    display = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    task, shows_at = display.add_task(label, total=None), time.monotonic() + _QUIET_SECONDS
    with ExitStack() as stack:

        def advance() -> None:
            display.advance(task)
            if not display.live.is_started and time.monotonic() > shows_at:
                stack.enter_context(display)

        yield advance
