"""The marks that stand where text was taken out."""

import re
from collections.abc import Iterable

MASK = "[withheld: possible prompt injection]"
REST_OMITTED = "[rest omitted]"  # for a budget too small to say how much

# Any mark below, so that a tool call that would write one back can be refused.
ANY_MARK = re.compile(
    r"\[(?:redacted:[^\]\n]{1,64}|withheld: possible prompt injection"
    r"|(?:lines? \d|\d)[^\]\n]{0,80} omitted|rest omitted)\]"
)


def redaction(kind: str) -> str:
    return f"[redacted:{kind}]"


def line_gap(first: int, last: int, total: int) -> str:
    lines = f"line {first}" if first == last else f"lines {first}-{last}"
    return f"[{lines} of {total} omitted]"


def file_list(paths: Iterable[str], has_more: bool = False) -> str:
    """Follows the last gap mark of a diff."""
    more = " and more" if has_more else ""
    return f"[files in this diff: {', '.join(paths)}{more}]"


def character_gap(count: int) -> str:
    """For a cut inside one line."""
    return f"[{count} characters omitted]"
