"""Names a place in a tool's output. Keys are untrusted, so only harmless ones are repeated."""

import re
from functools import lru_cache

from sieveline.records.strings import Place
from sieveline.stages.screen.scanner import screen_for

_SHORT_IDENTIFIER = re.compile(r"[A-Za-z_@$][A-Za-z0-9_-]{0,31}")
_LONGEST_PATH = 6


def place_name(place: Place) -> str:
    """A dotted path with list indexes left out. An unsafe key becomes its position, as `#2`."""
    keys = [step for step in place if isinstance(step, tuple)][:_LONGEST_PATH]
    names = [key if _is_harmless(key) else f"#{index}" for index, key in keys]
    if len(names) > 1 and _trips_screen(".".join(names)):  # an order spread over several keys
        names = [f"#{index}" for index, _ in keys]
    return ".".join(names) or "*"


def _is_harmless(key: object) -> bool:
    return (
        isinstance(key, str) and bool(_SHORT_IDENTIFIER.fullmatch(key)) and not _trips_screen(key)
    )


@lru_cache(maxsize=1024)
def _trips_screen(name: str) -> bool:
    words = re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(screen_for().scan([name, words]))
