"""Refuses a result that would not fit in memory, since running out may kill the process."""

import mmap
from contextlib import suppress
from pathlib import Path

from sieveline.errors import InputError

# Measured with the default policy and the audit on. A value is a field or an item.
_BYTES_PER_CHARACTER = 3
_BYTES_PER_VALUE = 150  # to parse it, and as much again to shape it
_WORTH_CHECKING = 16 << 20
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def require_memory_to_parse(text: str) -> None:
    """To parse `text` as JSON, and then to shape what it spells."""
    if len(text) * _BYTES_PER_VALUE > _WORTH_CHECKING:
        fields = text.count('":')
        separators = text.count(",") - text.count(", ")  # prose has a space after its commas
        require_memory(len(text), 2 * max(fields, separators))


def require_memory(characters: int, values: int) -> None:
    """To shape a result that holds so much."""
    needed = _BYTES_PER_CHARACTER * characters + _BYTES_PER_VALUE * values
    if needed > _WORTH_CHECKING and not (needed <= _free() and _may_reserve(needed)):
        raise InputError(
            f"the input needs about {needed >> 20} MiB of memory, which is more than is free; "
            "ask the tool for less, or give the process more"
        )


def _free() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no container, or it has no limit
            free = min(free, int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return free


def _may_reserve(size: int) -> bool:
    """Whether the process's own limits allow it. No page is touched."""
    try:
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except OSError:
        return False
    return True
