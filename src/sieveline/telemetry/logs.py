"""The structlog logger. It follows the application's set-up, or writes JSON to stderr."""

import sys
from functools import cache
from typing import Any

from sieveline.tokens.json_text import to_json

stderr_only = False  # for programs whose stdout carries data


class _Stderr:
    """Looks up `sys.stderr` for each line, since programs replace it."""

    def msg(self, line: str) -> None:
        sys.stderr.write(line + "\n")

    info = warning = error = msg


def logger() -> Any:
    import structlog

    if structlog.is_configured() and not stderr_only:
        return structlog.get_logger("sieveline")
    return _fallback()


@cache
def _fallback() -> Any:
    import structlog

    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        lambda _logger, _level, event: to_json(event),
    ]
    return structlog.make_filtering_bound_logger(0)(_Stderr(), processors, {})  # type: ignore[call-arg]
