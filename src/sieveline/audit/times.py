"""Moments as the audit writes them, in UTC, and as people type them."""

import re
import time
from datetime import UTC, datetime, timedelta

from sieveline.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LATEST_NS = 2**63 - 1  # stores hold times as 64-bit integers


def iso_time(time_ns: int) -> str:
    moment = _EPOCH + timedelta(microseconds=time_ns // 1000)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def parse_time(text: str, *, end_of_day: bool = False) -> int:
    """Nanoseconds since 1970 for an ISO date or time, in UTC unless it says, or for an age.

    A date alone is that day's start, or with `end_of_day` the start of the next.
    """
    text = text.strip()
    if text == "now":
        return time.time_ns()
    if age := re.fullmatch(r"([0-9]{1,12})([smhdw])", text):
        return max(0, time.time_ns() - int(age[1]) * _SECONDS[age[2]] * 10**9)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{text[:60]!r} is not a time; write a date (2026-03-31), a time "
            "(2026-03-31T14:00, UTC unless it has an offset) or an age (90s, 30m, 12h, 7d, 4w)"
        ) from None
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    if end_of_day and len(text) <= len("2026-03-31"):
        elapsed += timedelta(days=1)
    return max(0, min(elapsed // timedelta(microseconds=1) * 1000, _LATEST_NS))
